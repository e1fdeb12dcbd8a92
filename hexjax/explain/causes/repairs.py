"""The search for repairs: single edits that avoid an episode's loss, or earn more.

Each is proved by playing the edited commands from the start, under the episode's seed.
"""

import collections
import dataclasses
import itertools
import math
import re
import time
from collections.abc import Hashable
from typing import NamedTuple

from hexjax.explain.causes.edits import Edit, EditGroup, Playthrough, edit_groups, edits_with
from hexjax.explain.causes.escapes import is_safe
from hexjax.explain.causes.minimal import first_line
from hexjax.explain.causes.replay import Plan, Replayer, Result
from hexjax.explain.causes.symptoms import has_failed, is_refused
from hexjax.games import Outcome
from hexjax.games.commands import direction_of, refusal
from hexjax.games.records import LOSSES, Ending

_MOST_REPAIRS = 5
_MARGIN = 10  # turns that the player must outlive a death by
_LAG = 3  # a replay is given up once so many more of its commands have failed than the episode's
_SHORT_HORIZON = 4  # steps within which an edit like an earlier one must mend something
_LONG_HORIZON = 150  # the same for a new edit
_TESTED_FOR_LUCK = 6  # of the best repairs
_BATCH = 8  # the cost of the groups of edits that run side by side
_KINDS = ("delete", "replace", "insert")


class Budget(NamedTuple):
    commands: int
    seconds: float = math.inf


class Repair(NamedTuple):
    edit: Edit
    score: int
    ending: Ending | None
    saves: bool
    """Whether the episode was lost, and the edit ends that danger."""
    mended: int | None
    """The first step that failed, and now works."""
    gained_at: int | None
    """The first old command that now earns more."""
    failures: int
    """How many more commands fail with it than without."""
    is_clean: bool
    """Whether no command after it is refused."""
    is_luck: bool = False
    """Whether it is of no use once every command gets the random numbers that it had before."""


class MissedReward(NamedTuple):
    step: int
    command: str
    reward: int


@dataclasses.dataclass
class FoundRepairs:
    repairs: list[Repair]
    missed_rewards: list[MissedReward]
    """Rewards that were one command away, and never earned."""
    edits: int
    """How many were replayed."""
    unsearched: list[EditGroup]
    limit: str | None
    """The field of the budget that ended the search, if one did."""


def find_repairs(
    replayer: Replayer, played: Playthrough, budget: Budget, max_score: int
) -> FoundRepairs:
    """It ends when the budget is spent, or at a repair that leaves nothing to mend."""
    return _RepairSearch(replayer, played, budget, max_score).run()


class _RepairSearch:
    def __init__(
        self, replayer: Replayer, played: Playthrough, budget: Budget, max_score: int
    ) -> None:
        self._replayer, self._played, self._budget = replayer, played, budget
        self._max_score = max_score
        self._began = replayer.played, time.monotonic()
        self._tried: set[Hashable] = set()
        self._covered: dict[Hashable, int] = {}
        """By what an edit does, the earliest failure that it has been replayed up to."""
        self._rewards: dict[str, MissedReward] = {}
        self._fatal = len(played.failed) - 1 if played.end.ending in LOSSES else None
        self._limit: str | None = None
        """The part of the budget that has run out."""

    def run(self) -> FoundRepairs:
        waiting, repairs, count = collections.deque(edit_groups(self._played)), list[Repair](), 0
        while waiting and self._affords(1) and not any(map(self._is_complete, repairs)):
            batch = [waiting.popleft()]
            while waiting and sum(group.cost for group in batch) < _BATCH:
                batch.append(waiting.popleft())
            proposed = self._run([self._edits(group) for group in batch])
            edits = [each for some in proposed for each in some or ()]
            trials = [self._trial(edit, self._horizon(edit, effect)) for edit, effect in edits]
            repairs += filter(None, self._run(trials))
            count += len(trials)
            waiting += batch if self._limit else []  # it was cut short
        earned = {first_line(frame.text) for frame in self._played.frames} - {"Taken."}
        missed = [miss for reply, miss in self._rewards.items() if reply not in earned]
        return FoundRepairs(self._best(repairs), sorted(missed), count, [*waiting], self._limit)

    def _best(self, repairs: list[Repair]) -> list[Repair]:
        """One for each outcome. A repair by luck is told only if none is as good."""
        ranked = sorted(repairs, key=self._rank)
        groups = itertools.groupby(ranked, lambda repair: (repair.saves, repair.score))
        best: list[Repair] = []
        for _, group in itertools.islice(groups, _MOST_REPAIRS):
            rivals = itertools.islice(group, 1 if best else _TESTED_FOR_LUCK)
            chosen = min(self._replayer.run(list(map(self._test_luck, rivals))), key=self._rank)
            if not (best and chosen.is_luck):
                best.append(chosen)
        return best

    def _affords(self, commands: int) -> bool:
        played = self._replayer.played - self._began[0]
        seconds = time.monotonic() - self._began[1]
        if played + commands > self._budget.commands:
            self._limit = "commands"
        elif seconds * (1 + commands / max(played, 1000)) > self._budget.seconds:
            self._limit = "seconds"
        return not self._limit

    def _run(self, plans: list[Plan[Result]]) -> list[Result | None]:
        """Their results, or None for those that the budget cuts short."""

        def within_budget(plan: Plan[Result]) -> Plan[Result | None]:
            try:
                request = next(plan)
                while self._affords(len(request)):
                    request = plan.send((yield request))
            except StopIteration as end:
                return end.value
            return None

        return self._replayer.run(list(map(within_budget, plans)))

    def _is_complete(self, repair: Repair) -> bool:
        """Whether it gets every point, or mends the first plain failure and leaves no other."""
        if repair.ending == "victory" and repair.score >= self._max_score:
            return True
        played = self._played
        first = next(filter(played.is_plain_failure, range(len(played.failed))), -1)
        is_alive = repair.saves or (self._fatal is None and not repair.ending)
        is_cause = first != self._fatal or repair.edit.kind == "delete"
        return repair.mended == first and is_alive and is_cause and repair.is_clean

    def _rank(self, repair: Repair) -> tuple:
        """Of equals, the one that leaves the most of the episode as it was meant comes first."""
        kind, step, command = repair.edit
        is_last_step = kind != "insert" and step == self._fatal
        is_detour = bool(direction_of(command)) and not is_last_step
        outcome = not repair.saves, -repair.score, repair.ending != "victory", repair.is_luck
        # Almost any wrong turn leads away from a death, and says nothing of its cause.
        plainness = repair.saves and is_detour, repair.failures, is_detour
        return *outcome, *plainness, is_last_step, _KINDS.index(kind), -step

    def _edits(self, group: EditGroup) -> Plan[list[tuple[Edit, Hashable]]]:
        """Those that are new, each with what it does. Of equal ones, the first counts."""
        step, played = group.step, self._played
        frame, idle = played.frames[step], self._replayer.idle
        if not group.proposer:
            command, after = played.commands[step], played.frames[step + 1]
            effect: Hashable = step if after.world != frame.world else ("delete", after.text)
            return [(Edit("delete", step, command), effect)]
        proposed = group.proposer(self._replayer, played, step)
        commands = [*dict.fromkeys([idle, *proposed])]
        outcomes = yield from self._replayer.try_each(frame, commands)
        edits: list[tuple[Edit, Hashable]] = []
        is_at_failure = any(played.failed[step : step + 1])
        for command, outcome in zip(commands, outcomes, strict=True):
            is_inert = outcome.world in (frame.world, outcomes[0].world)
            is_repeat = command in played.commands[max(step - 1, 0) : step]  # each one may count
            effect = (step, command) if is_repeat else _effect(step, command, outcome, is_inert)
            key = step, effect if is_inert else outcome.world
            is_useless = outcome.error or outcome.ending in LOSSES
            if key in self._tried or is_useless or (is_inert and is_refused(outcome.text)):
                continue
            self._tried.add(key)
            if outcome.score > frame.score and not is_inert:
                miss = MissedReward(step, command, outcome.score - frame.score)
                self._rewards.setdefault(first_line(outcome.text), miss)
            if not is_inert or command == idle or effect not in self._covered or is_at_failure:
                edits += [(edit, (edit.kind, effect)) for edit in edits_with(played, step, command)]
                self._covered.setdefault(effect, step)
        return edits

    def _horizon(self, edit: Edit, effect: Hashable) -> int:
        """How many steps to replay: few, if a like edit has been replayed up to this failure."""
        failed = self._played.failed
        failure = next((at for at in range(edit.step, len(failed)) if failed[at]), len(failed))
        if self._covered.get(effect, failure + 1) <= failure:
            return _SHORT_HORIZON
        self._covered[effect] = failure
        return len(failed) if edit.kind == "delete" else _LONG_HORIZON

    def _trial(self, edit: Edit, horizon: int, is_pinned: bool = False) -> Plan[Repair | None]:
        """Plays the edited commands, for as long as they may still do better than the episode."""
        played, start = self._played, edit.next_step
        frame = played.frames[edit.step]
        if edit.kind != "delete":
            frame = yield from self._replayer.play(frame, edit.command)
        has_parted = frame.world != played.frames[start].world
        head_start = frame.score - played.frames[start].score
        lead = sum(played.failed[edit.step : start])
        mended = edit.step if lead and played.is_plain_failure(edit.step) else None
        gained_at, is_clean, bar = None, True, lead
        for index in range(start, len(played.commands)):
            if frame.ending:
                break
            if index in played.blanks and self._replayer.observe(frame).awaits == "key":
                frame = yield from self._replayer.play(frame, "")
            command, is_past_end = played.commands[index], index >= len(played.failed)
            luck = played.frames[index] if is_pinned and not is_past_end else None
            before, frame = frame, (yield from self._replayer.play(frame, command, luck))
            fails = has_failed(command, before, frame)
            is_clean &= not (fails and (is_refused(frame.text) or bool(direction_of(command))))
            if is_past_end:
                lead -= fails
                continue
            usual = played.frames[index + 1]
            lead += played.failed[index] - fails
            ahead = frame.score - usual.score
            if is_refused(frame.text):  # any points merely fell on its turn
                head_start = max(head_start, ahead)
            elif mended is None and not fails and played.is_plain_failure(index):
                mended = index
            if gained_at is None and ahead > head_start:
                gained_at = index
            has_rejoined = has_parted and frame.world == usual.world
            if lead <= bar and ahead <= 0 and (has_rejoined or lead <= -_LAG):
                return None
            is_idle = lead <= bar and ahead <= (head_start if horizon == _SHORT_HORIZON else 0)
            if is_idle and index - start >= horizon:
                return None
        saves = yield from self._saves(frame)
        highest = max(before.score for before in played.frames[-1 - (self._fatal is not None) :])
        wins = frame.ending == "victory" != played.end.ending
        if not (saves or wins or frame.score > highest):
            return None
        return Repair(edit, frame.score, frame.ending, saves, mended, gained_at, -lead, is_clean)

    def _saves(self, end: Outcome) -> Plan[bool]:
        if self._fatal is None or end.ending in LOSSES:
            return False
        later = sum(not refusal(command) for command in self._played.commands[self._fatal + 1 :])
        return (yield from is_safe(self._replayer, end, end.score, max(_MARGIN - later, 0)))

    def _test_luck(self, repair: Repair) -> Plan[Repair]:
        pinned = yield from self._trial(repair.edit, len(self._played.commands), is_pinned=True)
        return repair._replace(is_luck=not pinned or repair.saves > pinned.saves)


def _effect(step: int, command: str, outcome: Outcome, is_inert: bool) -> Hashable:
    """What tells an edit from those at other steps. Stock replies differ only in the noun."""
    if is_inert:
        return re.sub(
            rf"(?i)\b(?:the \w+ |the )?{re.escape(command.rpartition(' ')[2])}\b", "", outcome.text
        )[:60]
    return (step, command) if direction_of(command) else (command, first_line(outcome.text))
