"""From a trace to a weight for each node and each triple of the graph, for one example."""

import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.models.graph_attention import real_nodes
from hexjax.models.structures import Inputs, Trace


def filled_slots(slots: tuple[int, ...], command: Array) -> Array:
    """A command [3] with -1 in the slots that its template lacks."""
    return jnp.where(jnp.arange(3) <= jnp.array(slots)[command[0]], command, -1)


def node_importance(
    trace: Trace, subgraphs: jraph.GraphsTuple | None = None, command: Array | None = None
) -> Array:
    """[N] attention on a node times that on its sub-graph, averaged over channels. Sums to 1.

    Args:
        subgraphs: by default the trace's.
        command: [3] a command, as `filled_slots` gives it. A grounded decoder reads the attention
            once for the template, on the nodes that afford it, and once for each word, on the
            nodes that have it. The result is then the mean of those readings.
    """
    subgraphs = subgraphs or trace.subgraphs
    on_subgraphs = jnp.pad(trace.subgraph_attention, ((0, 1), (0, 0)))
    importance = (trace.node_attention * on_subgraphs[subgraphs.nodes.subgraph]).mean(axis=-1)
    if command is None or trace.affordances is None:
        return importance
    words = command[1:, None]
    has_word = (subgraphs.nodes.words == words[..., None]).any(axis=-1) & (words >= 0)
    readings = importance * jnp.vstack([trace.affordances[:, command[0]], has_word])
    totals = readings.sum(axis=-1, keepdims=True)
    shares = readings / jnp.where(totals > 0, totals, 1)
    return shares.sum(axis=0) / jnp.maximum((totals > 0).sum(), 1)


def triple_weights(
    trace: Trace, subgraphs: jraph.GraphsTuple | None = None, command: Array | None = None
) -> Array:
    """For each edge of the sub-graphs, its share of its nodes' importance, by the GAT's attention.

    They sum to 1. The arguments are those of `node_importance`.
    """
    subgraphs = subgraphs or trace.subgraphs
    return _shared(node_importance(trace, subgraphs, command), subgraphs, trace.edge_attention)


def edge_weights(trace: Trace, inputs: Inputs, command: Array | None = None) -> Array:
    """[E] for each edge of the observation's graph. All zero for an agent with no attention.

    Where one GAT is the only attention, each node counts alike.
    """
    count = len(inputs.graph.edges)
    if trace.node_attention is not None:
        return triple_weights(trace, command=command).reshape(-1, count).sum(axis=0)
    if trace.graph_edge_attention is None:
        return jnp.zeros(count)
    is_node = real_nodes(inputs.graph)
    even = is_node / jnp.maximum(is_node.sum(), 1)
    return _shared(even, inputs.graph, trace.graph_edge_attention)


def _shared(importance: Array, graph: jraph.GraphsTuple, edge_attention: Array | None) -> Array:
    """[E] from `importance` [N], by `edge_attention` [2, E, H], or evenly where there is none."""
    readers = jnp.stack([graph.senders, graph.receivers])
    if edge_attention is None:
        edge_attention = jnp.stack([graph.edges > 0] * 2)[..., None]
    attention = edge_attention.mean(axis=-1)
    totals = jraph.segment_sum(attention.ravel(), readers.ravel(), len(importance))[readers]
    return (importance[readers] * attention / jnp.where(totals > 0, totals, 1)).sum(axis=0)
