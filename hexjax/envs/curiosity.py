"""The paper's intrinsic reward, for games that are new in every episode."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hexjax.envs.env import Env, Timestep
from hexjax.envs.env_game import env_name
from hexjax.knowledge import Turn

_POINTS_PER_ROLE = 0.05
_TABLE_SIZE = 2039  # a prime; two roles seldom share an entry, and then only one is paid


class CuriousState(struct.PyTreeNode):
    inner: Any
    seen: Array  # [_TABLE_SIZE] the roles of this episode, by their hashes


class Curious:
    """An `Env` that also pays whenever a thing is first seen in a role, such as being carried.

    A role is one end of a relation. To pay for each triple, as in a story, would have an agent
    put each thing on each shelf, in every episode.
    """

    def __init__(self, env: Env) -> None:
        self.env, self.spec = env, env.spec
        self.name, self.vocabulary = env_name(env), getattr(env, "vocabulary", None)

    def reset(self, key: Array) -> tuple[CuriousState, Timestep]:
        inner, timestep = self.env.reset(key)
        return CuriousState(inner, _roles(timestep)), timestep

    def step(self, state: CuriousState, action: Array) -> tuple[CuriousState, Timestep]:
        inner, timestep = self.env.step(state.inner, action)
        seen = state.seen | _roles(timestep)
        reward = timestep.reward + _POINTS_PER_ROLE * (seen & ~state.seen).sum()
        return CuriousState(inner, seen), timestep.replace(reward=reward)

    def restart(
        self, state: CuriousState, timestep: Timestep, key: Array
    ) -> tuple[CuriousState, Timestep]:
        is_over = timestep.terminated | timestep.truncated
        inner, timestep = self.env.restart(state.inner, timestep, key)
        return CuriousState(inner, jnp.where(is_over, _roles(timestep), state.seen)), timestep

    def encode(self, command: str) -> np.ndarray:
        return self.env.encode(command)

    def decode(self, action: Any) -> str:
        return self.env.decode(action)

    def turn(self, state: CuriousState) -> Turn:
        return self.env.turn(state.inner)


def _roles(timestep: Timestep) -> Array:
    """[_TABLE_SIZE] True at the hash of each end of each triple."""
    graph = timestep.observation.graph
    names = jnp.asarray(graph.nodes.pieces) @ (
        131 ** np.arange(1, graph.nodes.pieces.shape[1] + 1) % _TABLE_SIZE
    )
    ends = names[jnp.stack([graph.senders, graph.receivers])] * 47 + np.arange(2)[:, None]
    hashes = jnp.where(
        graph.edges > 0, (ends % _TABLE_SIZE + 2 * graph.edges) % _TABLE_SIZE, _TABLE_SIZE
    )
    return jnp.zeros(_TABLE_SIZE, bool).at[hashes].set(True, mode="drop")
