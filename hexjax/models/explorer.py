"""The explorer's policy: HEX-RL's graph attention, choosing among listed commands."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.attention import HierarchicalAttention, side_by_side, summed
from hexjax.models.base import Agent, score_features
from hexjax.models.decoder import UNAFFORDED, UNATTENDED, has_slots, word_attention
from hexjax.models.graph_attention import real_nodes
from hexjax.models.importance import node_importance
from hexjax.models.memory import StepMemory
from hexjax.models.recipes import graph_encoder
from hexjax.models.structures import AgentSpec, Belief, Inputs, Needs, Split, Trace
from hexjax.models.text import TextBags
from hexjax.models.values import ValueDecoder

_REPEATS = 16  # more count alike
_SCORE_CODES = 64
_ROLES = 16  # a node affords templates through a few roles, at a tenth of the cost


class ListDecoder(ValueDecoder):
    """A command's logit is the sum of its parts', and each part points at the graph's nodes."""

    slots: tuple[int, ...]
    num_words: int
    sharpness: float = 4.0
    """Multiplies the logits in play, since one slip in hundreds of steps can cost the game."""

    def setup(self) -> None:
        flat = nn.initializers.normal(0.01)
        self.template_head = nn.Dense(len(self.slots), kernel_init=flat)
        self.word_heads = nn.DenseGeneral((2, self.num_words), kernel_init=flat)

    def __call__(self, belief: Belief, command: Array) -> Array:
        """[] the log-probability of a listed command [3] at a sharpness of 1, to learn from."""
        valid, logits = self.valid_logits(belief)
        place = jnp.argmax((valid == command).all(axis=-1))
        return nn.log_softmax(logits / self.sharpness)[place]

    def logits(self, belief: Belief, commands: Array) -> Array:
        assert belief.template_attention is not None and belief.word_attention is not None
        template, words = commands[:, 0], commands[:, 1:]
        of_template = self.template_head(belief.state)[template]
        of_template += jnp.log(belief.template_attention[template] + UNAFFORDED)
        of_words = self.word_heads(belief.state)[jnp.arange(2), words]
        of_words += jnp.log(belief.word_attention[words] + UNATTENDED)
        is_filled = has_slots(self.slots, template)
        return self.sharpness * (of_template + (of_words * is_filled).sum(axis=-1))


class ExplorerAgent(Agent):
    """Its context (texts, score, repeats and memory) steers the attention, and does nothing else.

    Given any other way to the policy, the context does the graph's work, and reasons mislead.
    """

    subgraph_encoder: nn.Module
    graph_attention: nn.Module
    decoder: Any
    memory: StepMemory | None = None
    hidden_size: int = 128
    graph_size: int = 64
    context_dropout: float = 0.15
    """Of each whole part of the context, since chance changes any of them."""
    subgraphs: Split = "relations"

    @property
    def needs(self) -> Needs:
        return Needs(False, self.subgraphs, valid_actions=True, learning="imitation")

    def setup(self) -> None:
        size = self.hidden_size
        self.scores = nn.Embed(_SCORE_CODES, 16, embedding_init=nn.initializers.normal(1.0))
        self.join = nn.Sequential([nn.Dense(size), nn.LayerNorm(), nn.gelu])
        self.query = nn.Dense(self.graph_size)
        self.of_graph, self.mix = nn.Dense(size, use_bias=False), nn.Dense(size, use_bias=False)
        self.role = nn.Sequential([nn.Dense(_ROLES), nn.softmax])
        shape = _ROLES, len(self.decoder.slots)
        self.of_roles = self.param("of_roles", nn.initializers.normal(1.0), shape)
        self.critic = nn.Sequential([nn.Dense(size), nn.relu, nn.Dense(1)])

    @nn.nowrap
    def initial_carry(self, batch_size: int) -> Array:
        return (self.memory or self.text_encoder).initial_carry(batch_size)

    def __call__(
        self, carry: Array, inputs: Inputs, keys: Array | None = None
    ) -> tuple[Array, Belief, Trace]:
        recalled = reads = writes = None
        if self.memory:
            carry, recalled, reads, writes = self.memory(
                carry, inputs.tokens, inputs.lengths, inputs.is_first
            )
        beliefs, trace = self._believe_with(inputs, recalled, keys)
        return carry, beliefs, trace.replace(read_weights=reads, write_weights=writes)

    def study(
        self, inputs: Inputs, past: tuple[Array, Array, Array] | None, keys: Array | None
    ) -> tuple[Belief, Trace]:
        """For imitation, the beliefs at any steps [Q, B]. `past` is for `StepMemory.recall_at`."""
        recalled = self.memory.recall_at(*past) if self.memory and past else None
        return self._believe_with(inputs, recalled, keys)

    def believe(self, inputs: Inputs, tokens: Array, key: Array | None) -> tuple[Belief, Trace]:
        """`tokens` [4, D] has a vector for each text, and a fifth from the memory if any."""
        graph_key, context_key = [None] * 2 if key is None else jax.random.split(key)
        context = self._context(inputs, tokens, context_key)
        query, parts = self.query(context), inputs.subgraphs
        nodes, edges = self.subgraph_encoder(parts, graph_key)
        homes = parts.nodes.subgraph
        _, on_nodes, on_subgraphs = self.graph_attention(query, nodes, homes, real_nodes(parts))
        attended = nodes, homes, on_nodes, on_subgraphs
        read = side_by_side(*attended) if self.subgraphs == "places" else 3 * summed(*attended)
        state = self.of_graph(read)
        state = state + nn.gelu(self.mix(state))
        roles, of_roles = self.role(nodes), nn.softmax(self.of_roles)
        trace = Trace(None, on_nodes, on_subgraphs, edges, affordances=roles @ of_roles)
        importance, num_words = node_importance(trace, parts), self.decoder.num_words
        belief = Belief(
            state=state,
            word_mask=jnp.ones(num_words, bool),
            value=self.critic(jax.lax.stop_gradient(jnp.append(state, context)))[0],
            word_attention=word_attention(parts.nodes.words, importance, num_words),
            valid_actions=inputs.valid_actions,
            template_attention=importance @ roles @ of_roles,
        )
        return belief, trace

    def _believe_with(
        self, inputs: Inputs, recalled: Array | None, keys: Array | None
    ) -> tuple[Belief, Trace]:
        texts = self.text_encoder(inputs.tokens, inputs.lengths)
        if recalled is not None:
            texts = jnp.concatenate([texts, recalled[..., None, :]], axis=-2)
        return self.believe_all(inputs, texts, keys)

    def _context(self, inputs: Inputs, texts: Array, key: Array | None) -> Array:
        repeats = 0 if inputs.repeats is None else jnp.minimum(inputs.repeats, _REPEATS - 1)
        score = jnp.append(score_features(inputs.score), self.scores(inputs.score % _SCORE_CODES))
        parts = [*texts, score, 4 * nn.one_hot(repeats, _REPEATS)]
        if key is not None:
            is_kept = jax.random.bernoulli(key, 1 - self.context_dropout, (len(parts),))
            parts = [part * kept for part, kept in zip(parts, is_kept, strict=True)]
        return self.join(jnp.concatenate(parts))


def explorer(spec: AgentSpec) -> ExplorerAgent:
    """The policy of `--agent explorer`. Any agent that imitates gets its search."""
    has_memory, sharpness = spec.memory == "dnc", 5.0 if spec.distant_facts else 1.0
    return ExplorerAgent(
        text_encoder=TextBags(spec.num_pieces, spec.embedding_size),
        subgraph_encoder=graph_encoder(spec),
        graph_attention=HierarchicalAttention(standardised=True, sharpness=sharpness),
        decoder=ListDecoder(spec.slots, spec.num_words),
        memory=StepMemory(spec.num_pieces, spec.embedding_size) if has_memory else None,
        hidden_size=spec.hidden_size,
        graph_size=spec.graph_size,
        subgraphs="places" if spec.distant_facts else "relations",
    )
