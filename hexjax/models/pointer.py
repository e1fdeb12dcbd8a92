"""A decoder with no weight for any word: it points at nodes, so it can name what it never met."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.decoder import MASKED, StepwiseDecoder, word_attention
from hexjax.models.structures import Belief

_LEAST = 1e-18  # of a probability, so that its logarithm is finite


class PointerDecoder(StepwiseDecoder):
    """Attention picks a node, which affords the template and gives the first word.

    The second word is that of another node, chosen by its vector and by its triples with the first.
    """

    num_relations: int = 1

    def setup(self) -> None:
        size, wide = self.hidden_size, nn.initializers.normal(1.0)
        self.template_embedding = nn.Embed(len(self.slots), size, embedding_init=wide)
        self.of_first = nn.Dense(size, use_bias=False)
        self.query = nn.Dense(size + self.num_relations, kernel_init=nn.initializers.normal(0.1))

    def templates(self, belief: Belief) -> Array:
        return nn.log_softmax(jnp.log(jnp.asarray(belief.template_attention) + _LEAST))

    def first_words(self, belief: Belief, template: Array) -> Array:
        return self._words(belief, belief.pointing.affordances[:, template])

    def second_words(self, belief: Belief, template: Array, first: Array) -> Array:
        graph = belief.pointing.graph
        is_first = (graph.nodes.words == first).any(axis=-1) & belief.pointing.is_real
        vector = is_first @ belief.pointing.nodes / jnp.maximum(is_first.sum(), 1)
        query = self.query(nn.relu(self.of_first(vector) + self.template_embedding(template)))
        of_node, of_relations = jnp.split(query, [self.hidden_size])
        is_linked = is_first[graph.senders] & (graph.edges > 0)
        links = jnp.where(is_linked, of_relations[graph.edges], 0)
        logits = (belief.pointing.nodes @ of_node).at[graph.receivers].add(links)
        return self._words(belief, nn.softmax(jnp.where(belief.pointing.is_real, logits, MASKED)))

    def gumbel_noise(self, key: Array) -> list[Array]:
        """In one draw, since each is a loop on a CPU."""
        noise = jax.random.gumbel(key, [2 * self.num_words + len(self.slots)])
        *for_words, for_template = jnp.split(noise, [self.num_words, 2 * self.num_words])
        return [for_template, *for_words]

    def _words(self, belief: Belief, weights: Array) -> Array:
        """Log-probabilities [V], in proportion to the `weights` [N] of the nodes that have each."""
        odds = word_attention(belief.pointing.graph.nodes.words, weights, self.num_words)
        odds += jax.lax.stop_gradient(_LEAST * weights.sum() + _LEAST)
        return nn.log_softmax(jnp.where(belief.word_mask, jnp.log(odds), MASKED))
