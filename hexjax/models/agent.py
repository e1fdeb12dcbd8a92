"""The paper's HEX-RL: a composition of the encoders, both attention stages, decoder and critic."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.base import Agent, score_features
from hexjax.models.decoder import graph_mask
from hexjax.models.graph_attention import mean_of_nodes, real_nodes
from hexjax.models.structures import Belief, Inputs, Needs, Split, Trace


class HexAgent(Agent):
    """Figure 2 of the paper. Any part can be replaced by a module with the same signature."""

    graph_encoder: nn.Module
    subgraph_encoder: nn.Module | None
    """None for one like `graph_encoder`, with weights of its own."""
    text_attention: nn.Module | None
    graph_attention: nn.Module
    decoder: Any
    hidden_size: int = 100
    mask_dropout: float = 0.1
    subgraphs: Split = "relations"

    @property
    def needs(self) -> Needs:
        return Needs(subgraphs=self.subgraphs, text=self.text_attention is not None)

    def setup(self) -> None:
        twin = self.subgraph_encoder or self.graph_encoder.copy(name="subgraph_encoder")
        self.of_subgraphs = twin
        self.join = nn.Sequential([nn.Dense(self.hidden_size), nn.LayerNorm(), nn.tanh])
        self.critic = nn.Sequential([nn.Dense(self.hidden_size), nn.relu, nn.Dense(1)])

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        graph_key, mask_key = [None] * 2 if key is None else jax.random.split(key)
        _, _, joint, trace = self.attend(inputs, tokens, graph_key)
        state = self.join(jnp.append(joint, score_features(inputs.score)))
        return self.masked(inputs, state, self.critic(state)[0], mask_key), trace

    def attend(
        self, inputs: Inputs, tokens: Array, key: Array | None
    ) -> tuple[Array, Array, Array, Trace]:
        """Equations 1-6. Returns the sub-graphs' nodes g' [N, C], q [C], v [C] and the trace."""
        keys, parts = [None] * 2 if key is None else jax.random.split(key), inputs.subgraphs
        nodes, on_edges = self.of_subgraphs(parts, keys[0])
        summary, on_graph = mean_of_nodes(parts, nodes), None
        if self.subgraphs in ("relations", "history"):  # the others hold every fact themselves
            all_nodes, on_graph = self.graph_encoder(inputs.graph, keys[1])
            summary = mean_of_nodes(inputs.graph, all_nodes)
        query, on_tokens = summary, None
        if self.text_attention:
            is_token = jnp.arange(len(tokens)) < inputs.lengths.sum()
            query, on_tokens = self.text_attention(summary, tokens, is_token)
        joint, on_nodes, on_subgraphs = self.graph_attention(
            query, nodes, parts.nodes.subgraph, real_nodes(parts)
        )
        return nodes, query, joint, Trace(on_tokens, on_nodes, on_subgraphs, on_edges, on_graph)

    def masked(self, inputs: Inputs, state: Array, value: Array, key: Array | None) -> Belief:
        """A belief under the graph mask."""
        mask = graph_mask(inputs.graph, self.decoder.num_words, self.mask_dropout, key)
        return Belief(state, mask, value, mask_dropout=self.mask_dropout * (key is None))
