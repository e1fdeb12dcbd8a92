"""What every agent shares: the walk over steps and environments, and the way to its decoder."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.decoder import Distributions, each
from hexjax.models.structures import Belief, Inputs, Needs, Trace
from hexjax.models.subgraphs import split
from hexjax.models.values import QValues

_SCORE_DIGITS = 16  # a Z-machine's numbers are no wider


def score_features(score: Array) -> Array:
    """[17] the sign and binary digits of a score []."""
    digits = jnp.abs(score) >> jnp.arange(_SCORE_DIGITS) & 1
    return jnp.append(score < 0, digits).astype(float)


def needs_of(agent: nn.Module) -> Needs:
    """A module that does not say is taken to need what the paper's HEX-RL needs."""
    return getattr(agent, "needs", Needs())


class Agent(nn.Module):
    """A text encoder, then `believe` for each step of each environment, then a decoder."""

    text_encoder: Any

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        """One step of one environment, from its token vectors [K, C] and a key for dropout."""
        raise NotImplementedError

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Any:
        return self.text_encoder.initial_carry(batch_size)

    def __call__(
        self, carry: Any, inputs: Inputs, keys: Array | None = None
    ) -> tuple[Any, Belief, Trace]:
        """Reads T steps of B environments. `inputs`, the beliefs and the trace lead with [T, B].

        Args:
            carry: any pytree of arrays [B, ...], from `initial_carry` or the last call.
            keys: [T, B] for graph and mask dropout; None turns both off.
        """
        carry, tokens = self.text_encoder(carry, inputs.tokens, inputs.lengths, inputs.is_first)
        return carry, *self.believe_all(inputs, tokens, keys)

    def believe_all(
        self, inputs: Inputs, tokens: Array, keys: Array | None
    ) -> tuple[Belief, Trace]:
        """`believe` over the leading axes [T, B]."""
        steps = inputs.score.shape
        flat = jax.tree.map(
            lambda array: array.reshape(-1, *array.shape[2:]), (inputs, tokens, keys)
        )
        results = each(lambda agent, *one: agent._believe_split(*one))(self, *flat)
        beliefs, trace = jax.tree.map(lambda array: array.reshape(steps + array.shape[1:]), results)
        if self.is_initializing():
            self.decoder(jax.tree.map(lambda array: array[0, 0], beliefs), jnp.zeros(3, int))
        return beliefs, trace

    def _believe_split(
        self, inputs: Inputs, tokens: Array, key: Array | None
    ) -> tuple[Belief, Trace]:
        by = needs_of(self).subgraphs
        subgraphs = split(inputs.graph, by) if by else None
        belief, trace = self.believe(inputs.replace(subgraphs=subgraphs), tokens, key)
        return belief, trace.replace(subgraphs=subgraphs)

    def sample(self, beliefs: Belief, keys: Array) -> Array:
        """Draws commands [B, 3] from beliefs [B] with keys [B]."""
        return each(lambda agent, *one: agent.decoder.sample(*one))(self, beliefs, keys)

    def distributions(self, beliefs: Belief, commands: Array) -> Distributions:
        """For A2C: the distributions [B] along given commands [B, 3]."""
        return each(lambda agent, *one: agent.decoder(*one))(self, beliefs, commands)

    def q_values(self, beliefs: Belief, commands: Array) -> QValues:
        """For Q-learning: the values [B] of given commands [B, 3], and of the best ones."""
        return each(lambda agent, *one: agent.decoder(*one))(self, beliefs, commands)

    def score(self, beliefs: Belief, commands: Array) -> Array:
        """Log-probabilities [B, M] of lists of commands [B, M, 3], padded with -1."""
        return each(lambda agent, *one: agent.decoder.score(*one))(self, beliefs, commands)

    def likeliest(self, beliefs: Belief, count: int) -> tuple[Array, Array]:
        """The likeliest commands [B, count, 3] and their probabilities [B, count]."""
        return each(lambda agent, belief: agent.decoder.likeliest(belief, count))(self, beliefs)
