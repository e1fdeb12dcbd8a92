"""The HEX-RL agent: a composition of the encoders, both attention stages, decoder and critic."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.attention import HierarchicalAttention, TextAttention
from hexjax.models.decoder import CommandDecoder, Distributions, graph_mask, word_attention
from hexjax.models.graph_attention import GraphEncoder, graph_of_nodes, real_nodes
from hexjax.models.importance import node_importance
from hexjax.models.structures import AgentSpec, Belief, Inputs, Trace
from hexjax.models.text import CarriedTextEncoder, DistinctTextEncoder

_SCORE_DIGITS = 16  # a Z-machine's numbers are no wider


def score_features(score: Array) -> Array:
    """[17] the sign and binary digits of a score []."""
    digits = jnp.abs(score) >> jnp.arange(_SCORE_DIGITS) & 1
    return jnp.append(score < 0, digits).astype(float)


def _each(method: Callable[..., Any]) -> Callable[..., Any]:
    """Maps a function of a module over a leading axis, with the parameters shared."""
    return nn.vmap(method, variable_axes={"params": None}, split_rngs={"params": False})


class HexAgent(nn.Module):
    """Figure 2 of the paper. Any part can be replaced by a module with the same signature."""

    text_encoder: Any
    graph_encoder: nn.Module
    subgraph_encoder: nn.Module
    text_attention: nn.Module
    graph_attention: nn.Module
    decoder: Any
    hidden_size: int = 100
    mask_dropout: float = 0.1
    grounded: bool = False
    """Whether the policy gets only what was read from the sub-graphs, and points at their nodes."""

    def setup(self) -> None:
        self.join = nn.Sequential([nn.Dense(self.hidden_size), nn.LayerNorm(), nn.tanh])
        self.critic = nn.Sequential([nn.Dense(self.hidden_size), nn.relu, nn.Dense(1)])

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return self.text_encoder.initial_carry(batch_size)

    def __call__(
        self, carry: Array, inputs: Inputs, keys: Array | None = None
    ) -> tuple[Array, Belief, Trace]:
        """Reads T steps of B environments. `inputs`, the beliefs and the trace lead with [T, B].

        Args:
            carry: [B, ...] from `initial_carry` or the last call.
            keys: [T, B] for graph and mask dropout; None turns both off.
        """
        carry, tokens = self.text_encoder(carry, inputs.tokens, inputs.lengths, inputs.is_first)
        steps = inputs.score.shape
        flat = jax.tree.map(
            lambda array: array.reshape(-1, *array.shape[2:]), (inputs, tokens, keys)
        )
        results = _each(HexAgent._believe)(self, *flat)
        beliefs, trace = jax.tree.map(lambda array: array.reshape(steps + array.shape[1:]), results)
        if self.is_initializing():
            self.decoder(jax.tree.map(lambda array: array[0, 0], beliefs), jnp.zeros(3, int))
        return carry, beliefs, trace

    def sample(self, beliefs: Belief, keys: Array) -> Array:
        """Draws commands [B, 3] from beliefs [B] with keys [B]."""
        return _each(lambda agent, *one: agent.decoder.sample(*one))(self, beliefs, keys)

    def distributions(self, beliefs: Belief, commands: Array) -> Distributions:
        """For beliefs [B], the distributions [B] along given commands [B, 3]."""
        return _each(lambda agent, *one: agent.decoder(*one))(self, beliefs, commands)

    def score(self, beliefs: Belief, commands: Array) -> Array:
        """Log-probabilities [B, M] of lists of commands [B, M, 3], padded with -1."""
        return _each(lambda agent, *one: agent.decoder.score(*one))(self, beliefs, commands)

    def likeliest(self, beliefs: Belief, count: int) -> tuple[Array, Array]:
        """The likeliest commands [B, count, 3] and their probabilities [B, count]."""
        return _each(lambda agent, belief: agent.decoder.likeliest(belief, count))(self, beliefs)

    def _believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        graph_key, subgraph_key, mask_key = [None] * 3 if key is None else jax.random.split(key, 3)
        nodes, graph_edges = self.graph_encoder(inputs.graph, graph_key)
        is_node = real_nodes(inputs.graph)
        graph = is_node @ nodes / jnp.maximum(is_node.sum(), 1)
        is_token = jnp.arange(len(tokens)) < inputs.lengths.sum()
        query, on_tokens = self.text_attention(graph, tokens, is_token)

        nodes, edges = self.subgraph_encoder(inputs.subgraphs, subgraph_key)
        joint, on_nodes, on_subgraphs = self.graph_attention(
            query, nodes, graph_of_nodes(inputs.subgraphs), real_nodes(inputs.subgraphs)
        )
        trace, on_words = Trace(on_tokens, on_nodes, on_subgraphs, edges, graph_edges), None
        if self.grounded:
            joint -= query  # given the text itself, the policy learns to do without the graph
            importance = node_importance(trace, inputs.subgraphs)
            on_words = word_attention(
                inputs.subgraphs.nodes.words, importance, self.decoder.num_words
            )
        state = self.join(jnp.append(joint, score_features(inputs.score)))
        words = inputs.graph.nodes.words
        mask = graph_mask(words, self.decoder.num_words, self.mask_dropout, mask_key)
        return Belief(state, mask, self.critic(state)[0], on_words), trace


def hex_rl(spec: AgentSpec) -> HexAgent:
    """The paper's agent. A variant is a function like this one: `hex_rl(spec).clone(...)`."""
    reader = {"carried": CarriedTextEncoder, "distinct": DistinctTextEncoder}[spec.text_encoder]
    graph_sizes = (spec.num_pieces, spec.num_relations, spec.node_size, spec.graph_size, spec.heads)
    return HexAgent(
        text_encoder=reader(
            spec.num_pieces, spec.embedding_size, spec.hidden_size, spec.graph_size
        ),
        graph_encoder=GraphEncoder(*graph_sizes, spec.graph_dropout),
        subgraph_encoder=GraphEncoder(*graph_sizes, spec.graph_dropout),
        text_attention=TextAttention(standardised=spec.grounded),
        graph_attention=HierarchicalAttention(standardised=spec.grounded),
        decoder=CommandDecoder(spec.slots, spec.num_words, spec.hidden_size),
        hidden_size=spec.hidden_size,
        mask_dropout=spec.mask_dropout,
        grounded=spec.grounded,
    )
