"""Opening the next episode where one is over."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def restart_if_over(reset: Callable[[Array], Any], state: Any, timestep: Any, key: Array) -> Any:
    """`reset(key)` if the episode has ended or met a limit, and otherwise `(state, timestep)`."""
    is_over = timestep.terminated | timestep.truncated
    return jax.tree.map(functools.partial(jnp.where, is_over), reset(key), (state, timestep))
