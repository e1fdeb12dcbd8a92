"""Calling the host from compiled code, with all the rows of any enclosing `vmap`s as one batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# JAX copies a larger argument on the thread pool that is waiting for the callback, which hangs
# when no thread is spare (https://github.com/jax-ml/jax/issues/24255).
_PIECE_BYTES = 2**16


def call_host(function: Callable[..., Any], like: Any, *arguments: Any) -> Any:
    """`function` takes and returns NumPy pytrees [B, ...]. `like` is one row of its result."""

    @jax.custom_batching.custom_vmap
    def on_rows(rows: Any) -> Any:
        leaves, structure = jax.tree.flatten(rows)
        shapes, size = [leaf.shape for leaf in leaves], len(leaves[0])

        def joined(pieces: list[list[Any]]) -> Any:
            whole = map(np.reshape, map(np.concatenate, pieces), shapes)
            return function(*jax.tree.unflatten(structure, whole))

        results = jax.tree.map(lambda a: jax.ShapeDtypeStruct((size, *a.shape), a.dtype), like)
        return jax.pure_callback(joined, results, list(map(_pieces, leaves)))

    @on_rows.def_vmap
    def merged(size: int, is_mapped: list[Any], rows: Any) -> tuple[Any, Any]:
        def flat(array: jax.Array, is_mapped: bool) -> jax.Array:
            return jax.lax.collapse(array if is_mapped else jax.lax.broadcast(array, [size]), 0, 2)

        results = on_rows(jax.tree.map(flat, rows, is_mapped[0]))
        results = jax.tree.map(lambda a: a.reshape(size, len(a) // size, *a.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    one_row = jax.tree.map(lambda array: jnp.asarray(array)[None], arguments)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(one_row)):
        return jax.tree.map(lambda array: array[0], on_rows(one_row))
    results = function(*jax.device_get(one_row))  # so that an error is raised as itself
    return jax.device_put(jax.tree.map(lambda array: array[0], results))


def _pieces(array: jax.Array) -> list[jax.Array]:
    length = _PIECE_BYTES // array.dtype.itemsize
    return jnp.split(array.ravel(), list(range(length, array.size, length)))
