"""The modified T-maze of La Rosa et al. (2020), in pure JAX, and its network.

    position   0      1 ... L      L + 1
               start  corridor     junction, with one arm north and one south

Each corridor cell shows a symbol. The start shows which of them names the rewarded arm.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from memjax.dnc.modules import DNC, LSTM
from memjax.rl.environment import Rollout
from memjax.tracking.history import step_relevance
from runjax.errors import UserError
from runjax.settings import require_at_least, require_types

NORTH, EAST, SOUTH, WEST = range(4)
RIGHT_TURN_REWARD = 4.0
WRONG_TURN_REWARD = -0.1
WALL_REWARD = -0.5  # the paper states none
MATCHED_CELLS = 2
_CUE, _SYMBOL, _AT_START, _AT_JUNCTION = range(4)  # then the previous action
# The cue and the junction are seen once an episode, and must not drown in what is seen throughout.
_RARE_GAIN, _COMMON_GAIN = 8.0, 0.43
# Where the memory stores the symbol itself, the controller needs little of it; and a controller
# that sees it loudly learns the replayed mazes by heart.
_QUIET_SYMBOL_GAIN, _STORED_SYMBOL_GAIN = 0.03, 6.0


class MazeState(struct.PyTreeNode):
    symbols: Array  # [L + 2] by position, True for north; False at the start and the junction
    relevant: Array  # [], the position, 1 to L, whose symbol counts
    position: Array  # []


@dataclasses.dataclass(frozen=True)
class TMaze:
    """An `Environment`. It shows [cue, symbol, at the start, at the junction], and no position.

    The cue is `relevant / corridor` at the start and zero elsewhere.
    """

    corridor: int = 25
    max_steps: int = 50
    num_actions = 4

    def __post_init__(self) -> None:
        require_types(self)
        require_at_least(self, 1, "corridor", "max_steps")
        if self.max_steps < self.corridor + 2:
            raise UserError(
                f"max_steps must be at least {self.corridor + 2} to finish a corridor of "
                f"{self.corridor}, got {self.max_steps}"
            )

    def reset(self, key: Array) -> tuple[MazeState, Array]:
        symbol_key, relevant_key = jax.random.split(key)
        symbols = jnp.pad(jax.random.bernoulli(symbol_key, shape=(self.corridor,)), 1)
        relevant = jax.random.randint(relevant_key, (), 1, self.corridor + 1)
        state = MazeState(symbols, relevant, jnp.zeros_like(relevant))
        return state, self._observe(state)

    def step(
        self, key: Array, state: MazeState, action: Array
    ) -> tuple[MazeState, Array, Array, Array]:
        at_junction = state.position == self.corridor + 1
        turned = at_junction & ((action == NORTH) | (action == SOUTH))
        move = (action == EAST).astype(int) - (action == WEST).astype(int)
        position = jnp.clip(state.position + move, 0, self.corridor + 1)
        is_right = (action == NORTH) == state.symbols[state.relevant]
        reward = jnp.where(
            turned,
            jnp.where(is_right, RIGHT_TURN_REWARD, WRONG_TURN_REWARD),
            jnp.where(position == state.position, WALL_REWARD, 0.0),
        )
        state = state.replace(position=position)
        return state, self._observe(state), reward, turned

    def episode_scores(self, rollout: Rollout) -> dict[str, Array]:
        """Whether the agent turned the right way and, if it has a memory, the paper's matching.

        That is 1 if one of the two cells most read on reaching the junction was written at the
        relevant position, a share of 1 if that hangs on a tie, and otherwise 0.
        """
        episode, states, trace = rollout.episode, rollout.states, rollout.trace
        scores = {"success_rate": (episode.rewards == RIGHT_TURN_REWARD).any()}
        if trace is None:
            return scores
        at_junction = episode.mask & (states.position == self.corridor + 1)
        arrival = at_junction.argmax()[None]
        on_arrival = trace.replace(read_weights=trace.read_weights[arrival])
        votes = step_relevance(on_arrival, MATCHED_CELLS, read_at=arrival)[0]
        on_relevant = jnp.where(states.position == states.relevant, votes, 0).sum()
        return scores | {"matching_accuracy": at_junction.any() * jnp.minimum(on_relevant, 1)}

    def _observe(self, state: MazeState) -> Array:
        at_start = state.position == 0
        cue = at_start * state.relevant / self.corridor
        symbol = state.symbols[state.position]
        return jnp.array([cue, symbol, at_start, state.position == self.corridor + 1], float)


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
