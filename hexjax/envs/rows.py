"""Functions that are cheaper on a batch than on each of its rows."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def on_one_row(function: Callable[..., Any], *row: Any) -> Any:
    """Calls a `function` of pytrees [B, ...] on one row. Any `vmap`s around it only raise B."""
    of_rows = jax.custom_batching.custom_vmap(function)

    @of_rows.def_vmap
    def merged(size: int, is_mapped: list[Any], *rows: Any) -> tuple[Any, Any]:
        def flat(is_mapped: bool, array: jax.Array) -> jax.Array:
            return jax.lax.collapse(array if is_mapped else jax.lax.broadcast(array, [size]), 0, 2)

        results = of_rows(*jax.tree.map(flat, tuple(is_mapped), rows))
        results = jax.tree.map(lambda a: a.reshape(size, len(a) // size, *a.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    results = of_rows(*jax.tree.map(lambda array: jnp.asarray(array)[None], row))
    return jax.tree.map(lambda array: array[0], results)
