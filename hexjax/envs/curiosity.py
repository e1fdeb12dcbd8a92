"""The paper's intrinsic reward, for games that are new in every episode."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hexjax.envs.env import Env, Timestep
from hexjax.envs.env_game import env_name
from hexjax.knowledge import Turn
from hexjax.models.graph_attention import real_nodes

_POINTS_PER_NODE = 0.1


class CuriousState(struct.PyTreeNode):
    inner: Any
    most: Array  # [] nodes that the episode's graph has held at once


class Curious:
    """An `Env` that also pays for each node by which an episode's graph outgrows its past."""

    def __init__(self, env: Env) -> None:
        self.env, self.spec = env, env.spec
        self.name, self.vocabulary = env_name(env), getattr(env, "vocabulary", None)

    def reset(self, key: Array) -> tuple[CuriousState, Timestep]:
        inner, timestep = self.env.reset(key)
        return CuriousState(inner, _size(timestep)), timestep

    def step(self, state: CuriousState, action: Array) -> tuple[CuriousState, Timestep]:
        inner, timestep = self.env.step(state.inner, action)
        most = jnp.maximum(state.most, _size(timestep))
        reward = timestep.reward + _POINTS_PER_NODE * (most - state.most)
        return CuriousState(inner, most), timestep.replace(reward=reward)

    def restart(
        self, state: CuriousState, timestep: Timestep, key: Array
    ) -> tuple[CuriousState, Timestep]:
        is_over = timestep.terminated | timestep.truncated
        inner, timestep = self.env.restart(state.inner, timestep, key)
        return CuriousState(inner, jnp.where(is_over, _size(timestep), state.most)), timestep

    def encode(self, command: str) -> np.ndarray:
        return self.env.encode(command)

    def decode(self, action: Any) -> str:
        return self.env.decode(action)

    def turn(self, state: CuriousState) -> Turn:
        return self.env.turn(state.inner)


def _size(timestep: Timestep) -> Array:
    return real_nodes(timestep.observation.graph).sum()
