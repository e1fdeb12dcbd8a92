"""Single edits of a list of commands: which are worth a replay, and in what order."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from hexjax.explain.causes.replay import Replayer
from hexjax.explain.causes.symptoms import WAYS, has_failed, is_harm, is_refused
from hexjax.games import Outcome
from hexjax.games.commands import SLOT, direction_of, fill, spelled_out
from hexjax.games.things import WORD

_BARE = (*WAYS, "enter", "exit", "yes", "no", "", "1", "2", "3")
_COMMON_VERBS = (
    *("take", "open", "examine", "search", "read", "push", "pull", "move", "wear"),
    *("turn on", "turn off", "drop", "close", "enter", "look under", "talk to"),
)
_RETRIED = 6  # of the commands that fail later, so many are tried earlier


class Edit(NamedTuple):
    kind: Literal["delete", "insert", "replace"]
    step: int
    """An insertion goes before it."""
    command: str
    """The new one, or the one that is deleted."""

    @property
    def next_step(self) -> int:
        """The first of the old commands that is played after it."""
        return self.step + (self.kind != "insert")

    def apply(self, commands: Sequence[str]) -> list[str]:
        new = [] if self.kind == "delete" else [self.command]
        return [*commands[: self.step], *new, *commands[self.next_step :]]


@dataclasses.dataclass(frozen=True)
class Playthrough:
    """Commands, and the game before each that was played and after the last."""

    commands: Sequence[str]
    """They may go on past the game's end."""
    frames: Sequence[Outcome]
    failed: Sequence[bool]
    blanks: Collection[int]
    """The steps before which a file had a blank line, which an edit may bring the game to want."""

    @classmethod
    def of(
        cls, commands: Sequence[str], frames: Sequence[Outcome], blanks: Collection[int] = ()
    ) -> Self:
        return cls(commands, frames, list(map(has_failed, commands, frames, frames[1:])), blanks)

    @property
    def end(self) -> Outcome:
        return self.frames[-1]

    def is_plain_failure(self, index: int) -> bool:
        """A failure that is sure. Other commands may have done something that does not show."""
        before, after = self.frames[index : index + 2]
        is_plain = is_harm(before, after) or is_refused(after.text)
        return self.failed[index] and (is_plain or bool(direction_of(self.commands[index])))


Proposer = Callable[[Replayer, Playthrough, int], list[str]]
"""Gives commands that might have been played before a step."""


def moves(replayer: Replayer, played: Playthrough, step: int) -> list[str]:
    """Directions, short answers, the last command again, and those that fail later."""
    later = range(step + 1, len(played.failed))
    failing = dict.fromkeys(played.commands[index] for index in later if played.failed[index])
    return [*_BARE, *played.commands[max(step - 1, 0) : step], *[*failing][:_RETRIED]]


def common_verbs(replayer: Replayer, played: Playthrough, step: int) -> list[str]:
    """The commonest verbs, with each thing in sight."""
    words = _things(replayer, played, step)
    return [f"{verb} {word}" for word in words for verb in _COMMON_VERBS]


def valid_actions(replayer: Replayer, played: Playthrough, step: int) -> list[str]:
    return replayer.valid_commands(played.frames[step])


def rare_verbs(replayer: Replayer, played: Playthrough, step: int) -> list[str]:
    """Every template of the game with at most one thing. What they do may not show in the world."""
    words = _things(replayer, played, step)
    simple = (template for template in replayer.game.templates if template.count(SLOT) < 2)
    return [fill(template, [word]) for template in simple for word in words or [""]]


def _things(replayer: Replayer, played: Playthrough, step: int) -> list[str]:
    """Those in sight, and the one that the step's own command names."""
    seen = replayer.observe(played.frames[step])
    named = (command.lower().split()[1:][-1:] for command in played.commands[step : step + 1])
    return [*dict.fromkeys(itertools.chain((thing.word for thing in seen.things), *named))]


KINDS: dict[Proposer | None, tuple[str, float]] = {
    None: ("deletions", 0.1),
    moves: ("moves", 1),
    common_verbs: ("common verbs", 2),
    valid_actions: ("valid actions", 5),
    rare_verbs: ("rare verbs", 60),
}
"""The name and the cost of each kind of edit."""


class EditGroup(NamedTuple):
    """The edits of one kind at one step."""

    step: int
    proposer: Proposer | None
    """None for deleting the step."""

    @property
    def cost(self) -> float:
        return KINDS[self.proposer][1]


def edit_groups(played: Playthrough) -> list[EditGroup]:
    """The cheapest first, and those that lie nearest before a failure."""
    distances = _distances(played)
    steps = range(len(played.failed) + (not played.end.ending))
    every = (EditGroup(step, proposer) for step in steps for proposer in KINDS)
    possible = (group for group in every if group.proposer or group.step < len(played.failed))
    return sorted(possible, key=lambda group: group.cost * distances[group.step])


def _distances(played: Playthrough) -> list[float]:
    """For each step, how unlikely it is to be at fault. Later failures follow from earlier ones."""
    count = len(played.failed)
    failures = [index for index in range(count) if played.failed[index]]
    weights, seen = {count: 4.0}, set()
    for index in failures:
        before, after = played.frames[index : index + 2]
        seen.add((played.commands[index], after.text))
        doubt = 1 if played.is_plain_failure(index) else 3
        weights[index] = 1 if is_harm(before, after) else doubt * math.sqrt(len(seen))
    distances = [math.inf] * (count + 1)
    for index, weight in weights.items():
        nouns = set(WORD.findall(" ".join(played.commands[index : index + 1]).lower())[1:])
        nouns = {noun for noun in nouns if len(noun) > 2} - {"the", "with", "from", "all"}
        for step in range(index + 1):
            # What a failed command names may have been within reach where the game spoke of it.
            text = played.frames[step].text.lower() if nouns else ""
            away = min(index - step, 2) if any(noun in text for noun in nouns) else index - step
            distances[step] = min(distances[step], weight * (away + 1))
    return distances


def edits_with(played: Playthrough, step: int, command: str) -> Iterator[Edit]:
    """Its insertion; and its use in place of a step that did harm, or that is much like it."""
    yield Edit("insert", step, command)
    if step < len(played.failed) and (old := spelled_out(played.commands[step])) != command:
        are_moves = direction_of(old) and direction_of(command)
        are_alike = are_moves or set(old.split()) & set(command.split())
        if are_alike or is_harm(*played.frames[step : step + 2]):
            yield Edit("replace", step, command)
