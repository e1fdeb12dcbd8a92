"""The states worth returning to: for each expected score and room, a few with different changes."""

import dataclasses
import math
import random
import zlib
from typing import Any

import numpy as np

from hexjax.explorer.walking import Node, Walker
from hexjax.games.memo import as_tuples, stable_hash
from hexjax.games.records import Outcome, State

_CELLS_PER_ROOM = 4
_LEVEL_DECAY = 0.6  # the odds of a score against the next higher one


@dataclasses.dataclass
class Cell:
    """A `Node`, made small."""

    room: int
    identity: int
    priority: float
    path: tuple[str, ...]
    score: int
    expected: float
    survival: float
    rewards: tuple[tuple[int, int], ...]
    world: int
    registers: tuple[int, ...]
    packed: bytes
    """The emulator's memory and stack, as they differ from the opening's."""


class Archive:
    def __init__(self, walker: Walker) -> None:
        self._walker = walker
        self._blank = _joined(walker.opening.state)
        self.levels: dict[int, dict[int, list[Cell]]] = {}
        """By expected score and room."""
        self.returns: dict[tuple[int, int], int] = {}
        self.frontier: list[Cell] = []
        """The states that showed something new, until every command has been played in them."""

    def offer(self, node: Node, is_new: bool = False) -> None:
        """Keeps a state if its priority is above the least of its level and room."""
        here = node.snapshot
        priority = len(here.carried) + 0.3 * len(here.changes) - 0.02 * len(node.path)
        priority += 10 * math.log(node.survival)
        cells = self._cells(node.expected, node.room)
        identity = stable_hash(sorted(here.changes))
        if is_new:
            self.frontier.append(self._cell(node, identity, priority := priority + 2))
        rival = next((cell for cell in cells if cell.identity == identity), None)
        if rival and (-rival.survival, len(rival.path)) <= (-node.survival, len(node.path)):
            return
        if not rival and len(cells) == _CELLS_PER_ROOM:
            rival = min(cells, key=lambda cell: cell.priority)
            if rival.priority >= priority:
                return
        if rival:
            cells.remove(rival)
        cells.append(self._cell(node, identity, priority))

    def draw(self, rng: random.Random) -> Node:
        """A high level, then a room seldom returned to, then its state of highest priority."""
        levels = sorted(self.levels, reverse=True)
        # A level all of whose rooms have been returned to often may be a dead end.
        least = [min(self.returns.get((at, room), 0) for room in self.levels[at]) for at in levels]
        odds = [(_LEVEL_DECAY**rank + 0.01) / math.sqrt(1 + n) for rank, n in enumerate(least)]
        (level,) = rng.choices(levels, odds)
        rooms = self.levels[level]
        richest = {room: max(cell.priority for cell in cells) for room, cells in rooms.items()}
        top = max(richest.values())
        odds = [
            math.exp((priority - top) / 2) / (1 + self.returns.get((level, room), 0))
            for room, priority in richest.items()
        ]
        (room,) = rng.choices(list(rooms), odds)
        self.returns[level, room] = self.returns.get((level, room), 0) + 1
        cell = max(rooms[room], key=lambda cell: cell.priority + 2 * rng.random())
        cell.priority -= 0.5
        return self._node(cell)

    def take_frontier(self, count: int) -> list[Node]:
        """Removes so many of its states, by priority."""
        self.frontier.sort(key=lambda cell: (-round(cell.expected), -cell.priority))
        taken, self.frontier = self.frontier[:count], self.frontier[count:]
        return list(map(self._node, taken))

    def richest(self) -> list[Node]:
        """For each room, the best state at the highest level that has reached it."""
        best: dict[int, Cell] = {}
        for level in sorted(self.levels, reverse=True):
            for room, cells in self.levels[level].items():
                best.setdefault(room, max(cells, key=lambda cell: cell.priority))
        return list(map(self._node, best.values()))

    def save(self) -> tuple[dict[str, Any], np.ndarray]:
        """JSON, and the cells' packed states end to end. The frontier's come first."""
        kept = (c for rooms in self.levels.values() for cells in rooms.values() for c in cells)
        cells = [*self.frontier, *kept]
        rows = [
            [*(vars(cell) | {"path": "\n".join(cell.path), "packed": len(cell.packed)}).values()]
            for cell in cells
        ]
        record = {"cells": rows, "frontier": len(self.frontier), "returns": [*self.returns.items()]}
        return record, np.frombuffer(b"".join(cell.packed for cell in cells), np.uint8)

    def restore(self, record: dict[str, Any], packed: np.ndarray) -> None:
        self.levels, self.returns, self.frontier = {}, dict(as_tuples(record["returns"])), []
        start = 0
        for room, identity, priority, path, *rest, size in as_tuples(record["cells"]):
            data, start = packed[start : start + size].tobytes(), start + size
            cell = Cell(room, identity, priority, tuple(path.splitlines()), *rest, packed=data)  # type: ignore[misc]
            is_frontier = len(self.frontier) < record["frontier"]
            (self.frontier if is_frontier else self._cells(cell.expected, room)).append(cell)

    def _cells(self, expected: float, room: int) -> list[Cell]:
        return self.levels.setdefault(round(expected), {}).setdefault(room, [])

    def _cell(self, node: Node, identity: int, priority: float) -> Cell:
        packed = zlib.compress((_joined(node.state) ^ self._blank).data, 1)
        earned = node.score, node.expected, node.survival, node.rewards
        state = node.outcome.world, node.state.registers, packed
        return Cell(node.room, identity, priority, node.path, *earned, *state)

    def _node(self, cell: Cell) -> Node:
        data = (np.frombuffer(zlib.decompress(cell.packed), np.uint8) ^ self._blank).tobytes()
        size = len(self._walker.opening.state.memory)
        state = State(data[:size], data[size:], cell.registers)
        outcome = Outcome("", cell.score, None, cell.world, state)
        snapshot = self._walker.snapshotter.take(state)
        return Node(cell.path, outcome, snapshot, cell.expected, cell.survival, cell.rewards)


def _joined(state: State) -> np.ndarray:
    return np.frombuffer(state.memory + state.stack, np.uint8)
