"""The Q-networks of runs: a DNC or a plain LSTM, behind what its environment needs."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from memjax.dnc.core import Params, without_output
from memjax.dnc.modules import DNC, LSTM

_TURNS = (0.5, 2.0, 8.0)  # of the clock's hands in the longest episode
_CUE, _SYMBOL, _AT_START, _AT_JUNCTION = range(4)  # then the previous action
# The cue and the junction are seen once an episode, and must not drown in what is seen throughout.
_RARE_GAIN, _COMMON_GAIN = 8.0, 0.43
# Where the memory stores the symbol itself, the controller needs little of it; and a controller
# that sees it loudly learns the replayed mazes by heart.
_QUIET_SYMBOL_GAIN, _STORED_SYMBOL_GAIN = 0.03, 6.0


class ClockedNetwork(nn.Module):
    """Tells its core the time, which a feedforward controller cannot count. Called as `DNC` is."""

    core: DNC | LSTM
    max_steps: int
    hidden_inputs: int = 0
    """How many of the last inputs, such as the previous action, the core does not see."""

    def __call__(
        self, inputs: Array, mask: Array | None = None, state: tuple | None = None, **options: Any
    ) -> tuple:
        time, inner = (0, None) if state is None else state
        is_real = jnp.ones(inputs.shape[:-1], bool) if mask is None else mask
        times = jnp.expand_dims(time, -1) + is_real.cumsum(axis=-1)
        angles = 2 * jnp.pi * times[..., None] / self.max_steps * jnp.array(_TURNS)
        seen = inputs[..., : inputs.shape[-1] - self.hidden_inputs]
        seen = jnp.concatenate([seen, 0.3 * jnp.cos(angles), 0.3 * jnp.sin(angles)], axis=-1)
        values, inner, trace = self.core(seen, mask, inner, **options)
        return values, (times[..., -1], inner), trace

    @nn.nowrap
    def initial_state(self) -> object:
        return jnp.zeros((), int), self.core.initial_state()


def zeroed(params: Params, part: str) -> Params:
    """A `ClockedNetwork` DNC's parameters without "reads", or "bypass", at its output."""
    return {"params": {"core": without_output(params["params"]["core"], part)}}


class MazeNetwork(nn.Module):
    """Scales the T-maze's observation and the previous action. Called as `DNC` is."""

    core: DNC | LSTM

    def __call__(self, inputs: Array, *args: Any, **kwargs: Any) -> tuple:
        stores_inputs = isinstance(self.core, DNC) and self.core.config.input_columns > 0
        in_corridor = 1 - inputs[..., _AT_START] - inputs[..., _AT_JUNCTION]
        centred = inputs.at[..., _SYMBOL].set((2 * inputs[..., _SYMBOL] - 1) * in_corridor)
        symbol_gain = _QUIET_SYMBOL_GAIN if stores_inputs else _COMMON_GAIN
        gains = [_RARE_GAIN, symbol_gain, _COMMON_GAIN, _RARE_GAIN] + [_COMMON_GAIN] * 4
        result = self.core(centred * jnp.array(gains), *args, **kwargs)
        if stores_inputs and self.is_initializing():
            self._begin_by_storing_the_symbol()
        return result

    def _begin_by_storing_the_symbol(self) -> None:
        interface: dict[str, Array] = self.core.get_variable("params", "interface")
        weights = interface["input_columns"]
        of_symbol = weights[_SYMBOL] * _STORED_SYMBOL_GAIN / _QUIET_SYMBOL_GAIN
        weights = jnp.zeros_like(weights).at[_SYMBOL].set(of_symbol)
        self.core.put_variable("params", "interface", interface | {"input_columns": weights})

    @nn.nowrap
    def initial_state(self) -> object:
        return self.core.initial_state()
