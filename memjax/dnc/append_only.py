"""The simplified DNC while it has unused cells, where it is exactly causal attention.

Usage starts at zero and never falls, so allocation is one-hot on the next unused cell, and the
k-th real step stores `write gate * write vector` in cell k. Sorting and erasing do nothing. Only
the first L cells are held, L being the most that can be in use; the other N - L all score zero.
"""

import jax
import jax.numpy as jnp
from jax import Array

from memjax.dnc import core
from memjax.dnc.addressing import SIMPLIFIED, Shapes, write_gate
from memjax.dnc.config import DNCConfig
from memjax.dnc.core import DNCState, Params, Steps
from memjax.dnc.hops import chained_reads
from memjax.dnc.lstm import LSTMState
from memjax.dnc.memory import Memory, Trace, content_scores


def unroll_append_only(
    params: Params, config: DNCConfig, state: DNCState, steps: Steps, wanted: Array | slice
) -> tuple[Array, Array, DNCState, Trace]:
    """Runs from a state with `steps + T <= N`; the arguments are those of `unroll`.

    Returns:
        The [Q, H] controller outputs and [Q, R, W] reads `wanted`, the last state, and the trace.
    """
    assert state.steps is not None
    mask = steps.mask
    held = state.steps + len(mask)
    used = jnp.count_nonzero(state.memory.usage) + jnp.cumsum(mask)  # [T], after each step
    slots = (jnp.arange(held) == used[:, None] - 1) & mask[:, None]  # [T, L]
    rows = state.memory.words[:held]

    if config.feedback:
        (controller, rows, last_reads), (hidden, gates, reads, read_weights) = _step_by_step(
            params, config, (state.controller, rows, state.reads), steps, slots, used
        )
        hidden, reads, read_weights = hidden[wanted], reads[wanted], read_weights[wanted]
    else:
        hidden, controller = core.unroll_controller(params, config, state.controller, steps)
        gates, written = _write(params, config, hidden, steps)
        rows = rows.at[jnp.where(mask, used - 1, held)].add(written, mode="drop")
        _, last_reads = _read(params, config, controller.hidden, rows, used[-1])
        last_reads = jnp.where(mask.any(), last_reads, state.reads)
        hidden = hidden[wanted]
        read_weights, reads = _read(params, config, hidden, rows, used[wanted])

    write_weights = jnp.pad(slots * gates[:, None], ((0, 0), (0, config.cells - held)))
    reached = jnp.arange(config.cells) < used[:, None]
    last_usage = state.memory.usage + write_weights.sum(axis=0)
    usage, gates = core.zero_unless(mask, (reached * last_usage, gates))
    read_weights = core.zero_unless(mask[wanted], read_weights)
    memory = Memory(jnp.pad(rows, ((0, config.cells - held), (0, 0))), last_usage)
    trace = Trace(read_weights, write_weights, usage, {"write": gates})
    return hidden, reads, DNCState(controller, memory, last_reads, held), trace


def _shapes(config: DNCConfig, *names: str) -> Shapes:
    return {name: core.control_shapes(config, SIMPLIFIED)[name] for name in names}


def _write(params: Params, config: DNCConfig, hidden: Array, steps: Steps) -> tuple[Array, Array]:
    """[...] gates and the [..., W] rows that [..., H] controller outputs store."""
    shapes = _shapes(config, "write_vector", "write_gate")
    vector, logit = core.controls_from(params, shapes, hidden, steps.inputs).values()
    gate = write_gate(logit)
    stored = gate if steps.stores is None else gate * steps.stores
    return gate, stored[..., None] * vector


def _read(
    params: Params, config: DNCConfig, hidden: Array, rows: Array, used: Array
) -> tuple[Array, Array]:
    """[..., R, N] weights and [..., R, W] reads of the first [...] `used` of [L, W] rows."""
    cells, beyond = jnp.arange(len(rows)), config.cells - len(rows)
    names = ["read_keys", "read_strengths"] + ["write_vector"] * bool(config.hops)
    controls = core.controls_from(params, _shapes(config, *names), hidden)
    if config.hops:
        weights, reads = chained_reads(params["hops"], rows, cells < used[..., None] - 1, controls)
        return jnp.pad(weights, [(0, 0)] * hidden.ndim + [(0, beyond)]), reads
    scores = content_scores(rows, controls["read_keys"], controls["read_strengths"])
    seen = cells < used[..., None, None]
    scores = jnp.where(seen, scores, 0)
    peak = jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True))
    peak = jnp.maximum(peak, 0) if beyond else peak
    odds = jnp.exp(scores - peak)
    empty_odds = jnp.exp(-peak) if beyond else jnp.zeros_like(peak)
    total = odds.sum(axis=-1, keepdims=True) + beyond * empty_odds
    weights = odds / total
    of_empty = jnp.broadcast_to(empty_odds / total, (*weights.shape[:-1], beyond))
    return jnp.concatenate([weights, of_empty], axis=-1), jnp.where(seen, weights, 0) @ rows


def _step_by_step(
    params: Params,
    config: DNCConfig,
    start: tuple[LSTMState, Array, Array],
    steps: Steps,
    slots: Array,
    used: Array,
) -> tuple[tuple[LSTMState, Array, Array], tuple[Array, Array, Array, Array]]:
    """With feedback each read waits for the one before, but the memory is still only [L, W]."""

    def advance(carry: tuple, at: tuple) -> tuple[tuple, tuple]:
        (before, rows, reads_before), (step, slot, used) = carry, at
        controller = core.advance_controller(params, config, before, reads_before, step)
        gate, written = _write(params, config, controller.hidden, step)
        rows = jnp.where(slot[:, None], written, rows)
        weights, reads = _read(params, config, controller.hidden, rows, used)
        controller, reads = core.select(step.mask, (controller, reads), (before, reads_before))
        return (controller, rows, reads), (controller.hidden, gate, reads, weights)

    return jax.lax.scan(advance, start, (steps, slots, used))
