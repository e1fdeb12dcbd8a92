"""A linear layer for the rows of one example, such as its nodes."""

import functools

import flax.linen as nn
import jax
from jax import Array


@jax.custom_jvp
def _product(rows: Array, kernel: Array) -> Array:
    return rows @ kernel


@_product.defjvp
def _product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    (rows, kernel), (of_rows, of_kernel) = primals, tangents
    # The usual derivative, times a 1 that belongs to the example. Under `vmap` each example then
    # gets its own small product, which on a CPU is three times as fast as one over all the rows.
    one = 1 + 0 * jax.lax.stop_gradient(rows[0, 0])
    return rows @ kernel, of_rows @ kernel + rows @ (one * of_kernel)


RowDense = functools.partial(
    nn.Dense, dot_general=lambda rows, kernel, *_, **__: _product(rows, kernel)
)
"""`nn.Dense` for inputs [M, D]."""
