"""Triples of ids as the graph of an observation."""

import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.models import Nodes


def graph_of(nodes: Nodes, triples: Array) -> jraph.GraphsTuple:
    """One graph.

    Args:
        nodes: [N, ...], from `Vocabulary.nodes`. Node 0 is the player, "you".
        triples: [E, 3] a subject's node, a relation's id and an object's node. Relation 0 marks
            a row as padding, anywhere. A node counts only while a real triple names it.
    """
    sizes = [jnp.full(1, len(rows), jnp.int32) for rows in (nodes.pieces, triples)]
    return jraph.GraphsTuple(nodes, triples[:, 1], triples[:, 2], triples[:, 0], None, *sizes)
