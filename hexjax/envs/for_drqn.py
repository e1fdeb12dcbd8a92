"""Any `Env` as a `memjax.Environment`, for `memjax.train_agent` and `memjax.DRQN`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.envs.env import Env, Timestep

State = tuple[Any, Array]
"""The game's own state, and the [M, 3] actions on offer."""


@dataclasses.dataclass(frozen=True)
class ForDRQN:
    """An action is a row of `valid_actions`, and an observation the bag of tokens of the texts.

    A row of padding stands for one of the real rows, so every action plays a command.
    """

    env: Env
    max_steps: int = 50
    commands: tuple[str, ...] = ()
    """The rows, for a game in which those of `valid_actions` change their meaning."""

    @functools.cached_property
    def num_actions(self) -> int:
        return len(jax.eval_shape(self.reset, jax.random.key(0))[0][1])

    def reset(self, key: Array) -> tuple[State, Array]:
        return self._seen(*self.env.reset(key))

    def step(self, key: Array, state: State, action: Array) -> tuple[State, Array, Array, Array]:
        game, rows = state
        is_real = rows[:, 0] >= 0
        stand_in = jnp.argsort(~is_real)[action % jnp.maximum(is_real.sum(), 1)]
        game, timestep = self.env.step(game, rows[jnp.where(is_real[action], action, stand_in)])
        return *self._seen(game, timestep), timestep.reward, timestep.terminated

    def _seen(self, game: Any, timestep: Timestep) -> tuple[State, Array]:
        tokens = timestep.observation.tokens
        bag = jnp.zeros(self.env.spec.num_pieces, bool).at[tokens].set(tokens > 0)
        fixed = np.array(list(map(self.env.encode, self.commands))) if self.commands else None
        return (game, timestep.valid_actions if fixed is None else jnp.asarray(fixed)), bag
