"""The LSTM controller, for one example."""

import functools
from typing import TypeVar

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from runjax.precision import at_precision

Tree = TypeVar("Tree")


class LSTMState(struct.PyTreeNode):
    cell: Array  # [H]
    hidden: Array  # [H]

    @classmethod
    def empty(cls, size: int) -> "LSTMState":
        return cls(jnp.zeros(size), jnp.zeros(size))


def init_lstm(key: Array, input_size: int, size: int, time_scale: float) -> dict[str, Array]:
    """Weights for the input, forget, candidate and output gates, side by side in that order.

    The forget biases make the units keep their contents for 1 to `time_scale` steps, so that an
    untrained controller already holds early inputs and counts.
    """
    input_key, recurrent_key, scale_key = jax.random.split(key, 3)
    forget = jnp.log(jax.random.uniform(scale_key, (size,), minval=1, maxval=time_scale))
    normal = jax.nn.initializers.variance_scaling(1.0, "fan_in", "normal")
    return {
        "input": normal(input_key, (input_size, 4 * size)),
        "recurrent": normal(recurrent_key, (size, 4 * size)),
        "bias": jnp.concatenate([jnp.zeros(size), forget, jnp.zeros(2 * size)]),
    }


def apply_gates(logits: Array, state: LSTMState) -> LSTMState:
    """One step, given [4H] gate logits."""
    admit, forget, candidate, emit = jnp.split(logits, 4)
    cell = jax.nn.sigmoid(forget) * state.cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return LSTMState(cell, jax.nn.sigmoid(emit) * jnp.tanh(cell))


def restart_if(restarts: Array | None, state: Tree) -> Tree:
    if restarts is None:
        return state
    return jax.tree.map(lambda leaf: jnp.where(restarts, 0, leaf), state)


def drive_from(params: dict[str, Array], inputs: Array) -> Array:
    """The part of a controller's logits that [..., F] inputs decide, for all steps at once."""
    return inputs @ params["input"][: inputs.shape[-1]] + params["bias"]


def _masked_gates(logits: Array, state: LSTMState, is_real: Array) -> LSTMState:
    return jax.tree.map(functools.partial(jnp.where, is_real), apply_gates(logits, state), state)


def _scan(
    recurrent: Array, state: LSTMState, drive: Array, mask: Array, restarts: Array | None
) -> tuple[LSTMState, tuple[Array, Array, LSTMState]]:
    def step(before: LSTMState, at: tuple) -> tuple[LSTMState, tuple]:
        drive, is_real, restarts = at
        before = restart_if(restarts, before)
        logits = drive + before.hidden @ recurrent
        after = _masked_gates(logits, before, is_real)
        return after, (after.hidden, logits, before)

    return jax.lax.scan(step, state, (drive, mask, restarts))


@jax.custom_jvp
@at_precision
def unroll_lstm(
    recurrent: Array, state: LSTMState, drive: Array, mask: Array, restarts: Array | None
) -> tuple[Array, LSTMState]:
    """[T, H] hidden states and the last state, passing over steps where the [T] mask is False.

    Args:
        recurrent: [H, 4H] weights.
        drive: [T, 4H], from `drive_from`.
        restarts: [T], True at the real steps that begin from an empty state.
    """
    last, (hidden, _, _) = _scan(recurrent, state, drive, mask, restarts)
    return hidden, last


@unroll_lstm.defjvp
@at_precision
def _unroll_jvp(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    """The usual derivative, with the recurrent weights' tangent taken out of the loop.

    Their gradient is then one product over all steps, and not a sum of T thin ones.
    """
    recurrent, _, _, mask, restarts = primals
    d_recurrent, d_state, d_drive, _, _ = tangents
    last, (hidden, logits, before) = _scan(*primals)

    def step(d_before: LSTMState, at: tuple) -> tuple[LSTMState, Array]:
        logits, before, is_real, restarts, d_logits = at
        d_before = restart_if(restarts, d_before)
        _, d_after = jax.jvp(
            lambda logits, before: _masked_gates(logits, before, is_real),
            (logits, before),
            (d_logits + d_before.hidden @ recurrent, d_before),
        )
        return d_after, d_after.hidden

    d_logits = d_drive + before.hidden @ d_recurrent
    d_last, d_hidden = jax.lax.scan(step, d_state, (logits, before, mask, restarts, d_logits))
    return (hidden, last), (d_hidden, d_last)
