"""A DNC over one sequence, by the fast path where that is exact and the dense one elsewhere."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from memjax.dnc import core
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.append_only import unroll_append_only
from memjax.dnc.config import DNCConfig
from memjax.dnc.core import DNCState, Params, Steps
from memjax.dnc.lstm import drive_from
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
    require_flags(inputs, restarts=restarts)
    wanted = slice(None) if read_at is None else checked_steps(read_at, len(inputs))
    restarts = None if restarts is None else jnp.asarray(restarts, bool) & mask
    stores = None
    if dropout_key is not None and config.write_dropout:
        stores = jax.random.uniform(jax.random.fold_in(dropout_key, 1), mask.shape)
        stores = stores >= config.write_dropout
    kept_as = inputs.dtype if state is None else state.reads.dtype  # a scan's carry keeps its type
    start = core.empty_state(config, addressing).replace(steps=0) if state is None else state
    params, start = core.as_dtype((params, start), inputs.dtype)
    steps = Steps(inputs, drive_from(params["controller"], inputs), mask, restarts, stores)

    fits = start.steps is not None and start.steps + len(inputs) <= config.cells
    if fits and addressing == SIMPLIFIED and not dense:
        hidden, reads, last, trace = unroll_append_only(params, config, start, steps, wanted)
    else:
        hidden, reads, last, trace = _unroll_dense(params, config, addressing, start, steps)
        hidden, reads = hidden[wanted], reads[wanted]
        trace = trace.replace(read_weights=trace.read_weights[wanted])
    if len(inputs) in (1, start.steps):  # a stream, for which `jit` would compile each count anew
        last = last.replace(steps=None)
    outputs = core.output_from(params, config, hidden, reads, dropout_key)
    return core.zero_unless(mask[wanted], outputs), core.as_dtype(last, kept_as), trace


def checked_sequence(inputs: Array, mask: Array | None) -> tuple[Array, Array]:
    """[T, F] inputs as floats with their padding zeroed, and a [T] mask."""
    inputs = jnp.asarray(inputs)
    inputs = inputs.astype(jnp.result_type(inputs, 1.0))
    if inputs.ndim != 2 or not len(inputs):
        raise UserError(f"inputs must be [T, F] with at least one step, got {list(inputs.shape)}")
    require_flags(inputs, mask=mask)
    mask = jnp.ones(len(inputs), bool) if mask is None else jnp.asarray(mask, bool)
    return core.zero_unless(mask, inputs), mask  # padding may hold anything, even NaN


def require_flags(inputs: Array, **flags: Array | None) -> None:
    """Refuses any that has not one entry for each step of [..., T, F] inputs."""
    for name, given in flags.items():
        if given is not None and np.shape(given) != inputs.shape[:-1]:
            raise UserError(f"{name} must have shape {inputs.shape[:-1]}, got {np.shape(given)}")


def checked_steps(read_at: ArrayLike, steps: int, batch_shape: tuple[int, ...] = ()) -> Array:
    """[*batch_shape, Q] indices. JAX would clamp them in silence; traced ones cannot be checked."""
    is_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(read_at))
    indices = jnp.asarray(read_at)
    if not 1 <= indices.ndim <= 1 + len(batch_shape) or indices.dtype.kind not in "iu":
        raise UserError(f"read_at must be [Q] step indices, got {indices.dtype}{[*indices.shape]}")
    if not is_traced and (outside := [at for at in np.ravel(read_at) if not -steps <= at < steps]):
        raise UserError(f"read_at holds {outside[0]}, but there are {steps} steps")
    return jnp.broadcast_to(indices, (*batch_shape, indices.shape[-1]))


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
    params: Params, config: DNCConfig, addressing: Addressing, state: DNCState, steps: Steps
) -> tuple[Array, Array, DNCState, Trace]:
    @jax.checkpoint  # keeps one memory per step for the gradient, and not several
    def advance(before: DNCState, step: Steps) -> tuple[DNCState, tuple]:
        result = core.dense_step(params, config, addressing, before, step)
        after, trace = core.as_dtype(result, steps.inputs.dtype)
        return core.select(step.mask, after, before), (after.controller.hidden, after.reads, trace)

    state, (hidden, reads, trace) = jax.lax.scan(advance, state.replace(steps=None), steps)
    return hidden, reads, state, core.zero_unless(steps.mask, trace)
