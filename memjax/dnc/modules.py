"""Linen modules: the DNC over a sequence, the same as a cell, and the plain LSTM control."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.config import DNCConfig
from memjax.dnc.core import DNCState, as_dtype, empty_state, init_params, zero_unless
from memjax.dnc.lstm import LSTMState, Tree, drive_from, init_lstm, unroll_lstm
from memjax.dnc.memory import Trace
from memjax.dnc.sequence import checked_sequence, checked_steps, require_flags, unroll
from runjax.errors import UserError
from runjax.precision import at_precision


class DNC(nn.Module):
    """A DNC over [..., T, F] sequences: `unroll`, mapped over any leading axes."""

    output_size: int
    config: DNCConfig = DNCConfig()
    addressing: Addressing = SIMPLIFIED
    dense: bool = False
    """Use the dense path even where the fast one is exact."""

    @nn.compact
    def __call__(
        self,
        inputs: Array,
        mask: Array | None = None,
        state: DNCState | None = None,
        *,
        restarts: Array | None = None,
        read_at: Array | None = None,
        deterministic: bool = True,
    ) -> tuple[Array, DNCState, Trace]:
        """As `unroll`. With `deterministic=False` it needs the random stream "dropout"."""
        if self.output_size < 1:
            raise UserError(f"output_size must be at least 1, got {self.output_size}")
        if self.is_initializing() and not self.has_variable("params", "output"):
            sizes = self.config, inputs.shape[-1], self.output_size, self.addressing
            for name, group in init_params(self.make_rng("params"), *sizes).items():
                self.put_variable("params", name, group)
        require_flags(inputs, mask=mask, restarts=restarts)
        batch_shape = inputs.shape[:-2]
        if read_at is not None:
            read_at = checked_steps(read_at, inputs.shape[-2], batch_shape)
        keys = None if deterministic else jax.random.split(self.make_rng("dropout"), batch_shape)
        wiring: dict = {"addressing": self.addressing, "dense": self.dense}
        one = functools.partial(unroll, self.variables["params"], self.config, **wiring)
        run = over_batch(one, len(batch_shape))
        return run(inputs, mask, state, restarts=restarts, read_at=read_at, dropout_key=keys)

    @nn.nowrap
    def initial_state(self, batch_shape: tuple[int, ...] = ()) -> DNCState:
        """An empty state to carry through `lax.scan`. From it, the dense path is taken."""
        return _tile(empty_state(self.config, self.addressing), batch_shape)


class DNCCell(nn.RNNCellBase):
    """One dense step, for `nn.RNN` and `lax.scan`. Its parameters are those of `DNC`."""

    output_size: int
    config: DNCConfig = DNCConfig()
    addressing: Addressing = SIMPLIFIED
    deterministic: bool = True
    """False turns bypass dropout on, from the random stream "dropout"."""

    @nn.compact
    def __call__(self, carry: DNCState, inputs: Array) -> tuple[DNCState, tuple[Array, Trace]]:
        """From [..., F] inputs: the next state, and the [..., O] output with its trace."""
        dnc = DNC(self.output_size, self.config, self.addressing, dense=True)
        nn.share_scope(self, dnc)
        step = inputs[..., None, :]
        outputs, carry, trace = dnc(step, None, carry, deterministic=self.deterministic)
        return carry, jax.tree.map(lambda leaf: leaf.squeeze(inputs.ndim - 1), (outputs, trace))

    @nn.nowrap
    def initialize_carry(self, rng: Array, input_shape: tuple[int, ...]) -> DNCState:
        return _tile(empty_state(self.config, self.addressing), input_shape[:-1])

    @property
    def num_feature_axes(self) -> int:
        return 1


class LSTM(nn.Module):
    """The DNC's controller without a memory, called as `DNC` is. Its trace is None."""

    output_size: int
    hidden_size: int = 128
    time_scale: float = DNCConfig.time_scale

    @nn.compact
    @at_precision
    def __call__(
        self,
        inputs: Array,
        mask: Array | None = None,
        state: LSTMState | None = None,
        *,
        deterministic: bool = True,
    ) -> tuple[Array, LSTMState, None]:
        sizes = inputs.shape[-1], self.hidden_size, self.time_scale
        controller = self.param("controller", init_lstm, *sizes)

        def one(inputs: Array, mask: Array | None, state: LSTMState | None) -> tuple:
            inputs, mask = checked_sequence(inputs, mask)
            start = self.initial_state() if state is None else state
            params, start = as_dtype((controller, start), inputs.dtype)
            drive = drive_from(params, inputs)
            hidden, last = unroll_lstm(params["recurrent"], start, drive, mask, None)
            return hidden, last if state is None else as_dtype(last, state.cell.dtype), mask

        hidden, last, is_real = over_batch(one, inputs.ndim - 2)(inputs, mask, state)
        outputs = nn.Dense(self.output_size, dtype=hidden.dtype, name="output")(hidden)
        return zero_unless(is_real, outputs), last, None

    @nn.nowrap
    def initial_state(self, batch_shape: tuple[int, ...] = ()) -> LSTMState:
        return _tile(LSTMState.empty(self.hidden_size), batch_shape)


def dnc_or_lstm(output_size: int, config: DNCConfig, addressing: Addressing | None) -> DNC | LSTM:
    """With no addressing rule, the controller alone."""
    if addressing is None:
        return LSTM(output_size, config.hidden_size, config.time_scale)
    return DNC(output_size, config, addressing)


def over_batch(function: Callable, axes: int) -> Callable:
    """Maps it over that many leading axes."""
    for _ in range(axes):
        function = jax.vmap(function)
    return function


def _tile(tree: Tree, batch_shape: tuple[int, ...]) -> Tree:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (*batch_shape, *leaf.shape)), tree)
