"""The HEX-RL agent: a composition of the encoders, both attention stages, decoder and critic."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.attention import HierarchicalAttention, TextAttention
from hexjax.models.base import Agent, score_features
from hexjax.models.decoder import CommandDecoder, graph_mask, word_attention
from hexjax.models.graph_attention import GraphEncoder, graph_of_nodes, mean_of_nodes, real_nodes
from hexjax.models.importance import node_importance
from hexjax.models.prefixes import on_prefix
from hexjax.models.structures import AgentSpec, Belief, Inputs, Needs, Split, Trace
from hexjax.models.text import CarriedTextEncoder, DistinctTextEncoder


class HexAgent(Agent):
    """Figure 2 of the paper. Any part can be replaced by a module with the same signature."""

    graph_encoder: nn.Module
    subgraph_encoder: nn.Module
    text_attention: nn.Module
    graph_attention: nn.Module
    decoder: Any
    hidden_size: int = 100
    mask_dropout: float = 0.1
    grounded: bool = False
    """Whether the policy gets only what was read from the sub-graphs, and points at their nodes."""
    subgraphs: Split = "relations"
    num_templates: int | None = None
    """For a grounded agent's affordances, if the decoder has no `slots` to count."""

    @property
    def needs(self) -> Needs:
        return Needs(subgraphs=self.subgraphs)

    def setup(self) -> None:
        self.join = nn.Sequential([nn.Dense(self.hidden_size), nn.LayerNorm(), nn.tanh])
        if self.grounded:
            num_templates = self.num_templates or len(self.decoder.slots)
            self.afford = nn.Sequential([nn.Dense(num_templates), nn.softmax])
        self.critic = nn.Sequential([nn.Dense(self.hidden_size), nn.relu, nn.Dense(1)])

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        graph_key, subgraph_key, mask_key = [None] * 3 if key is None else jax.random.split(key, 3)
        nodes, graph_edges = self.graph_encoder(inputs.graph, graph_key)
        is_token = jnp.arange(len(tokens)) < inputs.lengths.sum()
        whole = mean_of_nodes(inputs.graph, nodes)
        query, on_tokens = self.text_attention(whole, tokens, is_token)
        # Training reads no trace, so the padded work that only fills one is compiled away.
        if key is not None and type(self.text_attention) is TextAttention:
            query = on_prefix(self.text_attention, _query, is_token, tokens, whole)

        nodes, edges = self.subgraph_encoder(inputs.subgraphs, subgraph_key)
        is_node = real_nodes(inputs.subgraphs)
        joint, on_nodes, on_subgraphs = self.graph_attention(
            query, nodes, graph_of_nodes(inputs.subgraphs), is_node
        )
        trace = Trace(on_tokens, on_nodes, on_subgraphs, edges, graph_edges)
        on_words = on_templates = None
        if self.grounded:
            joint -= query  # given the text itself, the policy learns to do without the graph
            importance = node_importance(trace, inputs.subgraphs)
            affordances = self.afford(nodes)
            trace, on_templates = trace.replace(affordances=affordances), importance @ affordances
            if key is not None and type(self.graph_attention) is HierarchicalAttention:
                on_templates = on_prefix(self.afford, _afforded, is_node, (nodes, importance))
            on_words = word_attention(
                inputs.subgraphs.nodes.words, importance, self.decoder.num_words
            )
        state = self.join(jnp.append(joint, score_features(inputs.score)))
        words = inputs.graph.nodes.words
        mask = graph_mask(words, self.decoder.num_words, self.mask_dropout, mask_key)
        # The critic explains nothing, so it may read the text, which speeds learning.
        value = self.critic(jnp.append(state, jnp.tanh(query)) if self.grounded else state)[0]
        return Belief(state, mask, value, on_words, template_attention=on_templates), trace


def _query(attention: TextAttention, is_token: Array, tokens: Array, whole: Array) -> Array:
    return attention(whole, tokens, is_token)[0]


def _afforded(afford: nn.Module, is_node: Array, rows: tuple[Array, Array]) -> Array:
    nodes, importance = rows
    return importance @ afford(nodes)


def text_encoder(spec: AgentSpec) -> nn.Module:
    """The one that the run's settings name, in their sizes."""
    reader = {"carried": CarriedTextEncoder, "distinct": DistinctTextEncoder}[spec.text_encoder]
    return reader(spec.num_pieces, spec.embedding_size, spec.hidden_size, spec.graph_size)


def graph_encoder(spec: AgentSpec) -> GraphEncoder:
    sizes = (spec.num_pieces, spec.num_relations, spec.node_size, spec.graph_size, spec.heads)
    return GraphEncoder(*sizes, spec.graph_dropout)


def command_decoder(spec: AgentSpec) -> CommandDecoder:
    return CommandDecoder(spec.slots, spec.num_words, spec.hidden_size)


def hex_rl(spec: AgentSpec) -> HexAgent:
    """The paper's agent. A variant is a function like this one: `hex_rl(spec).clone(...)`."""
    return HexAgent(
        text_encoder=text_encoder(spec),
        graph_encoder=graph_encoder(spec),
        subgraph_encoder=graph_encoder(spec),
        text_attention=TextAttention(standardised=spec.grounded),
        graph_attention=HierarchicalAttention(standardised=spec.grounded),
        decoder=command_decoder(spec),
        hidden_size=spec.hidden_size,
        mask_dropout=spec.mask_dropout,
        grounded=spec.grounded,
        num_templates=len(spec.slots),
    )
