"""Opening the next episode where one is over."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from hexjax.envs.rows import on_one_row


def restart_if_over(reset: Callable[[Array], Any], state: Any, timestep: Any, key: Array) -> Any:
    """`reset(key)` if the episode has ended or met a limit, and otherwise `(state, timestep)`.

    Under `vmap`, however deeply nested, it pays for `reset` only where an episode is over.
    """
    is_over = timestep.terminated | timestep.truncated
    compiled = jax.jit(reset)  # so that it is traced once
    return on_one_row(lambda *rows: _restart_rows(compiled, *rows), is_over, key, (state, timestep))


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
