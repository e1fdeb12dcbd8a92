"""A DRQN run: all seeds trained together in compiled chunks, with checkpoints between them."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from memjax.dnc.core import Params
from memjax.rl.config import RunConfig
from memjax.rl.drqn import DRQN, DRQNState
from memjax.rl.episodes import Rollout
from memjax.training.seeds import Metrics, Seeds, train_in_chunks
from runjax.runs import Run

CHUNK_EPISODES = 50
CURVE_EPISODES = 100
_TRAINING, _CURVE, _TEST = range(3)  # a seed's three random streams


class Learners:
    """The compiled functions of a run. Every array has this process's seeds as its leading axis."""

    def __init__(self, drqn: DRQN, seeds: Seeds) -> None:
        self.drqn, self.seeds = drqn, seeds
        self.advance = jax.jit(jax.vmap(self._advance, (0, None)))
        self._play = jax.jit(jax.vmap(self._play_batch, (0, 0, None, None)))

    def init(self) -> DRQNState:
        init = jax.jit(jax.vmap(lambda seed: self.drqn.init(_key(seed, _TRAINING))))
        return self.seeds.split(init(self.seeds.own))

    def train(self, run: Run, config: RunConfig, progress: bool) -> DRQNState:
        """From the run's last checkpoint up to the budget."""

        def chunk(state: DRQNState, done: int, _: object) -> tuple[DRQNState, int, Metrics]:
            episodes = min(CHUNK_EPISODES - done % CHUNK_EPISODES, config.episodes - done)
            state, metrics = self.advance(state, episodes)
            scores, _ = self.test(state.params, CURVE_EPISODES, _CURVE)
            return state, done + episodes, metrics | scores

        return train_in_chunks(run, self.seeds, self.init(), chunk, "episodes", "reward", progress)

    def test(self, params: Params, count: int, stream: int = _TEST) -> tuple[Metrics, Rollout]:
        """The mean scores of greedy episodes that are not trained on, and the first 100 of them."""
        play = functools.partial(self._play, params, self.seeds.split(self.seeds.own), stream)
        scores, rollouts = play(0)
        more = (play(first)[0] for first in range(CURVE_EPISODES, count, CURVE_EPISODES))
        joined = jax.tree.map(lambda *parts: np.hstack(parts, dtype=float), scores, *more)
        return {name: each[:, :count].mean(axis=1) for name, each in joined.items()}, rollouts

    def _advance(self, state: DRQNState, episodes: Array) -> tuple[DRQNState, dict[str, Array]]:
        def step(_: Array, carry: tuple) -> tuple:
            state, (rollout, loss) = self.drqn.step(carry[0])
            return state, carry[1] + jnp.stack([loss, rollout.episode.rewards.sum()])

        state, totals = jax.lax.fori_loop(0, episodes, step, (state, jnp.zeros(2)))
        loss, reward = totals / episodes
        norm = optax.tree.norm(state.params)
        return state, {"loss": loss, "training_reward": reward, "parameter_norm": norm}

    def _play_batch(self, params: Params, seed: Array, stream: Array, first: Array) -> tuple:
        own_scores: Callable = getattr(self.drqn.env, "episode_scores", lambda _: {})

        def play(index: Array) -> tuple[dict[str, Array], Rollout]:
            rollout = self.drqn.play(params, jax.random.fold_in(_key(seed, stream), index))
            return {"reward": rollout.episode.rewards.sum()} | own_scores(rollout), rollout

        return jax.vmap(play)(first + jnp.arange(CURVE_EPISODES))


def _key(seed: Array, stream: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed), stream)
