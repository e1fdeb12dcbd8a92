"""The four sub-graphs that hierarchical attention reads, cut from the whole graph. One example.

The result is one graph. `nodes.subgraph` says which of the four a node is in, and its edge i is a
copy of edge i modulo E of the whole graph.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jax import Array

from hexjax.models.structures import NUM_SUBGRAPHS, Split

PLAYER = 0  # the node
IN, HAVE, IS, FIRST_DIRECTION, LAST_DIRECTION = 1, 2, 3, 4, 13  # relations
_NONE = NUM_SUBGRAPHS


class _Scene:
    """Masks [E] that say what each triple is about."""

    def __init__(self, graph: jraph.GraphsTuple) -> None:
        subjects, relations, objects = graph.senders, graph.edges, graph.receivers

        def marked(nodes: Array, where: Array) -> Array:
            """[N] True for the `nodes` [E] of the triples `where` [E]."""
            return jnp.zeros(len(graph.nodes.pieces), bool).at[nodes].max(where)

        self.is_real, self.of_player = relations > 0, subjects == PLAYER
        self.is_link = (relations >= FIRST_DIRECTION) & (relations <= LAST_DIRECTION)
        self.is_inventory, is_place = relations == HAVE, relations == IN
        room = marked(objects, is_place & self.of_player)
        self.is_in_room = is_place & room[objects]
        held = marked(objects, self.is_inventory)
        present = held | marked(subjects, self.is_in_room & ~self.of_player)
        self.is_way = self.is_link & (room[subjects] | room[objects])
        self.is_way |= self.is_in_room & self.of_player
        is_attribute = (relations == IS) | (relations > LAST_DIRECTION)
        beside = marked(subjects, self.is_link & room[objects])  # such as a door
        self.is_attribute = is_attribute & ((present | beside)[subjects] | (relations != IS))
        self.held, self.present, self.room, self.beside = held, present, room, beside
        self.is_object, self.of_held = is_place & present[subjects], held[subjects]


def split(graph: jraph.GraphsTuple, by: Split) -> jraph.GraphsTuple:
    """The sub-graphs that `Needs.subgraphs` describes."""
    scene = _Scene(graph)
    if by == "linked":
        homes = _numbered([scene.held, scene.present | scene.room, scene.beside, scene.held | True])
        return graph._replace(nodes=graph.nodes.replace(subgraph=homes), globals=jnp.zeros(1, int))
    if by == "relations":
        parts = scene.is_attribute, scene.is_inventory, scene.is_object, scene.is_way
        return _apart(graph, [_numbered(parts)], spare=0)
    if by == "places":
        carried = scene.is_inventory | scene.is_attribute & scene.of_held
        parts = carried, scene.is_object | scene.is_attribute, scene.is_way, scene.is_real
        return _apart(graph, [_numbered(parts)], spare=0)
    now = _numbered([scene.is_link, scene.is_in_room, scene.is_inventory])
    return _apart(graph, [now, jnp.where(scene.is_real & ~scene.of_player, 3, _NONE)], spare=1)


def _numbered(masks: Sequence[Array]) -> Array:
    """The place of the first of `masks` that holds, at each index."""
    return jnp.select(list(masks), list(range(len(masks))), _NONE)


def _apart(graph: jraph.GraphsTuple, homes: Sequence[Array], spare: int) -> jraph.GraphsTuple:
    """Each sub-graph gets its own copy of the nodes that it names.

    Args:
        homes: [E] each, the sub-graph of every triple. There are several if a triple has several.
        spare: room for so many copies of every node, and a few more.
            `globals` counts the triples left out.
    """
    count, home = len(graph.nodes.pieces), jnp.concatenate(homes)
    size = count + spare * count + 8
    ends = home * count + jnp.tile(jnp.stack([graph.senders, graph.receivers]), len(homes))
    is_named = jnp.zeros(_NONE * count, bool).at[ends].set(True, mode="drop")
    (copies,) = jnp.nonzero(is_named, size=size, fill_value=_NONE * count)
    places = jnp.take(jnp.cumsum(is_named) - 1, ends, fill_value=size)
    fits = (places < size).all(axis=0)
    senders, receivers = jnp.where(fits, places, 0)
    nodes: Any = jax.tree.map(lambda rows: jnp.asarray(rows)[copies % count], graph.nodes)
    return jraph.GraphsTuple(
        nodes=nodes.replace(subgraph=copies // count),
        edges=fits * jnp.tile(graph.edges, len(homes)),
        senders=senders,
        receivers=receivers,
        globals=(~fits & (home < _NONE)).sum(keepdims=True),
        n_node=jnp.full(1, size),
        n_edge=jnp.full(1, len(home)),
    )
