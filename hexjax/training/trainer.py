"""The loop between the emulators and the device: collect a window, then update.

It is `algorithms.collect` with the episodes kept on the host, which spares saving them as arrays.
"""

import collections
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from hexjax.algorithms import Algorithm, Batch, LearnerState
from hexjax.algorithms.acting import one_step
from hexjax.algorithms.base import initial_learner
from hexjax.config.training import TrainConfig
from hexjax.envs.environments import Episode, HostEnv, Transition
from hexjax.envs.observations import Encoder
from hexjax.envs.timesteps import Timestep, stacked, timestep_of
from hexjax.games.game import MAX_SEED
from hexjax.training.compiled import Compiled
from hexjax.training.replay_buffer import ReplayBuffer
from runjax import hosts
from runjax.sharding import SPLIT, WHOLE, Layout

_SCORED_EPISODES = 100
_LEARNER_REPEATS = 10


class Trainer:
    """With several processes, each plays its share of the environments and calls every method."""

    def __init__(
        self, env: HostEnv, algorithm: Algorithm, encoder: Encoder, config: TrainConfig
    ) -> None:
        self._env, self._config, self.encoder = env, config, encoder
        self.stopwatch, self.algorithm = env.stopwatch, algorithm
        self._layout = layout = Layout(config.environments, "environments")
        self._own = range(config.environments)[layout.own]
        self.compiled = Compiled(algorithm, layout, config.precision)
        self.learner = layout.put(initial_learner(algorithm, encoder.blank(), config.seed), WHOLE)
        self._carry = layout.put(algorithm.agent.initial_carry(len(self._own)), SPLIT)
        self._replay = None
        if config.algorithm == "q":
            capacity = -(-config.q.memory // config.environments)
            self._replay = ReplayBuffer(self._own, capacity, encoder.blank())
        self.updates = self.episodes = 0
        self._scores: collections.deque[int] = collections.deque(maxlen=_SCORED_EPISODES)
        self._episodes = env.reset([self._emulator_seed(0, number) for number in self._own])
        self._timesteps = self._encode(map(Transition, self._episodes))

    @property
    def env_steps(self) -> int:
        return self.updates * self._config.window * self._config.environments

    @property
    def is_finished(self) -> bool:
        return self.env_steps >= self._config.steps

    def step(self) -> dict[str, Any]:
        """Plays a window in every environment, learns from it, and returns a line of metrics."""
        batch, played = self.collect()
        with self.stopwatch("learning"):
            losses = self._learn(batch)
        self.updates += 1
        own = [
            [(t.reward, t.reached.idle == 0, t.is_last, t.reached.observation.score) for t in step]
            for step in played
        ]
        rewards, changes, is_last, scores = (
            np.concatenate(hosts.gather(own), axis=1).reshape(-1, 4).T
        )
        self._scores += scores[is_last > 0].astype(int).tolist()
        self.episodes += int(is_last.sum())
        return {
            "env_steps": self.env_steps,
            "episodes": self.episodes,
            "mean_score": float(np.mean(self._scores)) if self._scores else None,
            "valid_share": float(changes.mean()),
            "reward": float(rewards.mean()),
        } | losses

    def collect(self) -> tuple[Batch, list[list[Transition]]]:
        """A window as arrays, and as it was played. The batch has each key as its two words."""
        config, carry, rows, played = self._config, self._carry, [], []
        steps = range(self.updates * config.window, (self.updates + 1) * config.window)
        for step in steps:
            keys, seen = self._keys(step), stacked(self._timesteps)
            self._carry, actions, _ = self._act(seen.observation, keys)
            observations = [episode.observation for episode in self._episodes]
            commands = list(map(self.encoder.command, actions.tolist(), observations))
            played.append(transitions := self._env.step(self._episodes, commands))
            self._episodes = [transition.reached for transition in transitions]
            self._timesteps = self._encode(transitions)
            reached = stacked(self._timesteps)
            next_values = np.zeros_like(reached.reward)
            if not self._replay and (step == steps[-1] or reached.truncated.any()):
                next_values = self._act(reached.observation, keys)[2]
            row = one_step(seen, actions, reached, next_values, keys[1])
            rows.append(row if self._replay else row.replace(next_inputs=None))
            self._restart(step + 1, [at for at, each in enumerate(transitions) if each.is_last])
        return stacked(rows).replace(carry=carry), played

    def recent_scores(self) -> list[int]:
        """Of the last episodes; before any has ended, of those under way."""
        under_way = [episode.observation.score for episode in self._episodes]
        return [*self._scores] or [score for part in hosts.gather(under_way) for score in part]

    def search_summary(self) -> None:
        return None

    def learner_work(self) -> Callable[[], int]:
        """Plays one more window. The result acts and learns on it again, and returns its steps."""
        batch, seen = self.collect()[0], stacked(self._timesteps).observation

        def learn() -> int:
            for _ in range(_LEARNER_REPEATS):
                for step in range(self._config.window + 1):
                    self._act(seen, self._keys(step))
                self._learn(batch)
            return _LEARNER_REPEATS * self._config.window * self._config.environments

        return learn

    def arrays(self) -> dict[str, Any]:
        carry = jax.tree.map(hosts.concatenate, jax.device_get(self._carry))
        return {"params": self.learner.params, "optimiser": self.learner.optimiser, "carry": carry}

    def save(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
        """The device's arrays, and the host's state as JSON and arrays."""
        records, memories, stacks = zip(
            *(episode.save() for episode in self._episodes), strict=True
        )
        host = {
            "updates": self.updates,
            "episodes": self.episodes,
            "scores": list(self._scores),
            "environments": [record for part in hosts.gather(records) for record in part],
            "learning": hosts.gather(self._env.game.save_learning()),
            "tallies": self.tallies(),
        }
        data = {"memories": memories, "stacks": stacks}
        data |= {"replay": tuple(self._replay.save())} if self._replay else {}
        return self.arrays(), host, {name: _as_rows(each) for name, each in data.items()}

    def restore(
        self, arrays: dict[str, Any], host: dict[str, Any], host_arrays: dict[str, np.ndarray]
    ) -> None:
        layout, own = self._layout, self._layout.own
        self.updates, self.episodes = host["updates"], host["episodes"]
        counted: Any = np.int32(self.updates)
        self.learner = layout.put(
            LearnerState(arrays["params"], arrays["optimiser"], counted), WHOLE
        )
        self._carry = layout.put(jax.tree.map(lambda array: array[own], arrays["carry"]), SPLIT)
        self._scores = collections.deque(host["scores"], _SCORED_EPISODES)
        data = {name: [row.tobytes() for row in rows[own]] for name, rows in host_arrays.items()}
        saved = zip(host["environments"][own], data["memories"], data["stacks"], strict=True)
        self._episodes = [Episode.restore(*each) for each in saved]
        self._timesteps = self._encode(map(Transition, self._episodes))
        if self._replay:
            self._replay.restore(data["replay"])
        self._env.game.restore_learning(host["learning"][hosts.place()[0] % len(host["learning"])])
        for name, counter in self._counters().items():
            counter.clear()
            counter.update(host["tallies"][name] if hosts.is_leader() else {})

    def tallies(self) -> dict[str, dict[str, int]]:
        """The game's `counts` and the encoder's `overflows`, summed over processes."""
        totals = {name: collections.Counter[str]() for name in self._counters()}
        for part in hosts.gather(self._counters()):
            for name, counter in part.items():
                totals[name].update(counter)
        return {name: dict(counter) for name, counter in totals.items()}

    def _counters(self) -> dict[str, collections.Counter[str]]:
        return {"counts": self._env.game.counts, "overflows": self.encoder.overflows}

    def _keys(self, step: int) -> np.ndarray:
        """[2, B, 2] for the action and for dropout. They depend on no number of devices."""
        seed, first = 2 * self._config.seed, step * self._config.environments
        words = [[(seed + use, first + number) for number in self._own] for use in range(2)]
        return np.array(words).astype(np.uint32)

    def _emulator_seed(self, step: int, environment: int) -> int:
        if self._config.emulator_seed is not None:
            return self._config.emulator_seed
        counters = self._config.seed, step, environment, 1  # unlike any that `evaluate` uses
        return int(np.random.default_rng(counters).integers(MAX_SEED))

    def _encode(self, transitions: Any) -> list[Timestep]:
        with self.stopwatch("graph"):
            return [timestep_of(self.encoder, transition) for transition in transitions]

    def _act(self, observations: Any, keys: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        with self.stopwatch("acting"):
            params = self.learner.params
            carry, actions, values = self.compiled.act(params, self._carry, observations, *keys)
            return carry, np.asarray(actions), np.asarray(values)

    def _restart(self, step: int, ended: list[int]) -> None:
        seeds = [self._emulator_seed(step, self._own[at]) for at in ended]
        openings = self._env.reset(seeds, [self._episodes[at] for at in ended])
        for at, opening in zip(ended, openings, strict=True):
            self._episodes[at] = opening
            self._timesteps[at] = self._encode([Transition(opening)])[0]

    def _learn(self, batch: Batch) -> dict[str, float]:
        config, q, batches = self._config, self._config.q, iter([batch])
        if replay := self._replay:
            replay.add(batch)
            each = -(-q.batch_size // config.environments)
            count = max(1, config.window * config.environments // q.steps_per_update)
            batches = (
                replay.draw(each, q.rewarded_share, config.seed, self.updates, n)
                for n in range(count)
            )
        self.learner, losses = self.compiled.update(self.learner, batches)
        return losses


def _as_rows(data: tuple[bytes, ...]) -> np.ndarray:
    """[environments, bytes] of all processes, padded with zeros."""
    width = max(hosts.gather(max(map(len, data))))
    return hosts.concatenate(
        np.stack([np.frombuffer(each.ljust(width, b"\0"), np.uint8) for each in data])
    )
