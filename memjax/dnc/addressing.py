"""Addressing rules: where a step writes and reads."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from memjax.dnc.config import DNCConfig
from memjax.dnc.memory import Memory, Trace, allocation_weights, content_weights, write_words

Shapes = dict[str, tuple[int, ...]]
Controls = Mapping[str, Array]
# A gate that underflowed to zero would leave its cell unused, and the next step would take it.
_LOWEST_GATE_LOGIT = -30.0


def _no_extra(config: DNCConfig) -> None:
    return None


@dataclasses.dataclass(frozen=True)
class Addressing:
    """A rule for writing and reading, for one example."""

    name: str = dataclasses.field(compare=False)
    """Recorded in a run's `config.json`."""
    controls: Callable[[DNCConfig], Shapes]
    """Names and shapes of the unconstrained numbers that the controller gives `access`."""
    access: Callable[[Memory, Controls], tuple[Memory, Trace]]
    """Makes a step's write. The DNC then reads the new memory with the trace's read weights."""
    initial_extra: Callable[[DNCConfig], Any] = _no_extra
    """`Memory.extra` of an empty memory."""


def write_gate(logit: Array) -> Array:
    """A sigmoid that is never exactly zero."""
    lowest = max(_LOWEST_GATE_LOGIT, 1 + math.log(jnp.finfo(logit.dtype).tiny))
    return jax.nn.sigmoid(jnp.maximum(logit, lowest))


def _simplified_controls(config: DNCConfig) -> Shapes:
    return {
        "write_vector": (config.word_size,),
        "erase": (config.word_size,),
        "write_gate": (),
        "read_keys": (config.read_heads, config.word_size),
        "read_strengths": (config.read_heads,),
    }


def _simplified_access(memory: Memory, controls: Controls) -> tuple[Memory, Trace]:
    """Equations 1 to 3 of La Rosa et al. (2020): write by allocation, read by content."""
    gate = write_gate(controls["write_gate"])
    write_weights = gate * allocation_weights(memory.usage)
    erase = jax.nn.sigmoid(controls["erase"])
    words = write_words(memory.words, write_weights, erase, controls["write_vector"])
    usage = memory.usage + write_weights
    read_weights = content_weights(words, controls["read_keys"], controls["read_strengths"])
    return Memory(words, usage), Trace(read_weights, write_weights, usage, {"write": gate})


class Links(struct.PyTreeNode):
    """What the full DNC remembers about order."""

    follows: Array  # [N, N], how far cell i was written straight after cell j
    precedence: Array  # [N], how far each cell was the last one written
    read_weights: Array  # [R, N], of the previous step


def _no_links(config: DNCConfig) -> Links:
    cells = config.cells
    return Links(jnp.zeros((cells, cells)), jnp.zeros(cells), jnp.zeros((config.read_heads, cells)))


def _full_controls(config: DNCConfig) -> Shapes:
    return _simplified_controls(config) | {
        "write_key": (config.word_size,),
        "write_strength": (),
        "allocation_gate": (),
        "free_gates": (config.read_heads,),
        "read_modes": (config.read_heads, 3),  # backward, content, forward
    }


def _full_access(memory: Memory, controls: Controls) -> tuple[Memory, Trace]:
    """Graves et al. (2016), Methods: free gates, content writes and temporal links."""
    links: Links = memory.extra
    gates = {
        "write": write_gate(controls["write_gate"]),
        "allocation": jax.nn.sigmoid(controls["allocation_gate"]),
        "free": jax.nn.sigmoid(controls["free_gates"]),
        "read_modes": jax.nn.softmax(controls["read_modes"]),
    }
    usage = memory.usage * jnp.prod(1 - gates["free"][:, None] * links.read_weights, axis=0)
    similar = content_weights(memory.words, controls["write_key"], controls["write_strength"])
    write_weights = gates["write"] * (
        gates["allocation"] * allocation_weights(usage) + (1 - gates["allocation"]) * similar
    )
    erase = jax.nn.sigmoid(controls["erase"])
    words = write_words(memory.words, write_weights, erase, controls["write_vector"])
    usage = usage + write_weights - usage * write_weights

    kept = 1 - write_weights[:, None] - write_weights[None, :]
    follows = kept * links.follows + jnp.outer(write_weights, links.precedence)
    follows = follows * (1 - jnp.eye(len(usage), dtype=follows.dtype))
    precedence = (1 - write_weights.sum()) * links.precedence + write_weights

    backward, forward = links.read_weights @ follows, links.read_weights @ follows.T
    by_content = content_weights(words, controls["read_keys"], controls["read_strengths"])
    modes = jnp.stack([backward, by_content, forward], axis=1)
    read_weights = jnp.einsum("rm,rmn->rn", gates["read_modes"], modes)
    return (
        Memory(words, usage, Links(follows, precedence, read_weights)),
        Trace(read_weights, write_weights, usage, gates),
    )


SIMPLIFIED = Addressing("simplified", _simplified_controls, _simplified_access)
FULL = Addressing("full", _full_controls, _full_access, _no_links)
