"""Opening the next episode where one is over."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def restart_if_over(reset: Callable[[Array], Any], state: Any, timestep: Any, key: Array) -> Any:
    """`reset(key)` if the episode has ended or met a limit, and otherwise `(state, timestep)`.

    Under `vmap`, however deeply nested, it pays for `reset` only where an episode is over.
    """
    is_over = timestep.terminated | timestep.truncated
    rows = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], (is_over, key, (state, timestep)))
    return jax.tree.map(lambda leaf: leaf[0], _restarter(jax.jit(reset))(*rows))


def _restarter(reset: Callable[[Array], Any]) -> Callable[[Array, Array, Any], Any]:
    """A function of B episodes, for which a `vmap` only makes B larger."""

    @jax.custom_batching.custom_vmap
    def restart(is_over: Array, keys: Array, episodes: Any) -> Any:
        return _restart_rows(reset, is_over, keys, episodes)

    @restart.def_vmap
    def flattened(size: int, is_batched: Any, *arguments: Any) -> tuple[Any, Any]:
        def merge(has_axis: bool, leaf: Array) -> Array:
            return lax.collapse(leaf if has_axis else lax.broadcast(leaf, (size,)), 0, 2)

        rows = restart(*jax.tree.map(merge, tuple(is_batched), arguments))
        shape = size, len(rows[1].terminated) // size
        split = jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), rows)
        return split, jax.tree.map(lambda _: True, split)

    return restart


def _restart_rows(reset: Callable[[Array], Any], is_over: Array, keys: Array, episodes: Any) -> Any:
    """Resets a few of the ended episodes at a time, until none is left."""
    count = len(is_over)
    # A CPU pays for each row, and an accelerator for each round.
    width = 1 if jax.default_backend() == "cpu" else -(-count // 8)
    order = jnp.flatnonzero(is_over, size=count + width, fill_value=count)
    ended = is_over.sum()

    def reset_some(carry: tuple[Array, Any]) -> tuple[Array, Any]:
        done, episodes = carry
        if width == 1:
            rows = order[done]
            fresh = reset(keys[rows])
        else:
            rows = lax.dynamic_slice_in_dim(order, done, width)
            fresh = jax.vmap(reset)(keys[jnp.minimum(rows, count - 1)])
        return done + width, jax.tree.map(functools.partial(_put, rows), episodes, fresh)

    return lax.while_loop(lambda carry: carry[0] < ended, reset_some, (ended * 0, episodes))[1]


def _put(rows: Array, leaf: Array, fresh: Array) -> Array:
    if rows.ndim:
        return leaf.at[rows].set(fresh, mode="drop")
    return lax.dynamic_update_index_in_dim(leaf, fresh, rows, 0)
