"""A linear layer for the rows of one example, such as its nodes."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


@jax.custom_jvp
def _product(rows: Array, kernel: Array) -> Array:
    return rows @ kernel


@_product.defjvp
def _product_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    (rows, kernel), (of_rows, of_kernel) = primals, tangents
    # The usual derivative, in the form that a CPU differentiates quickest. The 1 belongs to the
    # example, so under `vmap` each gets its own small product, and the barriers keep the operands
    # of the kernel's gradient the way round that XLA's fast routine takes them.
    one, kept = 1 + 0 * jax.lax.stop_gradient(rows[0, 0]), jax.lax.optimization_barrier
    by_kernel = kept(jnp.einsum("od,md->om", kept(one * of_kernel.T), rows)).T
    return rows @ kernel, of_rows @ kernel + by_kernel


RowDense = functools.partial(
    nn.Dense, dot_general=lambda rows, kernel, *_, **__: _product(rows, kernel)
)
"""`nn.Dense` for inputs [M, D]."""
