"""A DNC over one sequence, by the fast path where that is exact and the dense one elsewhere."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.append_only import unroll_append_only
from memjax.dnc.config import DNCConfig
from memjax.dnc.core import (
    DNCState,
    Params,
    Steps,
    as_dtype,
    dense_step,
    drive_from,
    empty_state,
    output_from,
    select,
    zero_unless,
)
from memjax.dnc.memory import Trace
from runjax.errors import UserError
from runjax.precision import at_precision


@at_precision
def unroll(
    params: Params,
    config: DNCConfig,
    inputs: Array,
    mask: Array | None = None,
    state: DNCState | None = None,
    *,
    addressing: Addressing = SIMPLIFIED,
    restarts: Array | None = None,
    read_at: Array | None = None,
    dropout_key: Array | None = None,
    dense: bool = False,
) -> tuple[Array, DNCState, Trace]:
    """Runs a DNC over one sequence.

    Args:
        params: from `init_params`, or the "params" of `DNC` or `DNCCell`.
        inputs: [T, F]. The results have their dtype, if it is a float.
        mask: [T], True at real steps. Another step changes nothing and has zero output and trace.
        state: where to continue from; an empty memory by default.
        restarts: [T], True at steps before which the controller, but not the memory, is emptied.
        read_at: [Q] indices of the steps whose outputs and read weights are wanted; all by default.
        dropout_key: turns bypass and write dropout on.
        dense: use the dense path even where the fast one is exact.

    Returns:
        [Q, O] outputs, the state after the last real step, and the trace, whose `read_weights`
        are [Q, R, N] and whose other fields cover all T steps.
    """
    inputs, mask = checked_sequence(inputs, mask)
    _check_sizes(params, config, addressing, inputs.shape[1], state)
    read_at = None if read_at is None else _checked_steps(read_at, len(inputs))
    if restarts is not None:
        if jnp.shape(restarts) != mask.shape:
            raise UserError(f"restarts must have shape {mask.shape}, got {jnp.shape(restarts)}")
        restarts = jnp.asarray(restarts, bool) & mask
    stores = None
    if dropout_key is not None and config.write_dropout:
        stores = jax.random.uniform(jax.random.fold_in(dropout_key, 1), mask.shape)
        stores = stores >= config.write_dropout
    steps, dtype = Steps(inputs, mask, restarts, stores), inputs.dtype
    kept_as = dtype if state is None else state.reads.dtype  # a scan's carry keeps its type
    start = empty_state(config, addressing).replace(steps=0) if state is None else state
    params, start = as_dtype((params, start), dtype)

    fits = start.steps is not None and start.steps + len(inputs) <= config.cells
    if fits and addressing == SIMPLIFIED and not dense:
        hidden, reads, last, trace = unroll_append_only(params, config, start, steps, read_at)
    else:
        hidden, reads, last, trace = _unroll_dense(
            params, config, addressing, start, steps, read_at
        )
    if len(inputs) in (1, start.steps):  # a stream, for which `jit` would compile each count anew
        last = last.replace(steps=None)
    outputs = output_from(params, config, hidden, reads, dropout_key)
    outputs = zero_unless(mask if read_at is None else mask[read_at], outputs)
    return outputs, as_dtype(last, kept_as), trace


def checked_sequence(inputs: Array, mask: Array | None) -> tuple[Array, Array]:
    """[T, F] inputs as floats with their padding zeroed, and a [T] mask."""
    inputs = jnp.asarray(inputs)
    inputs = inputs.astype(jnp.result_type(inputs, 1.0))
    if inputs.ndim != 2 or not len(inputs):
        raise UserError(f"inputs must be [T, F] with at least one step, got {_describe(inputs)}")
    mask = jnp.ones(len(inputs), bool) if mask is None else jnp.asarray(mask, bool)
    if mask.shape != inputs.shape[:1]:
        raise UserError(f"mask must have one entry for each of {len(inputs)} steps: {mask.shape}")
    return zero_unless(mask, inputs), mask  # padding may hold anything, even NaN


def _checked_steps(read_at: Array, steps: int) -> Array:
    indices = jnp.asarray(read_at)
    if indices.ndim != 1 or not jnp.issubdtype(indices.dtype, jnp.integer):
        raise UserError(f"read_at must be [Q] step indices, got {_describe(indices)}")
    check_step_range(read_at, steps)
    return indices


def check_step_range(read_at: Array, steps: int) -> None:
    """Refuses indices that JAX would clamp in silence. Traced ones cannot be checked."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(read_at)):
        return
    if outside := [int(step) for step in np.ravel(read_at) if not -steps <= step < steps]:
        raise UserError(f"read_at holds {outside[0]}, but there are {steps} steps")


def _describe(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


def _check_sizes(
    params: Params, config: DNCConfig, addressing: Addressing, width: int, state: DNCState | None
) -> None:
    fed_back = config.feedback * config.read_heads * config.read_size
    expected = len(params["controller"]["input"]) - fed_back
    if width != expected:
        raise UserError(
            f"inputs have {width} features, but with feedback={config.feedback} "
            f"the parameters take {expected}"
        )
    if missing := addressing.controls(config).keys() - params["interface"].keys():
        raise UserError(
            f"the parameters lack {', '.join(sorted(missing))}; "
            f"initialise them with the {addressing.name} addressing rule"
        )
    if (hops := len(params["hops"]["bias"]) if "hops" in params else 0) != (config.hops or 0):
        raise UserError(f"the parameters are for {hops} hops, not {config.hops}")
    needed = {"write_vector", "read_keys", "read_strengths"} if config.hops else {"write_vector"}
    if (config.hops or config.write_dropout) and (missing := needed - params["interface"].keys()):
        raise UserError(f"hops and write dropout need the rule to have the controls {missing}")
    if state is not None and state.memory.words.shape != (config.cells, config.row_size):
        raise UserError(
            f"state has a memory of shape {state.memory.words.shape}, but cells and word_size "
            f"are {(config.cells, config.row_size)}"
        )


def _unroll_dense(
    params: Params,
    config: DNCConfig,
    addressing: Addressing,
    state: DNCState,
    steps: Steps,
    read_at: Array | None,
) -> tuple[Array, Array, DNCState, Trace]:
    @jax.checkpoint  # keeps one memory per step for the gradient, and not several
    def advance(before: DNCState, at: tuple[Steps, Array]) -> tuple[DNCState, tuple]:
        result = dense_step(params, config, addressing, before, *at)
        after, trace = as_dtype(result, steps.inputs.dtype)
        return select(at[0].mask, after, before), (after.controller.hidden, after.reads, trace)

    state, (hidden, reads, trace) = jax.lax.scan(
        advance, state.replace(steps=None), (steps, drive_from(params, steps.inputs))
    )
    trace = zero_unless(steps.mask, trace)
    if read_at is None:
        return hidden, reads, state, trace
    trace = trace.replace(read_weights=trace.read_weights[read_at])
    return hidden[read_at], reads[read_at], state, trace
