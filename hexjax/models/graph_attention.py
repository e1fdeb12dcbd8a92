"""Sparse multi-head graph attention (Velickovic et al., 2018) over triples, for one example."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.models.layers import RowDense


def real_nodes(graph: jraph.GraphsTuple) -> Array:
    """[N] True for the nodes that a real edge touches."""
    count = len(jax.tree.leaves(graph.nodes)[0])
    ends = jnp.concatenate([graph.senders, graph.receivers])
    return jraph.segment_sum(jnp.tile(graph.edges > 0, 2).astype(int), ends, count) > 0


def mean_of_nodes(graph: jraph.GraphsTuple, vectors: Array) -> Array:
    """[C] of the `vectors` [N, C] of the real nodes; zero if there are none."""
    is_node = real_nodes(graph)
    return is_node @ vectors / jnp.maximum(is_node.sum(), 1)


def masked_segment_softmax(logits: Array, is_real: Array, segments: Array, count: int) -> Array:
    """A softmax over the real rows of `logits` [M, C] in each segment [M]; others get zero."""
    # A finite floor, since a segment of nothing but -inf would give NaN.
    floored = jnp.where(is_real[:, None], logits, jnp.finfo(logits.dtype).min)
    highest = jraph.segment_max(jax.lax.stop_gradient(floored), segments, count)
    weights = jnp.exp(floored - highest[segments])
    return is_real[:, None] * weights / jraph.segment_sum(weights, segments, count)[segments]


class GraphAttention(nn.Module):
    """One layer in which a node attends to itself and to the far end of each of its triples.

    With z = W x, a message from j to i is m = z_j + r, where r is an embedding of the relation and
    of the way it points. Its weight is softmax_i(LeakyReLU(a . z_i + b . m)), and the node's output
    is ELU of the weighted sum, heads side by side.
    """

    size: int
    heads: int
    num_relations: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, key: Array | None = None) -> tuple[Array, Array]:
        """Returns node vectors [N, size], and each edge's attention [2, E, H].

        Args:
            graph: nodes [N, D] and relation ids [E], of which 0 is padding.
            key: for dropout of messages; None turns it off. The attention returned is before it.
        """
        count, own = len(graph.nodes), jnp.arange(len(graph.nodes))
        readers = jnp.concatenate([graph.senders, graph.receivers, own])
        sources = jnp.concatenate([graph.receivers, graph.senders, own])
        kinds = jnp.concatenate([graph.edges, graph.edges + self.num_relations, 0 * own])
        is_real = jnp.concatenate([graph.edges > 0, graph.edges > 0, own >= 0])

        by_head = (self.heads, self.size // self.heads)
        nodes = RowDense(self.size, use_bias=False, name="project")(graph.nodes)
        relations = self.param(
            "relations", nn.initializers.normal(0.3), (2 * self.num_relations, self.size)
        )
        of_reader, of_message = self.param("scorers", nn.initializers.normal(0.3), (2, *by_head))

        def score(vectors: Array, scorer: Array) -> Array:
            return jnp.einsum("nhd,hd->nh", vectors.reshape(-1, *by_head), scorer)

        # Scoring before gathering is the same sum, over far fewer numbers.
        logits = score(nodes, of_reader)[readers] + score(nodes, of_message)[sources]
        logits = nn.leaky_relu(logits + score(relations, of_message)[kinds], 0.2)
        attention = masked_segment_softmax(logits, is_real, readers, count)
        kept = nn.Dropout(self.dropout)(attention, deterministic=key is None, rng=key)
        messages = nodes[sources] + jnp.asarray(relations)[kinds]
        messages *= jnp.repeat(kept, by_head[1], axis=1)
        outputs = nn.elu(jraph.segment_sum(messages, readers, count))
        return outputs, attention[:-count].reshape(2, -1, self.heads)


class GraphEncoder(nn.Module):
    """Embeds each node from the pieces of its name, then applies a GAT and a linear layer."""

    num_pieces: int
    num_relations: int
    node_size: int = 32
    output_size: int | None = 50
    heads: int = 2
    dropout: float = 0.2
    labelled: bool = True
    """Whether the layer can tell one relation from another."""
    layer: nn.Module | None = None
    """In place of the GAT, with its signature. Its attention may be None."""

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, key: Array | None = None) -> tuple[Array, Array]:
        """From a graph of `Nodes` to vectors [N, output_size] and edge attention [2, E, H]."""
        table = self.param(
            "embedding", nn.initializers.normal(1.0), (self.num_pieces, self.node_size)
        )
        pieces = graph.nodes.pieces
        sums = jnp.asarray(table).at[0].set(0)[pieces].sum(axis=1)  # piece 0 is padding
        names = sums / jnp.maximum((pieces > 0).sum(axis=1, keepdims=True), 1)
        if graph.nodes.scales is not None:
            names *= graph.nodes.scales[:, None]
        if not self.labelled:
            graph = graph._replace(edges=jnp.minimum(graph.edges, 1))
        layer = self.layer or GraphAttention(
            self.node_size, self.heads, self.num_relations, self.dropout, name="gat"
        )
        nodes, attention = layer(graph._replace(nodes=names), key)
        if self.output_size:
            nodes = RowDense(self.output_size, name="output")(nodes)
        return nodes, attention
