"""HEX-RL's two attention stages (equations 1-6), for one example. Each channel attends alone."""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from hexjax.models.graph_attention import masked_segment_softmax
from hexjax.models.layers import RowDense
from hexjax.models.structures import NUM_SUBGRAPHS


class AdditiveScores(nn.Module):
    """W tanh(W_item item + W_query query + b) + b', the form of equations 1-2 and 4-5."""

    standardised: bool = False
    """Of both terms. Otherwise the query grows until tanh saturates, and all items score alike."""
    sharpness: float = 1.0
    """Multiplies the spread of the logits at initialisation."""
    channels: int | None = None

    @nn.compact
    def __call__(self, query: Array, items: Array) -> Array:
        """From a query [C] and items [M, C] to logits [M, C]."""
        size = len(query)
        chex.assert_shape(items, (None, size))
        keys = RowDense(size, use_bias=False, name="item")(items)
        query = nn.Dense(size, name="query")(query)
        if self.standardised:
            keys, query = jax.nn.standardize(keys), jax.nn.standardize(query)
        init = nn.initializers.variance_scaling(self.sharpness**2, "fan_in", "truncated_normal")
        return RowDense(self.channels or size, kernel_init=init, name="logit")(
            jnp.tanh(keys + query)
        )


def masked_softmax(logits: Array, is_real: Array) -> Array:
    """A softmax down each column of `logits` [M, C], over the rows that are real [M]."""
    # A finite floor, since a column of nothing but -inf would give NaN.
    floored = logits + jnp.where(is_real, 0, -1e9)[:, None]
    weights = jnp.exp(floored - jax.lax.stop_gradient(floored.max(axis=0)))
    return weights * (is_real.any() / weights.sum(axis=0))


class TextAttention(nn.Module):
    """Equations 1-3, the paper's "LSTM attention": q = g + sum_i alpha_i * o_i over tokens."""

    standardised: bool = False

    @nn.compact
    def __call__(self, graph: Array, tokens: Array, is_real: Array) -> tuple[Array, Array]:
        """From g [C], o [K, C] and a mask [K] to q [C] and alpha [K, C]."""
        attention = masked_softmax(
            AdditiveScores(self.standardised, name="scores")(graph, tokens), is_real
        )
        return graph + (attention * tokens).sum(axis=0), attention


class DotProductAttention(nn.Module):
    """In place of `TextAttention`, at a fraction of its cost: H heads, and not one per channel."""

    heads: int = 4

    @nn.compact
    def __call__(self, graph: Array, tokens: Array, is_real: Array) -> tuple[Array, Array]:
        """From g [C], o [K, C] and a mask [K] to q [C] and alpha [K, H]."""
        size = tokens.shape[-1]
        queries = nn.DenseGeneral((size, self.heads), name="query")(graph)
        # With the heads first, no large product or gradient has to transpose the tokens.
        by_head = jax.lax.optimization_barrier(queries.T / size**0.5)
        logits = jnp.einsum("kc,hc->kh", tokens, by_head).T
        attention = nn.softmax(logits + jnp.where(is_real, 0, -1e9)) * is_real.any()
        attended = nn.Dense(len(graph), name="output")((attention @ tokens).ravel())
        return graph + attended, attention.T


class HierarchicalAttention(nn.Module):
    """Equations 4-6, first over the nodes of each sub-graph and then over the sub-graphs."""

    standardised: bool = False
    sharpness: float = 1.0
    """Of the untrained attention on nodes. If it is even, one fact of many is too faint."""
    channels: int | None = None
    """1 for a single attention, which all the channels share."""

    @nn.compact
    def __call__(
        self, query: Array, nodes: Array, subgraph: Array, is_real: Array
    ) -> tuple[Array, Array, Array]:
        """Returns v [C], and the attention on nodes [N, C] and on sub-graphs [4, C].

        Args:
            query: [C] q.
            nodes: [N, C] g'.
            subgraph: [N] which sub-graph each node is in; 4 for padding.
            is_real: [N].
        """
        count, scores = NUM_SUBGRAPHS + 1, functools.partial(AdditiveScores, self.standardised)
        logits = scores(self.sharpness, self.channels, name="nodes")(query, nodes)
        on_nodes = masked_segment_softmax(logits, is_real, subgraph, count)
        summaries = _summaries(nodes, subgraph, on_nodes)
        has_nodes = (is_real & (subgraph == jnp.arange(NUM_SUBGRAPHS)[:, None])).any(axis=1)
        logits = scores(1.0, self.channels, name="subgraphs")(query, summaries)
        on_subgraphs = masked_softmax(logits, has_nodes)
        return query + (on_subgraphs * summaries).sum(axis=0), on_nodes, on_subgraphs


def summed(nodes: Array, subgraph: Array, on_nodes: Array, on_subgraphs: Array) -> Array:
    """[C] the sum of equation 6. The arguments are those of `HierarchicalAttention`."""
    return (on_subgraphs * _summaries(nodes, subgraph, on_nodes)).sum(axis=0)


def side_by_side(nodes: Array, subgraph: Array, on_nodes: Array, on_subgraphs: Array) -> Array:
    """[4 * C] the terms of that sum, which would lose where each thing is."""
    summaries = jax.nn.standardize(_summaries(nodes, subgraph, on_nodes))
    return (NUM_SUBGRAPHS * on_subgraphs * summaries).ravel()


def _summaries(nodes: Array, subgraph: Array, on_nodes: Array) -> Array:
    """[4, C] what is read from each sub-graph."""
    return jax.nn.one_hot(subgraph, NUM_SUBGRAPHS, axis=0) @ (on_nodes * nodes)
