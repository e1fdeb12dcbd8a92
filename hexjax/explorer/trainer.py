"""The explorer's training: search, polish, rehearse and imitate in turns, and play."""

import collections
import dataclasses
import random
from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
import optax
from jax import Array

from hexjax.algorithms import Algorithm, LearnerState, act
from hexjax.algorithms.base import initial_learner
from hexjax.algorithms.imitation import chances
from hexjax.config.training import TrainConfig
from hexjax.envs.batches import Arrays
from hexjax.envs.packing import stacked
from hexjax.explorer.demonstrations import DemonstrationSet
from hexjax.explorer.playing import CandidateEnv
from hexjax.explorer.rehearsal import Player, Rehearsals, slipping
from hexjax.explorer.search import Search
from hexjax.explorer.teacher import Teacher
from hexjax.explorer.walking import Node, Walker
from hexjax.games.game import MAX_SEED
from hexjax.models import Inputs
from hexjax.training.parts import Method
from hexjax.training.trainer import Line
from runjax import UserError, hosts
from runjax.checkpoints import Checkpoint
from runjax.compiling import compiled
from runjax.precision import at_precision

_POLISHING_SHARE, _REHEARSING_SHARE = 0.1, 0.06  # of the steps
_LEAST_PAID_STEPS = 20_000  # the first rooms take many probes, however few the steps
_TRIALS = 4  # episodes that the policy plays at the end
_SPARE_COMMANDS = 20  # for each of them, beyond the path's
_MOST_EXAMPLES = 5000
_TAUGHT = 8  # rehearsals that the teacher plays, before the policy does
_FLAWLESS_STEPS = 200  # rehearsals end after so many in a row, in so many episodes:
_FLAWLESS_EPISODES = {False: 3, True: 16}  # by whether luck bears on the path
_UPDATES_AT_ONCE = 50
_REHEARSING_RATE, _LAST_RATE = 0.2, 0.04  # shares of the learning rate
_LAST_UPDATES = 100  # after the rehearsals; four times as many, until it is sure of the path
_SURE = 0.99  # the chance of playing the whole path


@dataclasses.dataclass
class Progress:
    phase: Literal["search", "rehearse", "imitate", "done"] = "search"
    budget: int = 0
    """The steps for which the search was last ended."""
    path: list[str] = dataclasses.field(default_factory=list)
    """The one that the policy learns."""
    rehearsals: int = 0
    updates: int = 0
    due: int = 0
    """The updates to have made before the next rehearsal, if more than the planned ones."""
    flawless: list[int] = dataclasses.field(default_factory=list)
    """The lengths of the policy's rehearsals since its last mistake."""
    path_chance: float | None = None
    scores: list[int] = dataclasses.field(default_factory=list)


class ExplorerTrainer:
    """Each `step` is a small piece of the present phase."""

    def __init__(self, env: CandidateEnv, algorithm: Algorithm, config: TrainConfig) -> None:
        self._env, self._config, self._progress = env, config, Progress()
        self.algorithm, self._agent = algorithm, algorithm.agent
        assert config.emulator_seed is not None  # a search restores states of one game
        self._walker, self._run = Walker(env.game, config.emulator_seed), env.game.run_one
        self._search = Search(self._walker, config.explorer, config.seed)
        self._demonstrations = DemonstrationSet(
            env, has_memory=optax.tree.size(self._agent.initial_carry(1)) > 0
        )
        self._rehearsals = Rehearsals(self._walker, env)
        self._trajectory: list[Node] = []
        self._learner = initial_learner(algorithm, env.blank(), config.seed)
        self._update = compiled(at_precision(self._pure_update, config.precision), donate_argnums=0)
        self._chances = compiled(at_precision(self._pure_chances, config.precision))
        self._act = compiled(at_precision(self._pure_act, config.precision))

    @property
    def env_steps(self) -> int:
        return self._walker.steps

    @property
    def is_finished(self) -> bool:
        return self._progress.phase == "done"

    def step(self) -> list[Line]:
        progress, search = self._progress, self._search
        phase = progress.phase
        work = {"search": self._explore, "rehearse": self._rehearse, "imitate": self._imitate}
        with self._env.stopwatch(phase):
            losses = work[phase]() or {}
        line = {
            "env_steps": self.env_steps,
            "phase": phase,
            "episodes": len(progress.scores),
            "mean_score": float(np.mean(progress.scores)) if progress.scores else None,
            "valid_share": self._walker.valid_steps / max(self.env_steps, 1),
            "search_score": search.score,
            "rooms": len(search.world_model.visits),
        }
        return [line | losses]

    def status(self, line: Line) -> str:
        return f"score {line['search_score']} in search, {line['phase']}"

    def summary(self) -> dict[str, Any]:
        search, progress = self._search, self._progress
        return {
            "episodes": len(progress.scores),
            "scores": progress.scores or [self._walker.opening.score],
            "overflows": dict(self._env.overflows),
            "search": {
                "best_score": search.score,
                "expected_score": search.mean,
                "path_length": len(progress.path or search.path),
                "rooms": len(search.world_model.visits),
                "repeatable": search.world_model.repeatable,
                "updates": progress.updates,
                "path_chance": progress.path_chance,
                "finished_budget": progress.budget if self.is_finished else 0,
            },
        }

    def learner_work(self) -> Callable[[], int]:
        def learn() -> int:
            steps = self._demonstrations.pool(np.random.default_rng(0))
            self._learn(np.random.default_rng(0), steps, np.ones(len(steps)), 1)
            return _UPDATES_AT_ONCE * self._config.explorer.batch_size

        return learn

    def arrays(self) -> dict[str, Any]:
        return {"params": self._learner.params, "optimiser": self._learner.optimiser}

    def save(self) -> tuple[dict[str, Any], Arrays]:
        search, archive = self._search.save()
        host = {
            "progress": dataclasses.asdict(self._progress),
            "has_policy": self._progress.updates > 0,
            "search": search,
            "overflows": dict(self._env.overflows),
        }
        examples = {} if self.is_finished else self._demonstrations.save()
        return host, examples | {"archive": archive}

    def restore(self, saved: Checkpoint) -> None:
        host, host_arrays = saved.host, saved.host_arrays
        self._learner = self._learner.replace(**saved.arrays)
        self._progress = Progress(**host["progress"])
        self._search.restore(host["search"], host_arrays["archive"])
        if self._progress.phase in ("rehearse", "imitate"):
            self._trajectory = self._run(
                self._walker.retrace(self._walker.opening, self._progress.path)
            )
            self._search.restore(host["search"], host_arrays["archive"])  # as if it had not been
        self._demonstrations.restore(host_arrays)
        self._env.overflows = collections.Counter(host["overflows"])
        if self._config.steps > self._progress.budget > 0:
            self._progress.budget = self._config.steps
            if self._may_search:
                self._progress.phase = "search"

    @property
    def _trial_length(self) -> int:
        return len(self._search.path) + _SPARE_COMMANDS

    @property
    def _spare_steps(self) -> int:
        """For the search, after what the later phases need."""
        share = 1 - _POLISHING_SHARE - _REHEARSING_SHARE
        return int(share * self._config.steps) - (_TRIALS + 3) * self._trial_length - self.env_steps

    @property
    def _may_search(self) -> bool:
        config, search = self._config, self._search
        allowed = max(config.steps, _LEAST_PAID_STEPS) * config.explorer.instructions_per_step
        return self._spare_steps > 0 and search.instructions < allowed and not search.is_won

    @property
    def _planned_updates(self) -> int:
        return self._config.explorer.updates * (len(self._progress.path) + 50)

    @property
    def _due(self) -> int:
        return max(self._progress.due, self._planned_updates)

    @property
    def _rehearsal_steps(self) -> int:
        """The most that one more rehearsal may take. 0 if there is to be none."""
        progress, config = self._progress, self._config
        is_learnt = len(progress.flawless) >= _FLAWLESS_EPISODES[self._env.candidates.has_chance]
        if is_learnt and sum(progress.flawless) >= _FLAWLESS_STEPS:
            return 0
        left = config.steps - _TRIALS * self._trial_length - self.env_steps
        learnt = sum(map(len, self._demonstrations.episodes))
        is_wanted = progress.rehearsals <= config.explorer.rehearsals and learnt < _MOST_EXAMPLES
        has_room = is_wanted and left > self._trial_length
        return min(left, 3 * self._trial_length // 2) if has_room else 0

    def _explore(self) -> None:
        config, search = self._config, self._search
        is_stale = self.env_steps - search.found_at > config.explorer.give_up * config.steps
        if self._may_search and not is_stale:
            # Half at a time, since a longer path leaves fewer steps to spare.
            return search.round(self.env_steps + self._spare_steps // 2 + 1)
        steps = int(_POLISHING_SHARE * config.steps) + min(self._spare_steps, 0)
        self._trajectory = search.finish(max(steps, 0))
        self._env.candidates.fill(self._walker, search.world_model, self._trajectory)
        self._progress = Progress("rehearse", config.steps, list(search.path))
        self._demonstrations.episodes = []

    def _rehearse(self) -> None:
        """The teacher plays the first few, every other one with slips. Then the policy plays."""
        config, walker, progress = self._config, self._walker, self._progress
        number = progress.rehearsals
        rng = random.Random(f"{config.seed} rehearsal {number}")
        opening = walker.begin(rng.randrange(MAX_SEED)) if number else walker.opening
        teacher = Teacher(walker, self._search.world_model, self._trajectory)
        slips = slipping(config.explorer.slip_rate * (number % 2), rng)
        is_own = number > 0 and progress.updates > 0  # the first is always the path itself
        player = self._policy(rng) if is_own else slips
        steps = self._rehearsal_steps if number else 2 * self._trial_length
        examples = self._run(self._rehearsals.run(teacher, player, opening, steps))
        self._demonstrations.add(examples)
        progress.rehearsals += 1
        if is_own and all(example.chosen == example.advice for example in examples):
            progress.flawless.append(len(examples))
        elif is_own:
            progress.flawless = []
            if number % 2:  # learning costs more than rehearsing
                progress.due = progress.updates + _UPDATES_AT_ONCE
        is_due = progress.rehearsals >= _TAUGHT and progress.updates < self._due
        if is_due or not self._rehearsal_steps:
            progress.phase = "imitate"

    def _imitate(self) -> dict[str, float] | None:
        progress, demonstrations = self._progress, self._demonstrations
        if progress.updates >= self._due and self._rehearsal_steps:
            progress.phase = "rehearse"
            return None
        rng = np.random.default_rng([self._config.seed, progress.updates])
        right = np.zeros(len(steps := demonstrations.pool(rng)))
        for places, batch in demonstrations.covering(steps, self._config.explorer.batch_size):
            right[places] = self._chances(self._learner.params, batch)
        is_on_path = steps[:, 0] == 0
        progress.path_chance = float(right[is_on_path].prod())
        beyond = progress.updates - self._due
        if beyond < _LAST_UPDATES * (1 if progress.path_chance >= _SURE else 4):
            # Its mistakes come up more, but less so where the teacher may contradict itself.
            odds = 1 - right + np.where(is_on_path, 0.05, 0.5)
            odds /= np.bincount(is_on_path, odds)[is_on_path.astype(int)]
            share = max(1 - progress.updates / self._planned_updates, _REHEARSING_RATE)
            return self._learn(rng, steps, odds, share if beyond < 0 else _LAST_RATE)
        progress.scores, progress.phase = self._play(), "done"
        return None

    def _learn(
        self, rng: np.random.Generator, steps: np.ndarray, odds: np.ndarray, share: float
    ) -> dict[str, float]:
        settings, progress = self._config.explorer, self._progress
        algorithm, losses = self.algorithm.replace(learning_rate=share * settings.learning_rate), []
        for _ in range(_UPDATES_AT_ONCE):
            batch = self._demonstrations.draw(rng, steps, odds, settings.batch_size)
            self._learner, loss = self._update(
                self._learner, algorithm, batch, rng.integers(MAX_SEED)
            )
            losses.append(jax.device_get(loss))
        means = {name: float(np.mean([loss[name] for loss in losses])) for name in losses[0]}
        progress.updates += len(losses)
        return means

    def _policy(self, rng: random.Random) -> Player:
        """For one episode."""
        carry = self._agent.initial_carry(1)

        def choose(inputs: Inputs, offered: list[str]) -> str:
            nonlocal carry
            seed = rng.randrange(MAX_SEED)
            carry, (ids,) = self._act(self._learner.params, carry, stacked([inputs]), seed)
            by_ids = {self._env.ids(command): command for command in offered[::-1]}
            return by_ids[tuple(ids.tolist())]

        return choose

    def _play(self) -> list[int]:
        """The policy's scores under fresh seeds, with no reward counted twice."""
        walker, env, scores = self._walker, self._env, []
        rng = random.Random(f"{self._config.seed} trials")
        for _ in range(_TRIALS):
            seed, choose = rng.randrange(MAX_SEED), self._policy(rng)
            node = walker.begin(seed)
            episode = self._run(self._rehearsals.opened(node))
            for _ in range(self._trial_length):
                if node.outcome.ending or env.has_stopped(episode):
                    break
                offered = self._run(env.candidates.offered(node.outcome, node.snapshot))
                node = self._run(walker.force(node, choose(env.inputs(episode, offered), offered)))
                episode = self._run(self._rehearsals.seen(episode, node))
            scores.append(node.points)
        return scores

    def _pure_act(self, params: Any, carry: Any, inputs: Inputs, seed: Array) -> tuple[Any, Array]:
        return act(self._agent, params, carry, inputs, jax.random.key(seed)[None])[:2]

    def _pure_update(
        self, learner: LearnerState, algorithm: Algorithm, batch: dict[str, Array], seed: Array
    ) -> tuple[LearnerState, dict[str, Array]]:
        return algorithm.update(learner, self._demonstrations.examples(batch, jax.random.key(seed)))

    def _pure_chances(self, params: Any, batch: dict[str, Array]) -> Array:
        return chances(self._agent, params, self._demonstrations.examples(batch, None))


def _require(config: TrainConfig, is_story: bool) -> TrainConfig:
    if not is_story:
        raise UserError("the explorer searches one story file; give another --agent for this game")
    if config.reward != "game":
        raise UserError("the explorer searches by the game's points alone; use --reward game")
    if hosts.place()[1] > 1:
        raise UserError("the explorer runs in one process; leave out --hosts")
    seed = 1 if config.emulator_seed is None else config.emulator_seed
    return dataclasses.replace(config, emulator_seed=seed)  # its search restores states of one game


METHOD = Method(ExplorerTrainer, CandidateEnv, _require)
