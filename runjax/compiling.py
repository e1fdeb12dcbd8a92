"""`jax.jit` for a driver's outermost functions, which a CPU compiles in half the time."""

import os
from collections.abc import Callable
from typing import Any

import jax

from runjax.devices import usable_cpus


def compiled(function: Callable[..., Any], *, runs_once: bool = False, **settings: Any) -> Any:
    """As `jax.jit`, but it cannot be called inside another compiled function.

    Args:
        runs_once: so it is not optimised at all.
    """
    options: dict[str, Any] = {"xla_backend_optimization_level": 0} if runs_once else {}
    # Our networks are many small operations, which run no quicker for the costly passes.
    # An unknown option is an error, so these are for the releases that they were measured on.
    if jax.default_backend() == "cpu" and jax.__version__.startswith("0.10."):
        options = {
            "xla_backend_optimization_level": 1,
            "xla_llvm_disable_expensive_passes": True,
            "xla_cpu_use_fusion_emitters": False,  # these take three times the memory
            "xla_cpu_parallel_codegen_split_count": usable_cpus(),
        } | options
    asked = os.environ.get("XLA_FLAGS", "")
    options = {name: value for name, value in options.items() if name not in asked}
    return jax.jit(function, compiler_options=options, **settings)
