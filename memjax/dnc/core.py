"""The DNC's parameters and its dense step, as pure functions of one example."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import DTypeLike

from memjax.dnc.addressing import SIMPLIFIED, Addressing, Shapes
from memjax.dnc.config import DNCConfig
from memjax.dnc.hops import chained_reads, init_hops
from memjax.dnc.lstm import LSTMState, Tree, apply_gates, init_lstm, restart_if, unroll_lstm
from memjax.dnc.memory import Memory, Trace

Params = Mapping[str, Any]
_OPEN_GATE = 20.0


class DNCState(struct.PyTreeNode):
    """What a DNC carries from one step to the next."""

    controller: LSTMState
    memory: Memory
    reads: Array  # [R, W]
    steps: int | None = struct.field(pytree_node=False, default=None)
    """At most how many steps made this state from an empty one, if the fast path made it."""


class Steps(struct.PyTreeNode):
    """What a DNC is given over a sequence; without the axis T, at one step."""

    inputs: Array  # [T, F]
    drive: Array  # [T, G], the part of the controller's logits that the inputs decide
    mask: Array  # [T], True at real steps
    restarts: Array | None  # [T], True where the controller starts afresh
    stores: Array | None  # [T], False where write dropout strikes


def control_shapes(config: DNCConfig, addressing: Addressing) -> Shapes:
    """What the rule asks of the controller."""
    return addressing.controls(_whole_rows(config))


def _whole_rows(config: DNCConfig) -> DNCConfig:
    """A rule knows nothing of blocks, so to it a row is one word."""
    return dataclasses.replace(config, word_size=config.row_size, hops=0)


def init_params(
    key: Array,
    config: DNCConfig,
    input_size: int,
    output_size: int,
    addressing: Addressing = SIMPLIFIED,
) -> dict[str, Any]:
    """Fresh parameters, in the groups "controller", "interface", "output" and perhaps "hops"."""
    controller_key, interface_key, bypass_key, reads_key, input_key = jax.random.split(key, 5)
    hidden, read_size = config.hidden_size, config.read_heads * config.read_size
    normal = jax.nn.initializers.variance_scaling(1.0, "fan_in", "normal")
    shapes = control_shapes(config, addressing)
    # One draw for all controls: each further draw adds to the time that compiling takes.
    kernels = normal(interface_key, (hidden, sum(map(math.prod, shapes.values()))))
    interface: dict[str, Any] = {}
    start = 0
    for name, shape in shapes.items():
        size = math.prod(shape)
        bias = jnp.zeros(size) + ((config.read_strength or 0) if name == "read_strengths" else 0)
        interface[name] = {"kernel": kernels[:, start : start + size], "bias": bias}
        start += size
    if config.input_columns:
        interface["input_columns"] = normal(input_key, (input_size, config.input_columns))
    controller_input = input_size + config.feedback * read_size
    if config.controller == "feedforward":
        kernel = 0.5 * normal(controller_key, (controller_input, hidden))  # keeps tanh near linear
        controller = {"input": kernel, "bias": jnp.zeros(hidden)}
    else:
        controller = init_lstm(controller_key, controller_input, hidden, config.time_scale)
    hops = {"hops": init_hops(jax.random.fold_in(key, 5), config)} if config.hops else {}
    return hops | {
        "controller": controller,
        "norm": {"scale": jnp.ones(hidden), "bias": jnp.zeros(hidden)},
        "interface": interface,
        "output": {
            "bypass": 0.1 * normal(bypass_key, (hidden, output_size)),
            "reads": normal(reads_key, (read_size, output_size)),
            "bias": jnp.zeros(output_size),
        },
    }


def empty_state(config: DNCConfig, addressing: Addressing = SIMPLIFIED) -> DNCState:
    """The state before the first step."""
    words = jnp.zeros((config.cells, config.row_size))
    memory = Memory(words, jnp.zeros(config.cells), addressing.initial_extra(_whole_rows(config)))
    reads = jnp.zeros((config.read_heads, config.read_size))
    return DNCState(LSTMState.empty(config.hidden_size), memory, reads)


def controls_from(
    params: Params, shapes: Shapes, hidden: Array, inputs: Array | None = None
) -> dict[str, Array]:
    """The named controls, from [..., H] controller outputs (layer-normed) and [..., F] inputs."""
    centred = hidden - hidden.mean(axis=-1, keepdims=True)
    normed = centred * jax.lax.rsqrt(jnp.square(centred).mean(axis=-1, keepdims=True) + 1e-6)
    normed = normed * params["norm"]["scale"] + params["norm"]["bias"]
    controls = {}
    for name, shape in shapes.items():
        layer = params["interface"][name]
        flat = normed @ layer["kernel"] + layer["bias"]
        controls[name] = flat.reshape(hidden.shape[:-1] + shape)
    if (stored := params["interface"].get("input_columns")) is not None:
        own = -stored.shape[1]
        if "write_vector" in controls and inputs is not None:
            learned = controls["write_vector"][..., :own]
            controls["write_vector"] = jnp.concatenate([learned, inputs @ stored], axis=-1)
        if "read_keys" in controls:
            controls["read_keys"] = controls["read_keys"].at[..., own:].set(0)
    if "hops" in params and "write_gate" in controls:
        # Untrained reads are noise, so a free gate shuts within a few updates, and stays shut.
        controls["write_gate"] = jnp.full_like(controls["write_gate"], _OPEN_GATE)
    return controls


def advance_controller(
    params: Params, config: DNCConfig, state: LSTMState, reads: Array, step: Steps
) -> LSTMState:
    """One controller step, given the previous [R, W] reads."""
    state = restart_if(step.restarts, state)
    is_lstm = config.controller != "feedforward"
    logits = step.drive
    if is_lstm:
        logits += state.hidden @ params["controller"]["recurrent"]
    if config.feedback:
        reads = restart_if(step.restarts, reads) if config._restart_reads else reads
        logits += reads.ravel() @ params["controller"]["input"][-reads.size :]
    return apply_gates(logits, state) if is_lstm else state.replace(hidden=jnp.tanh(logits))


def unroll_controller(
    params: Params, config: DNCConfig, state: LSTMState, steps: Steps
) -> tuple[Array, LSTMState]:
    """Without feedback: its [T, H] outputs, and its state after the last real step."""
    if config.controller != "feedforward":
        recurrent = params["controller"]["recurrent"]
        return unroll_lstm(recurrent, state, steps.drive, steps.mask, steps.restarts)
    hidden = jnp.tanh(steps.drive)
    last = hidden[-1 - steps.mask[::-1].argmax()]
    return hidden, state.replace(hidden=jnp.where(steps.mask.any(), last, state.hidden))


def dense_step(
    params: Params, config: DNCConfig, addressing: Addressing, state: DNCState, step: Steps
) -> tuple[DNCState, Trace]:
    """One step over the whole memory (equation 4). With hops, the rule decides only the write."""
    controller = advance_controller(params, config, state.controller, state.reads, step)
    shapes = control_shapes(config, addressing)
    controls = controls_from(params, shapes, controller.hidden, step.inputs)
    stored = dict(controls)
    if step.stores is not None:  # the hops still look for what would have been written
        stored["write_vector"] = controls["write_vector"] * step.stores
    memory, trace = addressing.access(state.memory, stored)
    if not config.hops:
        return DNCState(controller, memory, trace.read_weights @ memory.words), trace
    is_own = (trace.write_weights == trace.write_weights.max()) & (trace.write_weights > 0)
    is_earlier = (memory.usage > 0) & ~is_own
    weights, reads = chained_reads(params["hops"], memory.words, is_earlier, controls)
    return DNCState(controller, memory, reads), trace.replace(read_weights=weights)


def output_from(
    params: Params, config: DNCConfig, hidden: Array, reads: Array, dropout_key: Array | None
) -> Array:
    """Equation 5: [..., O] from [..., H] controller outputs and [..., R, W] reads."""
    if dropout_key is not None and config.bypass_dropout:
        keep = 1 - config.bypass_dropout
        hidden = jnp.where(jax.random.bernoulli(dropout_key, keep, hidden.shape), hidden / keep, 0)
    output = params["output"]
    joined = reads.reshape(*reads.shape[:-2], config.read_heads * config.read_size)
    return hidden @ output["bypass"] + joined @ output["reads"] + output["bias"]


def select(condition: Array, chosen: Tree, other: Tree) -> Tree:
    """One of two pytrees, by a scalar."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, other)


def zero_unless(mask: Array, tree: Tree) -> Tree:
    """Zeroes a pytree where the mask over its leading axes is False."""

    def zero(leaf: Array) -> Array:
        spread = mask.reshape(mask.shape + (1,) * (leaf.ndim - mask.ndim))
        return jnp.where(spread, leaf, jnp.zeros_like(leaf))

    return jax.tree.map(zero, tree)


def as_dtype(tree: Tree, dtype: DTypeLike) -> Tree:
    """With its floats converted, and its integers as they are."""

    def cast(leaf: Array) -> Array:
        is_float = jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
        return jnp.asarray(leaf, dtype) if is_float else leaf

    return jax.tree.map(cast, tree)


def without_output(params: Params, part: str) -> Params:
    """The parameters with "bypass" (the controller's output) or "reads" zeroed at the output."""
    return dict(params) | {
        "output": params["output"] | {part: jnp.zeros_like(params["output"][part])}
    }
