"""The search for the path of highest expected score: return to a state, and explore onward.

When progress stalls it probes every known room for more commands.
"""

import functools
import random
from typing import Any

import numpy as np

from hexjax.config.explorer import ExplorerConfig
from hexjax.explorer.archive import Archive
from hexjax.explorer.command_finder import CommandFinder
from hexjax.explorer.exploration import Exploration
from hexjax.explorer.polishing import shorten
from hexjax.explorer.teacher import taught_scores
from hexjax.explorer.walking import Node, Walker
from hexjax.explorer.world_model import RoomCommand, WorldModel
from hexjax.games.memo import as_tuples
from hexjax.games.records import Plan

_EXPLORATIONS = 16  # side by side
_OPENING_PROBES = 100_000  # allowed before any step has paid for them
_OVERHEAD = 3500  # what a command costs outside the emulator, in instructions
_STEPS_PER_ROOM = 100
_JUDGING_SEEDS = range(2, 22)
_MUCH_SAFER = 0.15
_COUNTERS = ("score", "expected", "is_won", "rounds", "depth", "found_at", "progress_at")


class Search:
    def __init__(self, walker: Walker, config: ExplorerConfig, seed: int) -> None:
        self.walker, self._config, self._seed = walker, config, seed
        self.world_model, self._run = WorldModel(), walker.game.run_one
        self.commands = CommandFinder(walker, self.world_model)
        self.archive = Archive(walker)
        self.path: tuple[str, ...] = ()
        """The shortest known way to the best expected score."""
        self.score, self.expected = walker.opening.score, walker.opening.expected
        self.is_won = False
        self.rounds = 0
        self.depth = 0
        """How many thorough probings of all rooms have been made."""
        self.found_at = 0
        """The step of the last new room or best score."""
        self.progress_at = 0
        """Likewise, or of the last thorough probing."""
        self._safest: dict[tuple[int, int], float] = {}
        """By a scene and the next, the best chance of living through that change."""

    @property
    def probes(self) -> int:
        return self.walker.game.counts["commands"] - self.walker.steps

    @property
    def instructions(self) -> int:
        """About what all commands so far have cost. Unlike a clock's, this count repeats."""
        game = self.walker.game
        return game.counts["commands"] * (game.info.instructions + _OVERHEAD)

    def round(self, last_step: int) -> None:
        """A few hundred steps, or one thorough probing, until about the walker's `last_step`."""
        walker, config, archive = self.walker, self._config, self.archive
        rng = random.Random(f"{self._seed} {self.rounds}")
        if not archive.levels:
            for node in self._run(walker.retrace(walker.opening, self.path)):
                if not node.outcome.ending:
                    archive.offer(node, self._run(self._probe_if_novel(node, node)))
        elif walker.steps - self.progress_at < self._patience:
            limits = config.turns, config.max_path, last_step
            explore = functools.partial(Exploration, walker, self.world_model, self._report)
            plans = [explore(archive.draw(rng), rng).run(*limits) for _ in range(_EXPLORATIONS)]
            plans += [self._expand(n, last_step) for n in archive.take_frontier(_EXPLORATIONS)]
            walker.game.run(plans)
        else:
            self._probe_thoroughly(last_step)
        self.rounds += 1

    def polish(self, steps: int) -> list[Node]:
        """Shortens the best path within about so many steps, and returns its trajectory."""
        walker, last_step = self.walker, self.walker.steps + steps
        trajectory = self._run(walker.retrace(walker.opening, self.path))
        best = max(trajectory, key=lambda node: node.expected)
        trajectory = trajectory[: len(best.path) + 1]
        trajectory = self._run(shorten(walker, self.world_model, trajectory, last_step))
        self._adopt(trajectory[-1])
        return trajectory

    def finish(self, steps: int) -> list[Node]:
        """Polishes the best path, and chooses the trajectory that does best under other seeds.

        Idle commands may only dodge a wanderer by their timing, which other luck would upset.
        """
        walker, world_model, last_step = self.walker, self.world_model, self.walker.steps + steps
        safe = self.polish(steps // 2)
        last_step -= 3 * len(_JUDGING_SEEDS) * len(safe)
        short = self._run(shorten(walker, world_model, safe, last_step, keeps_safety=False))
        if len(short) < len(safe):
            scores = [taught_scores(walker, world_model, t, _JUDGING_SEEDS) for t in (short, safe)]
            if sum(scores[0]) >= sum(scores[1]):
                self._adopt(short[-1])
                return short
        return safe

    def save(self) -> tuple[dict[str, Any], np.ndarray]:
        """JSON, and the bytes of the archive's states."""
        walker, (archive, packed) = self.walker, self.archive.save()
        return {name: getattr(self, name) for name in (*_COUNTERS, "path")} | {
            "world_model": self.world_model.to_json(),
            "command_search": self.commands.to_json(),
            "archive": archive,
            "walker": [walker.steps, walker.valid_steps, list(walker.ledger.repeats.items())],
            "chance": walker.determiniser.to_json(),
            "safest": list(self._safest.items()),
        }, packed

    def restore(self, record: dict[str, Any], packed: np.ndarray) -> None:
        vars(self).update({name: record[name] for name in _COUNTERS}, path=tuple(record["path"]))
        self.walker.steps, self.walker.valid_steps, repeats = as_tuples(record["walker"])
        self.walker.ledger.repeats, self._safest = dict(repeats), dict(as_tuples(record["safest"]))
        self.walker.determiniser.load_json(record["chance"])
        self.world_model.load_json(record["world_model"])
        self.commands.load_json(record["command_search"])
        self.archive.restore(record["archive"], packed)

    @property
    def _patience(self) -> int:
        """A small map is soon exhausted."""
        return min(self._config.patience, _STEPS_PER_ROOM * (5 + len(self.world_model.visits)))

    def _probe_thoroughly(self, last_step: int) -> None:
        nodes = sorted(self.archive.richest(), key=lambda node: self.world_model.visits[node.room])
        for node in nodes:
            may_dig = self._spare_probes() > 0 and self.walker.steps < last_step
            if may_dig and self._run(self.commands.find_thoroughly(node, self.depth)):
                self.archive.offer(node, is_new=True)
        self.depth += self._spare_probes() > 0
        self.progress_at = self.walker.steps

    def _spare_probes(self) -> float:
        return _OPENING_PROBES + self._config.probes_per_step * self.walker.steps - self.probes

    def _expand(self, node: Node, last_step: int) -> Plan[None]:
        """Plays each known command in a novel state, apart from the usual taking and dropping."""
        world_model = self.world_model
        for choice in list(world_model.options(node.snapshot)):
            is_usual = not choice[0] and world_model.kinds.get(choice) in ("get", "lose")
            if self.walker.steps < last_step and not is_usual:
                world_model.tries[choice] += 1
                if after := (yield from self.walker.step(node, choice[1])):
                    yield from self._report(node, choice, after)

    def _report(self, before: Node, choice: RoomCommand, after: Node) -> Plan[tuple[bool, bool]]:
        is_first_visit = not (self.world_model.visits[after.room] or after.is_dark)
        self.world_model.note(before, choice, after)
        is_dangerous = after.survival < before.survival and not before.is_dark
        if is_dangerous and (yield from self.commands.find_weapons(before)):
            self.archive.offer(before, is_new=True)
        is_risky = self._is_risky(before, after)
        if after.is_farmed or len(after.path) > self._config.max_path:
            return False, is_risky
        if is_first_visit or round(after.expected) > round(self.expected):
            self.found_at = self.progress_at = self.walker.steps
        if (after.expected, -len(after.path)) > (self.expected, -len(self.path)):
            self._adopt(after)
        if after.outcome.ending or after.is_dark:
            return False, is_risky
        self.commands.words.listen(after.outcome.text)
        if is_risky:
            return False, True
        is_new = yield from self._probe_if_novel(before, after)
        if len(after.path) < self._config.max_path:
            self.archive.offer(after, is_new)
        return is_new, False

    def _is_risky(self, before: Node, after: Node) -> bool:
        """Whether a step enters the dark, or risks death for nothing, or more than another does."""
        if after.is_dark:
            return True
        survival = after.survival / before.survival
        if after.snapshot.scene == before.snapshot.scene or after.outcome.ending:
            return survival < 1 and after.score <= before.score
        if survival == 1:
            return False
        change = before.snapshot.scene, after.snapshot.scene
        self._safest[change] = max(self._safest.get(change, 0), survival)
        return survival < self._safest[change] - _MUCH_SAFER

    def _adopt(self, node: Node) -> None:
        self.path, self.score, self.expected = node.path, node.score, node.expected
        self.is_won = node.expected >= self.walker.game.info.max_score > 0

    def _probe_if_novel(self, before: Node, node: Node) -> Plan[bool]:
        """Looks for commands in a novel state, and says whether it is one."""
        finder = self.commands
        is_new = finder.is_new(before, node) | finder.is_rearranged(node, self.depth)
        can_spare = self._spare_probes() > _OPENING_PROBES / 2
        if is_new or (can_spare and finder.is_unusual(node)):
            is_new |= yield from finder.find_quickly(node)
        return is_new
