"""Work on the rows that an example has, and not on its padding.

Under `vmap` a branch becomes a choice among results that are all computed. So on a CPU, which
gains little from a batch, the examples take turns, each at the width that it needs.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.custom_batching import sequential_vmap

_HALVINGS = 3
_LEAST_WORK = 500_000  # rows times weights; below it, compiling several widths does not pay


def on_prefix(
    module: nn.Module, function: Callable[..., Array], is_real: Array, rows: Any, *others: Array
) -> Array:
    """`function(module, is_real, rows, *others)`, with most of the padding at the end cut off.

    It has no forward-mode derivative.

    Args:
        module: bound, and already called once.
        function: it closes over no array, and its result depends on no row that is not real.
        is_real: [N].
        rows: floating-point arrays [N, ...].
        others: floating-point arrays, which stay whole.
    """
    unbound, variables = module.unbind()
    if len(is_real) * optax.tree.size(variables) < _LEAST_WORK or jax.default_backend() != "cpu":
        return function(module, is_real, rows, *others)
    widths = [max(len(is_real) >> times, 1) for times in range(_HALVINGS, -1, -1)]

    def forward_at(width: int, is_real: Array, variables: Any, rows: Any, others: tuple) -> Any:
        cut = jax.tree.map(lambda array: array[:width], (is_real, rows))
        return unbound.apply(variables, *cut, *others, method=function)

    def backward_at(width: int, is_real: Array, arguments: tuple, cotangent: Array) -> tuple:
        return jax.vjp(functools.partial(forward_at, width, is_real), *arguments)[1](cotangent)

    def in_turn(at: Callable[..., Any]) -> Callable[..., Any]:
        def narrowest(is_real: Array, *arguments: Any) -> Any:
            too_narrow = jnp.stack([is_real[width:].any() for width in widths[:-1]])
            branches = [functools.partial(at, width) for width in widths]
            return jax.lax.switch(too_narrow.sum(), branches, is_real, *arguments)

        return sequential_vmap(narrowest)

    # `sequential_vmap` has no reverse mode of its own.
    forward, backward = in_turn(forward_at), in_turn(backward_at)
    run = jax.custom_vjp(lambda *arguments: forward(*arguments))
    run.defvjp(
        lambda *arguments: (forward(*arguments), arguments),
        lambda saved, cotangent: (None, *backward(saved[0], saved[1:], cotangent)),
    )
    # It refuses a NumPy array that is being mapped over, and `asarray` would leave that as it is.
    return run(*jax.tree.map(jnp.copy, (is_real, variables, rows, others)))
