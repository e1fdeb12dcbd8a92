"""An episode's commands under edits: playing them, and comparing them with what they replace."""

import collections
import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from hexjax.explain.causes.replay import Plan, Replayer, Trial
from hexjax.explain.causes.symptoms import has_failed, is_blocked
from hexjax.games import Outcome

_LAG = 3  # a trial is given up once it has broken so many more commands than it has mended


class Edit(NamedTuple):
    kind: Literal["delete", "replace", "insert"]
    step: int
    """Of the episode as it was played. An insertion goes before it."""
    command: str
    """The new one, or the one that is deleted."""

    @property
    def next_step(self) -> int:
        """The first of the old commands that is played after it."""
        return self.step + (self.kind != "insert")

    def apply(self, commands: Sequence[str]) -> list[str]:
        new = [] if self.kind == "delete" else [self.command]
        return [*commands[: self.step], *new, *commands[self.next_step :]]


Edits = tuple[Edit, ...]


class Turn(NamedTuple):
    before: Outcome
    command: str
    after: Outcome


@dataclasses.dataclass(frozen=True)
class Playthrough:
    edits: Edits
    turns: list[Turn]
    """All that were played."""
    own: list[Turn]
    """By step of the episode, and for the place after its last, until the game ends."""
    failed: list[bool | None]
    """By step. None for one that was edited; True for one that the game did not last until."""
    points: int

    @property
    def end(self) -> Outcome:
        return self.own[-1].after

    def has_failed(self, step: int) -> bool:
        return step < len(self.failed) and bool(self.failed[step])


class Result(NamedTuple):
    """What further edits make of a playthrough."""

    edits: Edits
    points: int
    ending: str | None
    mended: int
    """How many more of the player's own commands work."""
    blocks: bool
    """Whether one of them that worked can no longer be carried out."""
    pays_later: bool
    """Whether one of them earns more."""


@dataclasses.dataclass(frozen=True)
class Script:
    """What the player typed, which may go on past the game's end."""

    replayer: Replayer
    opening: Outcome
    commands: Sequence[str]
    blanks: Collection[int] = ()
    """The steps before which a file had a blank line, which an edit may bring the game to want."""
    luck: Sequence[Outcome] = ()
    """By step, for an episode whose random numbers come from no one seed."""

    def play(self, edits: Edits = ()) -> Plan[Playthrough]:
        frame, turns, own, at = self.opening, list[Turn](), list[Turn](), _by_step(edits)
        failed: list[bool | None] = [True] * len(self.commands)
        for step in range(len(self.commands) + 1):
            played, turn = yield from self._step(frame, step, at[step], self.luck)
            turns += played
            frame = turn.after
            own.append(turn)
            if step < len(failed):
                failed[step] = None if _is_edited(at[step]) else has_failed(*turn)
            if frame.ending:
                break
        return Playthrough(edits, turns, own, failed, frame.score - self.replayer.repeated(turns))

    def trial(
        self, base: Playthrough, edits: Edits, patience: float = math.inf, is_control: bool = False
    ) -> Plan[Result | None]:
        """Plays on from the first of `edits`, for as long as they may do better than `base`.

        Args:
            patience: the steps within which one of the player's commands must go better.
            is_control: takes luck and timing out of it. Each command gets the random numbers that
                it had in `base`, and a turn passes in place of one that is deleted.
        """
        first, luck = edits[0].step, self.luck
        if is_control:
            luck = luck or [turn.before for turn in base.own]
        is_shorter = is_control and [edit.kind for edit in edits] == ["delete"]
        new = (Edit("replace", first, self.replayer.idle),) if is_shorter else edits
        at = _by_step([*(e for e in base.edits if e[:2] != ("insert", first)), *new])
        frame, mended = base.own[first].before, 0
        blocks = pays_later = has_parted = False
        for step in range(first, len(self.commands) + 1):
            _, turn = yield from self._step(frame, step, at[step], luck)
            frame, usual = turn.after, base.own[step] if step < len(base.own) else None
            if step < len(self.commands) and not _is_edited(at[step]):
                change = bool(base.failed[step]) - has_failed(*turn)
                pays = _gain(turn) > max(_gain(usual) if usual else 0, 0)
                mended, pays_later = mended + change, pays_later or pays
                blocks |= change < 0 and is_blocked(*turn)
                patience = math.inf if pays or change > 0 else patience
            if frame.ending:
                break
            is_alike = usual is not None and frame.world == usual.after.world
            is_behind = (
                mended <= -_LAG and frame.score <= (usual.after if usual else base.end).score
            )
            if is_behind or step - first > patience or (is_alike and has_parted):
                return None
            has_parted |= not is_alike and step >= edits[-1].step
        points = base.points + frame.score - base.end.score
        return Result(edits, points, frame.ending, mended, blocks, pays_later)

    def _step(
        self, frame: Outcome, step: int, edits: list[Edit], luck: Sequence[Outcome]
    ) -> Plan[tuple[list[Turn], Turn]]:
        """The turns played at a step, and the step's own, which is empty if it has no command."""
        inserted = [edit.command for edit in edits if edit.kind == "insert"]
        own = [edit.command for edit in edits if edit.kind == "replace"]
        own = own if _is_edited(edits) else [*self.commands[step : step + 1]]
        if step in self.blanks and self.replayer.observe(frame).awaits == "key":
            inserted.insert(0, "")
        turns: list[Turn] = []
        for command in inserted + own:
            if frame.ending:
                return turns, Turn(frame, "", frame)
            is_pinned = step < len(luck) and len(turns) == len(inserted)
            (after,) = yield [Trial(frame, command, luck[step] if is_pinned else frame)]
            turns.append(Turn(frame, command, frame := after))
        return turns, turns[-1] if own else Turn(frame, "", frame)


def _by_step(edits: Sequence[Edit]) -> dict[int, list[Edit]]:
    at = collections.defaultdict(list)
    for edit in edits:
        at[edit.step].append(edit)
    return at


def _is_edited(edits: list[Edit]) -> bool:
    return any(edit.kind != "insert" for edit in edits)


def _gain(turn: Turn) -> int:
    return turn.after.score - turn.before.score
