"""The commands that a policy chooses among: those of the search's that are valid now."""

import itertools
from collections.abc import Sequence
from typing import Any

from hexjax.explorer.walking import WAIT, Node, Walker
from hexjax.explorer.world_model import WorldModel
from hexjax.games.memo import Memo, as_tuples
from hexjax.games.records import Outcome, Plan, Try
from hexjax.games.snapshots import Snapshot

_CACHED_STATES = 5000


class Candidates:
    """It starts empty, and then offers only waiting."""

    def __init__(self) -> None:
        self._world_model = WorldModel()
        self._on_path: dict[int, tuple[str, ...]] = {}
        self._chancy: dict[tuple[int, str], tuple[int, ...]] = {}
        """By room and command, the objects that it needs; negated, those that must be carried."""
        self.patience = 2
        """An episode ends when the policy has waited so often in a row, which no path does."""
        self.cache: Memo[tuple[str, ...]] = Memo(_CACHED_STATES)

    @property
    def has_chance(self) -> bool:
        """Whether luck bears on any step of the path."""
        return bool(self._chancy)

    def fill(self, walker: Walker, world_model: WorldModel, trajectory: Sequence[Node]) -> None:
        """Takes the commands of a search, and of the trajectory that it chose."""
        self._world_model, self._on_path, self._chancy = world_model.simple_commands(), {}, {}
        self.cache = Memo(_CACHED_STATES)
        for before, after in itertools.pairwise(trajectory):
            command, room, here = after.path[-1], before.room, before.snapshot
            self._on_path[room] = tuple(dict.fromkeys((*self._on_path.get(room, ()), command)))
            if walker.determiniser.is_chancy(before.outcome, command):
                named = (walker.snapshotter.called(word, here) for word in command.split()[1:])
                needs = (-n if n in here.carried else n for n in named if n)
                self._chancy[room, command] = tuple(needs)
        runs = itertools.groupby(trajectory[-1].path)
        self.patience = 2 + max((len([*run]) for c, run in runs if c == WAIT), default=0)

    def offered(self, here: Outcome, snapshot: Snapshot) -> Plan[list[str]]:
        """Waiting, the chancy commands whose objects are here, and the valid ones."""
        own = [command for command in self._on_path.get(snapshot.room, ()) if command != WAIT]
        waited, *outcomes = yield Try(here.state, here.score, [WAIT, *own])
        valid = _changing(own, outcomes, {here.world})
        key = here.world, waited.world
        if (others := self.cache.get(key)) is None:
            known = [
                command for _, command in self._world_model.options(snapshot) if command not in own
            ]
            outcomes = yield Try(here.state, here.score, known)
            self.cache[key] = others = tuple(_changing(known, outcomes, set(key)))
        return list(dict.fromkeys((WAIT, *valid, *self._chancy_here(snapshot), *others)))

    def _chancy_here(self, snapshot: Snapshot) -> list[str]:
        """Such as a blow, which changes nothing when it misses."""
        return [
            command
            for (room, command), needs in self._chancy.items()
            if room == snapshot.room
            and all(n in snapshot.nearby or -n in snapshot.carried for n in needs)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "world_model": self._world_model.to_json(),
            "on_path": list(self._on_path.items()),
            "chancy": list(self._chancy.items()),
            "patience": self.patience,
        }

    def load_json(self, saved: dict[str, Any]) -> None:
        self._world_model.load_json(saved["world_model"])
        self._on_path, self._chancy = (dict(as_tuples(saved[k])) for k in ("on_path", "chancy"))
        self.patience = int(saved["patience"])


def _changing(commands: list[str], outcomes: list[Outcome], idle: set[int]) -> list[str]:
    pairs = zip(commands, outcomes, strict=True)
    return [command for command, seen in pairs if not seen.error and seen.world not in idle]
