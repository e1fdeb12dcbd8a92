"""An episode of a story as it stands, and the rewards between two of them. No JAX."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

from hexjax.games import Action, Observation, Thing
from hexjax.games.memo import as_tuples
from hexjax.games.records import State
from hexjax.knowledge import KnowledgeGraph, Triple, Turn
from hexjax.knowledge.graph import titled

_POINTS_PER_TRIPLE = 2.0


@dataclasses.dataclass(frozen=True)
class Episode(Turn):
    """An episode's last turn, and what its limits and rewards count."""

    changes: int = 0
    """Commands that changed the world."""
    idle: int = 0
    """Commands since the last one that changed the world."""
    ever_held: frozenset[Triple] = dataclasses.field(default=frozenset(), repr=False)
    """The triples of this episode, and of earlier ones in the same environment."""

    @classmethod
    def begin(cls, opening: Turn, earlier: "Episode | None" = None) -> Self:
        held = frozenset(opening.graph.triples()).union(earlier.ever_held if earlier else ())
        return cls(opening.observation, opening.valid_actions, opening.graph, ever_held=held)

    def then(self, turn: Turn) -> Self:
        """The episode one command later."""
        changed, held = turn.observation.world != self.observation.world, self.ever_held
        if new := {*filter(None, map(titled, {*turn.graph.edges} - held))} - held:
            held |= new
        counts = self.changes + changed, 0 if changed else self.idle + 1
        return type(self)(turn.observation, turn.valid_actions, turn.graph, *counts, held)

    def save(self) -> tuple[dict[str, Any], bytes, bytes]:
        """JSON, and the emulator's memory and stack."""
        state = self.observation.state
        record = {
            "observation": vars(self.observation) | {"state": state.registers},
            "valid_actions": self.valid_actions,
            "graph": self.graph.to_json(),
            "changes": self.changes,
            "idle": self.idle,
            "ever_held": sorted(self.ever_held),
        }
        return record, state.memory, state.stack

    @classmethod
    def restore(cls, record: dict[str, Any], memory: bytes, stack: bytes) -> Self:
        fields: dict[str, Any] = {
            name: as_tuples(value) for name, value in record["observation"].items()
        }
        fields["state"] = State(memory, stack, fields["state"])
        fields["things"] = tuple(map(Thing._make, fields["things"]))
        return cls(
            Observation(**fields),
            list(map(Action._make, as_tuples(record["valid_actions"]))),
            KnowledgeGraph.from_json(record["graph"]),
            record["changes"],
            record["idle"],
            frozenset(map(Triple._make, record["ever_held"])),
        )


Reward = Callable[[Episode, Episode], float]
"""From the episode before and after a command to a number."""


def game_reward(before: Turn, after: Turn) -> float:
    """The game's own points."""
    return float(after.observation.points - before.observation.points)


def intrinsic_reward(before: Episode, after: Episode) -> float:
    """The game's points, and 2 for each triple that the environment never held (equations 7-8)."""
    new_triples = len(after.ever_held) - len(before.ever_held)
    return game_reward(before, after) + _POINTS_PER_TRIPLE * new_triples
