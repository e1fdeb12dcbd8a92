"""Calling the host from compiled code, with all the rows of any enclosing `vmap`s as one batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hexjax.envs.rows import on_one_row

# JAX copies a larger argument on the thread pool that is waiting for the callback, which hangs
# when no thread is spare (https://github.com/jax-ml/jax/issues/24255).
_PIECE_BYTES = 2**16


def call_host(function: Callable[..., Any], like: Any, *arguments: Any, only_if: Any = None) -> Any:
    """`function` takes and returns NumPy pytrees [B, ...]. `like` is one row of its result.

    Args:
        only_if: [] if it holds in no row, the result is the first arguments, without a callback.
    """

    def if_any(holds: jax.Array | None, *rows: Any) -> Any:
        if holds is None:
            return on_rows(*rows)
        return jax.lax.cond(holds.any(), lambda: on_rows(*rows), lambda: rows[: len(like)])

    def on_rows(*rows: Any) -> Any:
        leaves, structure = jax.tree.flatten(rows)
        shapes, size = [leaf.shape for leaf in leaves], len(leaves[0])

        def joined(pieces: list[list[Any]]) -> Any:
            whole = map(np.reshape, map(np.concatenate, pieces), shapes)
            return function(*jax.tree.unflatten(structure, whole))

        results = jax.tree.map(lambda a: jax.ShapeDtypeStruct((size, *a.shape), a.dtype), like)
        return jax.pure_callback(joined, results, list(map(_pieces, leaves)))

    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arguments)):
        return on_one_row(if_any, only_if, *arguments)
    # A plain call, so that an error is raised as itself.
    results = function(*jax.tree.map(lambda array: np.asarray(array)[None], arguments))
    return jax.device_put(jax.tree.map(lambda array: array[0], results))


def _pieces(array: jax.Array) -> list[jax.Array]:
    length = _PIECE_BYTES // array.dtype.itemsize
    return jnp.split(array.ravel(), list(range(length, array.size, length)))
