"""The search for mistakes: the fewest edits after which the player's own later commands succeed.

It tries edits, nearest to a failure first, keeps the best, and looks for the next mistake in the
episode so mended. In the end it drops whatever the outcome does not need.
"""

import collections
import heapq
import itertools
import math
import re
from collections.abc import Hashable
from typing import NamedTuple, TypeVar

from hexjax.explain.causes import candidates
from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Result, Script
from hexjax.explain.causes.replay import Budget, Plan
from hexjax.explain.causes.symptoms import first_line, is_harm, is_move, is_refused, nouns
from hexjax.games import Outcome
from hexjax.games.records import LOSSES

_MOST_MISTAKES = 5
_SHORT_PATIENCE = 5  # steps, for an edit that does what one at another step did
_CONVINCING = 3  # commands mended, though no points come of it yet
_LEAST_RIVALRY = 1000  # commands in which a convincing edit may yet be bettered
_SITES_AT_ONCE = 6
_GUESSES = 2  # places at which a guess may do nothing, before it is left to the valid actions
_COSTS: dict[candidates.Proposer | None, float] = {
    None: 0.15,  # the player's own commands, rearranged
    candidates.likely_commands: 1,
    candidates.valid_commands: 3,
    candidates.rare_commands: 40,
}
"""By kind of edit, how much less likely it is to be the one, for the commands that it takes."""
_SECOND_EDIT = 4  # the same for following up an edit that changed the world to no avail
Found = TypeVar("Found")


class Repair(NamedTuple):
    mistakes: list[Edits]
    """In the order of their steps. There may be none."""
    played: Playthrough
    """With them all mended."""
    is_bonus: bool = False
    """Whether it only picks up points that the player's commands never went for."""


class _Site(NamedTuple):
    """Where to try one kind of edit. With `first`, it is for the second edit of two."""

    cost: float
    order: int
    step: int
    kind: candidates.Proposer | None
    first: tuple[Edit, Outcome] | None = None


def find_repair(script: Script, original: Playthrough, budget: Budget, max_score: int) -> Repair:
    played, mistakes, bonus = original, list[Edits](), None
    visits = collections.Counter[Hashable]()
    while len(mistakes) < _MOST_MISTAKES and budget.left > 0:
        if played.end.ending == "victory" and played.points >= max_score:
            break
        best, extra = _Search(script, played, budget, visits).run()
        bonus = bonus if mistakes else extra
        if not best:
            break
        mistakes.append(best.edits[len(played.edits) :])
        played = best
    mistakes, played = _needed(script, mistakes, played)
    if _outcome(played) > _outcome(original):
        return Repair(sorted(mistakes, key=lambda edits: edits[0].step), played)
    if bonus and original.end.ending not in LOSSES:
        return Repair([bonus.edits], bonus, is_bonus=True)
    return Repair([], original)


def _needed(
    script: Script, mistakes: list[Edits], played: Playthrough
) -> tuple[list[Edits], Playthrough]:
    for mistake in mistakes[::-1]:
        if _outcome(without := play_without(script, played, mistake)) >= _outcome(played):
            return _needed(script, [each for each in mistakes if each is not mistake], without)
    return mistakes, played


def play_without(script: Script, played: Playthrough, mistake: Edits) -> Playthrough:
    rest = tuple(edit for edit in played.edits if not any(edit is each for each in mistake))
    return script.replayer.run([script.play(rest)])[0]


def _outcome(played: Playthrough) -> tuple[int, int]:
    return played.points, _standing(played.end.ending)


def _standing(ending: str | None) -> int:
    return {"victory": 2, None: 1}.get(ending, 0)


class _Search:
    """For one mistake."""

    def __init__(
        self,
        script: Script,
        base: Playthrough,
        budget: Budget,
        visits: collections.Counter[Hashable],
    ) -> None:
        self._script, self._replayer, self._base, self._budget = (
            script,
            script.replayer,
            base,
            budget,
        )
        self._visits, self._order = visits, itertools.count()
        self._earliest: dict[Hashable, int] = {}
        """By what an edit does, the earliest step at which that has been tried."""
        self._tried: set[Hashable] = set()
        self._in_vain = collections.Counter[str]()
        self._wanted = {turn.command for turn, f in zip(base.own, base.failed, strict=False) if f}
        self._sites = [
            # Where the search for an earlier mistake has been in vain, this one comes late.
            _Site(far * cost * 4 ** visits[self._place(step, kind)], next(self._order), step, kind)
            for step, far in enumerate(candidates.remoteness(base))
            for kind, cost in _COSTS.items()
        ]
        heapq.heapify(self._sites)

    def run(self) -> tuple[Playthrough | None, Playthrough | None]:
        """With the best edits that serve the player's commands, and with the best bonus."""
        budget, began, floor = self._budget, self._budget.left, 0
        best: dict[bool, tuple[Result, Playthrough]] = {}
        while self._sites and budget.left > floor:
            count = min(_SITES_AT_ONCE, len(self._sites))
            proposed = self._run([self._propose(heapq.heappop(self._sites)) for _ in range(count)])
            trials = [self._script.trial(self._base, *each) for some in proposed for each in some]
            for result in sorted(filter(self._helps, self._run(trials)), key=self._rank)[::-1]:
                rival = best.get(is_bonus := self._is_bonus(result))
                if rival and self._rank(result) <= self._rank(rival[0]):
                    continue
                for proven, played in self._run([self._prove(result)]):
                    if not rival or self._rank(proven) > self._rank(rival[0]):
                        best[is_bonus] = proven, played
            if False in best:  # leave something for the next mistake
                found, spent = best[False][0], began - budget.left
                is_convincing = found.mended >= (1 if self._pays(found) else _CONVINCING)
                after_rivals = budget.left - max(spent, _LEAST_RIVALRY) if is_convincing else 0
                floor = max(floor, budget.left // 2, after_rivals)
        mended, bonus = (best[key][1] if key in best else None for key in (False, True))
        return mended, bonus

    def _pays(self, result: Result) -> bool:
        return (result.points, _standing(result.ending)) > _outcome(self._base)

    def _helps(self, result: Result) -> bool:
        """Whether it does better, or on the way to that lets more of the player's commands work."""
        base, (before, _, after) = self._base, self._base.own[-1]
        if not self._pays(result):
            is_level = (result.points, _standing(result.ending)) == _outcome(base)
            return result.mended >= (1 if is_level else _CONVINCING)
        # Almost anything that keeps the player from a place avoids a death there.
        only_saves = result.points <= base.points + max(before.score - after.score, 0)
        if only_saves and not result.ending and (result.blocks or self._is_detour(result)):
            return False
        return result.mended >= 0 and not (self._is_bonus(result) and len(result.edits) > 1)

    def _is_detour(self, result: Result) -> bool:
        first = result.edits[0]
        old = [self._base.own[first.step].command] if first.kind != "insert" else []
        commands = [*(edit.command for edit in result.edits), *old]
        return any(map(is_move, commands)) and not self._is_at_harm(first)

    def _is_at_harm(self, edit: Edit) -> bool:
        before, _, after = self._base.own[edit.step]
        return edit.kind != "insert" and is_harm(before, after)

    def _is_bonus(self, result: Result) -> bool:
        is_new = all(e.kind == "insert" and e.command not in self._wanted for e in result.edits)
        is_saved = _standing(result.ending) > _standing(self._base.end.ending)
        return is_new and not (result.mended > 0 or result.pays_later or is_saved)

    def _rank(self, result: Result) -> tuple:
        """The outcome; the most of the player's plan; the fewest edits; the earliest."""
        edits, outcome = result.edits, (result.points, _standing(result.ending))
        kinds = [-("delete", "replace", "insert").index(edit.kind) for edit in edits]
        mended = result.mended - self._is_detour(result)  # the fatal step is safe anywhere else
        return outcome, mended, -len(edits), self._is_at_harm(edits[0]), -edits[0].step, kinds

    def _prove(self, result: Result) -> Plan[tuple[Result, Playthrough] | None]:
        """None if it helps only by luck or timing, or only by a deed that pays again."""
        control = yield from self._script.trial(self._base, result.edits, is_control=True)
        if not (control and (control.mended > 0 or self._pays(control))):
            return None
        played = yield from self._script.play(self._base.edits + result.edits)
        result = result._replace(points=played.points, ending=played.end.ending)
        return (result, played) if self._helps(result) else None

    def _propose(self, site: _Site) -> Plan[list[tuple[Edits, float]]]:
        """Edits, each with the patience that it is to be tried with."""
        script, base, step = self._script, self._base, site.step
        if site.first:
            return (yield from self._follow_up(*site.first))
        self._visits[self._place(step, site.kind)] += 1
        frame, _, after = base.own[step]
        if not site.kind:
            is_inert = after.world == frame.world
            return [
                (edits, _SHORT_PATIENCE if is_inert and len(edits) == 1 else candidates.REACH)
                for edits in candidates.rearrangements(script, base, step)
            ]
        if frame.ending:
            return []
        if site.kind is candidates.valid_commands:
            self._budget.left -= len(self._replayer.game.templates)  # about what finding them takes
        commands = site.kind(script, base, step, self._replayer.observe(frame))
        if site.kind is candidates.likely_commands:
            commands = [each for each in commands if self._in_vain[each] < _GUESSES]
        proposed: list[tuple[Edits, float]] = []
        for command, outcome, effect in (yield from self._effects(step, frame, commands)):
            is_new, is_active = effect not in self._earliest, outcome.world != frame.world
            patience = self._patience(step, effect, is_active)
            for edit in candidates.edits_with(base, step, command):
                proposed.append(((edit,), patience))
                is_lead = is_new if edit.kind == "insert" else base.has_failed(step)
                if is_lead and is_active and not (is_move(command) or outcome.ending):
                    second = site.cost * _SECOND_EDIT, next(self._order), step, None
                    heapq.heappush(self._sites, _Site(*second, (edit, outcome)))
        return proposed

    def _follow_up(self, first: Edit, frame: Outcome) -> Plan[list[tuple[Edits, float]]]:
        """A second edit, about what the first one handled or brought to light."""
        before = self._base.own[first.step].before
        known = {thing.name for thing in self._replayer.observe(before).things}
        new = [each for each in self._replayer.observe(frame).things if each.name not in known]
        commands = candidates.with_common_verbs(
            [*candidates.names(new), *nouns(first.command)[-1:]]
        )
        return [
            ((first, edit), candidates.REACH)
            for command, outcome, _ in (yield from self._effects(first, frame, commands))
            if outcome.world not in (frame.world, before.world)
            for edit in candidates.edits_with(self._base, first.next_step, command)
        ]

    def _effects(
        self, place: Hashable, frame: Outcome, commands: list[str]
    ) -> Plan[list[tuple[str, Outcome, Hashable]]]:
        """One of the commands for each thing that they do, if that is still untried there."""
        commands = [*dict.fromkeys([self._replayer.idle, *commands])]
        outcomes, found = (yield from self._replayer.try_each(frame, commands)), []
        for command, outcome in zip(commands, outcomes, strict=True):
            is_inert = outcome.world == outcomes[0].world and outcome is not outcomes[0]
            effect: Hashable = command, first_line(outcome.text)
            key: Hashable = place, outcome.world
            if is_inert:  # it may have done something unseen; stock replies differ only in the noun
                noun = re.escape(command.rpartition(" ")[2])
                key = effect = re.sub(rf"(?i)\b(?:the \w+ |the )?{noun}\b", "", outcome.text)[:60]
                self._in_vain[command] += " " in command and command not in self._wanted
            is_useless = outcome.error or outcome.ending in LOSSES
            if not (is_useless or key in self._tried or (is_inert and is_refused(outcome.text))):
                self._tried.add(key)
                found.append((command, outcome, effect))
        return found

    def _patience(self, step: int, effect: Hashable, changes_world: bool) -> float:
        """Long enough to reach the step from which the same effect has been followed already."""
        earliest = self._earliest.get(effect, math.inf)
        self._earliest[effect] = int(min(step, earliest))
        return min(max(earliest - step, 0), candidates.REACH * changes_world) + _SHORT_PATIENCE

    def _place(self, step: int, kind: Hashable) -> Hashable:
        return step, self._base.own[step].before.world, kind

    def _run(self, plans: list[Plan[Found | None]]) -> list[Found]:
        """The results of those that have one, and that the budget does not cut short."""
        return [*filter(None, self._replayer.run([self._budget.limit(plan) for plan in plans]))]
