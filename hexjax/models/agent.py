"""The HEX-RL agent: a composition of the encoders, both attention stages, decoder and critic."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.attention import (
    DotProductAttention,
    HierarchicalAttention,
    TextAttention,
    side_by_side,
)
from hexjax.models.base import Agent, score_features
from hexjax.models.decoder import CommandDecoder, graph_mask, undrawn_dropout, word_attention
from hexjax.models.graph_attention import GraphEncoder, graph_of_nodes, mean_of_nodes, real_nodes
from hexjax.models.importance import node_importance
from hexjax.models.structures import AgentSpec, Belief, Inputs, Needs, Split, Trace
from hexjax.models.text import (
    BagTextEncoder,
    CarriedTextEncoder,
    DistinctTextEncoder,
    EmbeddingTextEncoder,
)


class HexAgent(Agent):
    """Figure 2 of the paper. Any part can be replaced by a module with the same signature."""

    graph_encoder: nn.Module
    subgraph_encoder: nn.Module | None
    """None for one like `graph_encoder`, with weights of its own."""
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
    roles: int = 0
    """A node affords templates through so many roles; with 0, directly."""

    @property
    def needs(self) -> Needs:
        # The sub-graphs by place hold every fact, so they stand for the whole graph too.
        return Needs(graph=self.subgraphs != "places", subgraphs=self.subgraphs)

    def setup(self) -> None:
        self.of_subgraphs = self.subgraph_encoder or self.graph_encoder.copy(
            name="subgraph_encoder"
        )
        self.join = nn.Sequential([nn.Dense(self.hidden_size), nn.LayerNorm(), nn.tanh])
        if self.grounded:
            num_templates = self.num_templates or len(self.decoder.slots)
            self.afford = nn.Sequential([nn.Dense(self.roles or num_templates), nn.softmax])
            if self.roles:
                shape = self.roles, num_templates
                self.of_roles = self.param("of_roles", nn.initializers.normal(1.0), shape)
        self.critic = nn.Sequential([nn.Dense(self.hidden_size), nn.relu, nn.Dense(1)])

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        graph_key, subgraph_key, mask_key = [None] * 3 if key is None else jax.random.split(key, 3)
        parts = inputs.subgraphs
        nodes, edges = self.of_subgraphs(parts, subgraph_key)
        whole, all_nodes, graph_edges = parts, nodes, None
        if self.needs.graph:
            whole = inputs.graph
            all_nodes, graph_edges = self.graph_encoder(whole, graph_key)
        is_token = jnp.arange(len(tokens)) < inputs.lengths.sum()
        query, on_tokens = self.text_attention(mean_of_nodes(whole, all_nodes), tokens, is_token)
        joint, on_nodes, on_subgraphs = self.graph_attention(
            query, nodes, graph_of_nodes(parts), real_nodes(parts)
        )
        trace = Trace(on_tokens, on_nodes, on_subgraphs, edges, graph_edges)
        on_words = on_templates = None
        if self.grounded:
            joint -= query  # given the text itself, the policy learns to do without the graph
            if self.subgraphs == "places":
                joint = side_by_side(nodes, graph_of_nodes(parts), on_nodes, on_subgraphs)
            importance, afforded = node_importance(trace, parts), self.afford(nodes)
            on_templates = self._templates(importance @ afforded)
            on_words = word_attention(parts.nodes.words, importance, self.decoder.num_words)
            trace = trace.replace(affordances=self._templates(afforded))
        state = self.join(jnp.append(joint, score_features(inputs.score)))
        mask = graph_mask(whole.nodes.words, self.decoder.num_words, self.mask_dropout, mask_key)
        # The critic explains nothing, so it may read the text, which speeds learning.
        value = self.critic(jnp.append(state, jnp.tanh(query)) if self.grounded else state)[0]
        belief = Belief(state, mask, value, on_words, template_attention=on_templates)
        return belief.replace(mask_dropout=undrawn_dropout(self.mask_dropout, key)), trace

    def _templates(self, afforded: Array) -> Array:
        """[..., A] from distributions over the roles, if there are any."""
        return afforded @ nn.softmax(self.of_roles) if self.roles else afforded


def text_encoder(spec: AgentSpec) -> nn.Module:
    """The encoder that the run's settings name, in their sizes."""
    if spec.text_encoder == "bags":
        return BagTextEncoder(spec.num_pieces, spec.graph_size)
    kind = CarriedTextEncoder if spec.text_encoder == "carried" else DistinctTextEncoder
    return kind(spec.num_pieces, spec.embedding_size, spec.hidden_size, spec.graph_size)


def graph_encoder(spec: AgentSpec) -> GraphEncoder:
    sizes = (spec.num_pieces, spec.num_relations, spec.node_size, spec.graph_size, spec.heads)
    return GraphEncoder(*sizes, spec.graph_dropout)


def command_decoder(spec: AgentSpec) -> CommandDecoder:
    return CommandDecoder(spec.slots, spec.num_words, spec.hidden_size)


def hex_rl(spec: AgentSpec) -> HexAgent:
    """HEX-RL, grounded or as in the paper. A variant is `hex_rl(spec).clone(...)`."""
    # A grounded policy uses the text only to steer its attention, which needs no GRU.
    has_context = spec.text_encoder or not spec.grounded
    by_place = spec.grounded and spec.distant_facts
    embeddings = EmbeddingTextEncoder(spec.num_pieces, spec.graph_size)
    return HexAgent(
        text_encoder=text_encoder(spec) if has_context else embeddings,
        graph_encoder=graph_encoder(spec),
        subgraph_encoder=None,
        text_attention=TextAttention(spec.grounded) if has_context else DotProductAttention(),
        graph_attention=HierarchicalAttention(spec.grounded, 5.0 if by_place else 1.0),
        decoder=command_decoder(spec),
        hidden_size=spec.hidden_size,
        mask_dropout=spec.mask_dropout,
        grounded=spec.grounded,
        subgraphs="places" if by_place else "relations",
        num_templates=len(spec.slots),
        roles=spec.roles,
    )
