"""An agent with no attention stages: texts, graph and score side by side."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.base import Agent, score_features
from hexjax.models.decoder import graph_mask
from hexjax.models.graph_attention import mean_of_nodes
from hexjax.models.structures import Belief, Inputs, Needs, Trace
from hexjax.models.values import ValueDecoder


class FlatAgent(Agent):
    """Joins each text's last vector, the mean of the graph's nodes and the score.

    Without a `graph_encoder` it has no graph mask either. With a `ValueDecoder` it is given the
    valid actions, and learns by Q-learning.
    """

    decoder: Any
    graph_encoder: nn.Module | None = None
    hidden_size: int | None = None
    """By default, the decoder's."""
    mask_dropout: float = 0.0

    @property
    def needs(self) -> Needs:
        has_values = isinstance(self.decoder, ValueDecoder)
        return Needs(
            graph=self.graph_encoder is not None,
            subgraphs=None,
            valid_actions=has_values,
            learning="q" if has_values else "a2c",
        )

    def setup(self) -> None:
        size = self.hidden_size or self.decoder.hidden_size
        self.join = nn.Sequential([nn.Dense(size), nn.LayerNorm(), nn.tanh])
        self.critic = nn.Sequential([nn.Dense(size), nn.relu, nn.Dense(1)])

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        lasts = tokens[jnp.cumsum(inputs.lengths) - 1] * (inputs.lengths > 0)[:, None]
        parts = [lasts.ravel(), score_features(inputs.score)]
        mask, dropout, on_edges = jnp.ones(self.decoder.num_words, bool), 0.0, None
        if self.graph_encoder is not None:
            graph_key, mask_key = [None] * 2 if key is None else jax.random.split(key)
            nodes, on_edges = self.graph_encoder(inputs.graph, graph_key)
            parts.append(mean_of_nodes(inputs.graph, nodes))
            mask = graph_mask(inputs.graph, len(mask), self.mask_dropout, mask_key)
            dropout = self.mask_dropout * (key is None)
        state = self.join(jnp.concatenate(parts))
        belief = Belief(
            state, mask, jnp.zeros(()), valid_actions=inputs.valid_actions, mask_dropout=dropout
        )
        if isinstance(self.decoder, ValueDecoder):
            value = self.decoder(belief, jnp.zeros(3, int)).best[0]
        else:
            value = self.critic(state)[0]
        return belief.replace(value=value), Trace(graph_edge_attention=on_edges)
