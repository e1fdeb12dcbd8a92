"""Full float32 in matrix products. Left to itself, a GPU rounds to TF32, and a TPU to bfloat16."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def at_precision(
    function: Callable[Arguments, Result], precision: str | None = None
) -> Callable[Arguments, Result]:
    """With its matrix products in `precision`. None is the caller's JAX setting, or float32."""

    @functools.wraps(function)
    def rounded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        chosen = precision or jax.config.values["jax_default_matmul_precision"] or "float32"
        if precision == "bfloat16":  # which XLA cannot compile for some products on a CPU
            chosen = "float32" if jax.default_backend() == "cpu" else "BF16_BF16_F32"
        with jax.default_matmul_precision(chosen):
            return function(*arguments, **named)

    return rounded
