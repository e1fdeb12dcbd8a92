"""What learning needs of any game: arrays in, arrays out."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from flax import struct
from jax import Array

from hexjax.envs.restarts import restart_if_over
from hexjax.knowledge import Turn
from hexjax.models import AgentSpec, Inputs


class Timestep(struct.PyTreeNode):
    """One environment after a reset or a command."""

    observation: Inputs
    reward: Array  # []
    terminated: Array  # [] the game has ended
    truncated: Array  # [] the episode has met a limit
    valid_actions: Array  # [M, 3] the commands worth playing; a row of -1, anywhere, is padding
    counts: dict[str, Array] = struct.field(default_factory=dict)
    """[] each. A run adds them up: whether the step lost "tokens", "triples" or "actions",
    and, where `valid_actions` does not list every command that works, whether it was "valid"."""


@runtime_checkable
class Env(Protocol):
    """A game as pure functions of one episode, which work under `jit`, `vmap` and `scan`.

    A state is any pytree of fixed shapes. `check_env` tests all that is said here.
    """

    spec: AgentSpec
    """The sizes to build an agent from."""

    def reset(self, key: Array) -> tuple[Any, Timestep]:
        """Opens an episode."""

    def step(self, state: Any, action: Array) -> tuple[Any, Timestep]:
        """Plays an `action` [3]: a template and two words.

        A row of padding lets a turn pass. After an ending it changes nothing and earns nothing.
        """

    def restart(self, state: Any, timestep: Timestep, key: Array) -> tuple[Any, Timestep]:
        """Opens the next episode if this one is over, and otherwise returns what it was given."""
        return restart_if_over(self.reset, state, timestep, key)

    def encode(self, command: str) -> np.ndarray:
        """The action [3] that plays a command. Raises a `UserError` if there is none."""

    def decode(self, action: Any) -> str:
        """The command that an `action` [3] plays, or "" for padding."""

    def turn(self, state: Any) -> Turn:
        """The texts, valid actions and graph of one state, outside compiled code.

        The observation's edges that are not padding are the last of this graph's, in order.
        """
