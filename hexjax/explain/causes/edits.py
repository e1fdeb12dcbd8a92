"""An episode's commands under edits, and what comes of playing them."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.causes.symptoms import Turn
from hexjax.games import Outcome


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


class Playthrough(NamedTuple):
    edits: Edits
    turns: list[Turn]
    """All that were played."""
    own: list[Turn]
    """By step of the episode, and for the place after its last, until the game ends."""
    points: int

    @property
    def end(self) -> Outcome:
        return self.own[-1].after

    def has_failed(self, step: int) -> bool:
        """So has a step that the game did not last until."""
        return step >= len(self.own) or self.own[step].has_failed

    def mends(self, step: int, turn: Turn) -> int:
        """1 if `turn` works where the step failed here, -1 for the reverse, and otherwise 0."""
        is_past_the_end = step >= len(self.own)  # where a mere look shows nothing of the plan
        is_alike = (
            turn.is_inert if is_past_the_end else self.own[step].after.text == turn.after.text
        )
        return 0 if is_alike or not turn.is_own else self.has_failed(step) - turn.has_failed


@dataclasses.dataclass(frozen=True)
class Script:
    """What the player typed, which may go on past the game's end."""

    replayer: Replayer
    opening: Outcome
    commands: Sequence[str]
    blanks: Collection[int] = ()
    """The steps before which a file had a blank line, which an edit may bring the game to want."""
    luck: Sequence[Outcome] = ()
    """By step, where its random numbers are taken from, if not from the step before."""

    def play(self, edits: Edits = ()) -> Plan[Playthrough]:
        frame, turns, own = self.opening, list[Turn](), list[Turn]()
        while len(own) <= len(self.commands) and not frame.ending:
            *inserted, turn = yield from self.step(frame, len(own), edits)
            turns += [each for each in (*inserted, turn) if each.after is not each.before]
            own.append(turn)
            frame = turn.after
        return Playthrough(edits, turns, own, frame.score - self.replayer.repeated(turns))

    def step(self, frame: Outcome, step: int, edits: Edits) -> Plan[list[Turn]]:
        """The turns inserted before a step, and then its own, in which nothing may be played."""
        here = [edit for edit in edits if edit.step == step]
        inserted = [edit.command for edit in here if edit.kind == "insert"]
        is_own = len(inserted) == len(here)
        own = [edit.command for edit in here if edit.kind == "replace"]
        own = [*self.commands[step : step + 1]] if is_own else own
        if step in self.blanks and self.replayer.observe(frame).awaits == "key":
            inserted.insert(0, "")
        turns = []
        for command in inserted:
            after = yield from self.replayer.play(frame, command)
            turns.append(Turn(frame, command, frame := after))
        if not own or frame.ending:
            return [*turns, Turn(frame, "", frame)]
        after = yield from self.replayer.play(frame, own[0], *self.luck[step : step + 1])
        return [*turns, Turn(frame, own[0], after, is_own)]
