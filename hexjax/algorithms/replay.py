"""Experience replay (Lin, 1992) in arrays, for one environment.

Each environment has its own, so what is drawn depends on no number of devices.
"""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from hexjax.algorithms.base import Batch


class Ring(struct.PyTreeNode):
    steps: Batch  # [C, ...]
    count: Array  # [] of all that were ever added

    @property
    def capacity(self) -> int:
        return self.steps.rewards.shape[-1]

    def add(self, steps: Batch, is_added: Array) -> Self:
        """Overwrites the oldest with those of `steps` [T, ...] that `is_added` [T]."""
        places = (self.count + jnp.cumsum(is_added) - 1) % self.capacity
        places = jnp.where(is_added, places, self.capacity)

        def written(old: Array, new: Array) -> Array:
            return old.at[places].set(new.astype(old.dtype), mode="drop")

        steps = jax.tree.map(written, self.steps, steps)
        return self.replace(steps=steps, count=self.count + is_added.sum())

    def draw(self, key: Array, shape: tuple[int, ...]) -> Batch:
        places = jax.random.randint(key, shape, 0, jnp.minimum(self.count, self.capacity))
        return jax.tree.map(lambda array: array[places], self.steps)


class ReplayState(struct.PyTreeNode):
    every: Ring
    rewarded: Ring  # which outlast the others


@dataclasses.dataclass(frozen=True)
class Replay:
    capacity: int
    """In steps, and at least a window."""
    batch_size: int
    updates: int
    """For each window."""
    rewarded_share: float = 0.0
    """Of each batch, drawn from the steps that earned a reward."""
    id_type: type = jnp.int32
    """For tokens, nodes and actions. `int16` halves the memory."""

    def init(self, step: Batch) -> ReplayState:
        """`step` gives the shapes of one step."""

        def ring(capacity: int) -> Ring:
            def empty(like: Array) -> Array:
                is_ids = like.ndim > 0 and like.dtype == jnp.int32
                return jnp.zeros((capacity, *like.shape), self.id_type if is_ids else like.dtype)

            return Ring(jax.tree.map(empty, step), jnp.zeros((), jnp.int32))

        return ReplayState(ring(self.capacity), ring(self.capacity if self.rewarded_share else 1))

    def add(self, state: ReplayState, steps: Batch) -> ReplayState:
        """`steps` lead with [T]."""
        is_rewarded = (steps.rewards > 0) & (self.rewarded_share > 0)
        every = state.every.add(steps, jnp.ones_like(is_rewarded))
        return ReplayState(every, state.rewarded.add(steps, is_rewarded))

    def draw(self, state: ReplayState, key: Array) -> Batch:
        """Steps [updates, batch_size, ...]."""
        shape, (usual_key, rewarded_key) = (self.updates, self.batch_size), jax.random.split(key)
        is_favoured = jnp.arange(self.batch_size) < self.rewarded_share * self.batch_size
        is_favoured &= state.rewarded.count > 0

        def mixed(usual: Array, rewarded: Array) -> Array:
            where = jnp.expand_dims(is_favoured, range(1, usual.ndim - 1))
            chosen = jnp.where(where, rewarded, usual)
            return chosen.astype(jnp.int32) if chosen.dtype == self.id_type else chosen

        drawn = state.every.draw(usual_key, shape), state.rewarded.draw(rewarded_key, shape)
        return jax.tree.map(mixed, *drawn)
