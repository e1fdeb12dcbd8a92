"""memjax's DNC over the steps of a game."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from hexjax.models.text import TextBags, reset_where
from memjax import DNC, DNCConfig
from memjax.dnc.core import empty_state

# An episode has a cell for each step. Among so many, only a strong key can single one out.
_SIZES = DNCConfig(hidden_size=48, cells=768, word_size=24, read_strength=10.0, bypass_dropout=0.0)


class StepMemory(nn.Module):
    """Writes each step's four texts, and reads for the policy. The carry is its flattened state."""

    num_pieces: int
    output_size: int
    config: DNCConfig = _SIZES
    bag_size: int = 12

    def setup(self) -> None:
        self.bags = TextBags(self.num_pieces, self.bag_size)
        self.dnc = DNC(self.output_size, self.config)

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, ravel_pytree(empty_state(self.config))[0].size))

    def __call__(
        self, carry: Array, tokens: Array, lengths: Array, is_first: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Returns the carry, outputs [T, B, D], read weights [T, B, R, N] and writes [T, B, N]."""
        unravel = jax.vmap(ravel_pytree(empty_state(self.config))[1])

        def step(dnc: DNC, carry: Array, at: tuple[Array, Array]) -> tuple[Array, tuple]:
            outputs, state, trace = dnc(at[0][:, None], state=unravel(reset_where(at[1], carry)))
            results = outputs[:, 0], trace.read_weights[:, 0], trace.write_weights[:, 0]
            return jax.vmap(lambda one: ravel_pytree(one)[0])(state), results

        over_steps = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
        steps = self._features(tokens, lengths), is_first
        carry, (outputs, reads, writes) = over_steps(self.dnc, carry, steps)
        return carry, outputs, reads, writes

    def recall_at(self, tokens: Array, lengths: Array, places: Array) -> Array:
        """The same outputs [Q, B, D] at `places` [Q, B] of whole episodes, by the fast path.

        Args:
            tokens: [T, B, K], each episode from its opening.
            lengths: [T, B, 4].
        """
        features = self._features(tokens, lengths).swapaxes(0, 1)
        return self.dnc(features, read_at=places.T)[0].swapaxes(0, 1)

    def _features(self, tokens: Array, lengths: Array) -> Array:
        return self.bags(tokens, lengths).reshape(*tokens.shape[:-1], -1)
