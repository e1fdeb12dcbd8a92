"""What each step of a recorded episode did."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, Self

from hexjax.explain.records import EpisodeRecord, StepRecord, StoredTriple, said
from hexjax.games.commands import direction_of
from hexjax.games.records import LOSSES, Ending
from hexjax.knowledge.facts import PLAYER
from hexjax.knowledge.rules import DARKNESS
from runjax import UserError

Kind = Ending | Literal["reward", "loss"]
Effect = tuple[str, ...]
GAINS, HARMS = ("reward", "victory"), ("loss", *LOSSES)


def player_room(triples: Iterable[Sequence[str]]) -> str | None:
    return next((o for s, r, o in triples if (s, r) == (PLAYER, "in")), None)


@dataclasses.dataclass(frozen=True)
class Step:
    index: int
    look: str
    command: str
    text: str
    score: int
    reward: int
    kind: Kind | None
    """Set if the step is a goal: it ended the game or changed the score."""
    room: str
    next_room: str
    is_move: bool
    effects: frozenset[Effect]
    """The triples that it added; for a move, only the arrival. Steps that share one are the same
    step, whatever their words and whichever rollout they are in."""
    in_sight: frozenset[str]
    """The things here or carried, before the command."""
    value: float | None
    reasons: tuple[str, ...]
    alternatives: tuple[str, ...]
    recalled: tuple[int, ...] | None = None
    """The earlier steps that a memory read for this command, the weightiest first."""
    decided_by: Effect | None = None
    """The triple of its first tested reason: empty if it has none, and None if none was tested."""

    @property
    def is_ending(self) -> bool:
        return self.kind not in (None, "reward", "loss")

    @property
    def outcome(self) -> Effect:
        """What a goal is known by across rollouts."""
        return (str(self.kind), self.next_room, str(self.reward))


@dataclasses.dataclass(frozen=True)
class Trajectory:
    emulator_seed: int
    steps: tuple[Step, ...]
    score: int = 0
    """With each deed counted once, though a step's `score` is the game's own."""
    unplayed: Sequence[str] = ()
    """Commands that were given after the game's end."""
    blanks: Sequence[int] = ()
    """The steps before which a file had a blank line, which the game did not wait for."""
    luck: Mapping[int, int] = dataclasses.field(default_factory=dict, hash=False)
    """By step, the seed whose first random numbers give the reply that a log recorded."""
    differs: str | None = None
    """How the log goes on otherwise than the game does, if it was cut short for that."""

    @classmethod
    def of(cls, record: EpisodeRecord, opening_score: int = 0) -> Self:
        """From a line of `trajectories.jsonl`. `opening_score` is `game.start().score`."""
        steps, score, records = [], opening_score, record["steps"]
        graphs = [step["triples"] for step in records]
        graphs += [record.get("final_triples", last) for last in graphs[-1:]]
        for index, (before, after) in enumerate(itertools.pairwise(_views(graphs))):
            step, end = records[index], record["end"] if index == len(records) - 1 else "limit"
            ending = None if end == "limit" else end
            steps.append(_step(index, step, before, after, step["score"] - score, ending))
            score = step["score"]
        left_out = record.get("unplayed", ()), record.get("blanks", ())
        evidence = record.get("luck", {}), record.get("differs")
        return cls(record["emulator_seed"], tuple(steps), record["score"], *left_out, *evidence)

    def goals(self) -> list[Step]:
        """The steps that ask for an explanation. One that is earned over and over counts once."""
        firsts: dict[tuple, Step] = {}
        for step in self.steps:
            if step.kind:
                # Rooms may share a title, so an arrival that pays is never taken for a repeat.
                arrival = step.index if step.is_move and step.reward > 0 else None
                firsts.setdefault((step.outcome, step.effects or step.text, arrival), step)
        return list(firsts.values())

    def step(self, index: int) -> Step:
        if not 0 <= index < len(self.steps):
            known = f"its steps are 0 to {len(self.steps) - 1}" if self.steps else "it is empty"
            raise UserError(f"the episode has no step {index}; {known}")
        return self.steps[index]


@dataclasses.dataclass(frozen=True)
class _View:
    room: str
    in_sight: frozenset[str]
    facts: frozenset[Effect]


def _views(graphs: list[list[StoredTriple]]) -> Iterator[_View]:
    for triples, alike in itertools.groupby(graphs):
        facts = [(s, r, o) for s, r, o in triples if r in ("in", "have", "is", "needs")]
        room = player_room(facts) or ""
        things = {o for _, r, o in facts if r == "have"}
        things |= {s for s, r, o in facts if (r, o) == ("in", room) and s != PLAYER}
        lasting = frozenset(fact for fact in facts if fact[2] != "interactable")
        yield from [_View(room, frozenset(things), lasting)] * len(list(alike))


def _step(
    index: int, record: StepRecord, before: _View, after: _View, reward: int, end: Ending | None
) -> Step:
    rooms = {before.room, after.room}
    # Lighting a lamp changes the room's name, but goes nowhere.
    is_move = bool(direction_of(record["command"])) or (len(rooms) > 1 and DARKNESS not in rooms)
    effects = after.facts - before.facts
    recalled, reasons = record.get("recalled"), record.get("explanation", [])
    return Step(
        index=index,
        look=record["look"],
        command=said(record),
        text=record["text"],
        score=record["score"],
        reward=reward,
        kind=end or ("reward" if reward > 0 else "loss" if reward else None),
        room=before.room,
        next_room=after.room,
        is_move=is_move,
        effects=effects & {(PLAYER, "in", after.room)} if is_move else effects,
        in_sight=before.in_sight,
        value=record.get("value"),
        reasons=tuple(reason["sentence"] for reason in reasons),
        alternatives=tuple(other["command"] for other in record.get("alternatives", ())),
        recalled=None if recalled is None else tuple(read["step"] for read in recalled),
        decided_by=tuple(reasons[0]["triple"] if reasons else ()) if "because" in record else None,
    )
