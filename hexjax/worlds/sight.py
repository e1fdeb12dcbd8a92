"""What a player has seen of a house, as triples.

Only the player moves things, so all that was once seen is still known: the graph is the house
under a mask.
"""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hexjax.worlds.arrays import ABSENT, at, pack, running_sum, squeeze, true_indices, unpack
from hexjax.worlds.house import DIRECTIONS, YOU, House, is_a, of

RELATIONS = ("in", "on", "have", "is", "needs", *DIRECTIONS)
IN, ON, HAVE, IS, NEEDS, NORTH = range(6)


class Seen(struct.PyTreeNode):
    entities: Array  # [X] has been in sight
    walked: Array  # [R, 4] the player has gone this way, or come by it

    @classmethod
    def first(cls, house: House) -> "Seen":
        return cls(house.in_sight(), jnp.zeros(house.exits.shape, bool))

    def update(self, before: House, house: House) -> "Seen":
        rooms, old, new = house.catalogue.rooms[:, None], before.room, house.room
        walked = (rooms == old) & (house.exits == new) | (rooms == new) & (house.exits == old)
        return Seen(self.entities | house.in_sight(), self.walked | walked)


def known(house: House, seen: Seen) -> Array:
    """[X] what has been seen and is still somewhere."""
    return seen.entities & (house.place != house.catalogue.nowhere)


def facts(house: House, seen: Seen) -> list[Array]:
    """Rows of packed triples, with `ABSENT` for each that does not hold or is not known."""
    kinds, is_known = house.catalogue, known(house, seen)
    things = np.arange(kinds.furniture[-1] + 1)  # the player too
    place, room = of(house.place, things), at(house.place, of(house.place, things))
    is_on = is_a(place, kinds.supporters)
    is_held = of(is_known, things) & (is_on | is_a(place, kinds.containers))
    rooms, ways = kinds.rooms[:, None], NORTH + np.arange(4)
    is_way = of(seen.entities, kinds.rooms)[:, None] & (house.exits != kinds.nowhere)
    states = kinds.id["open"] - of(house.is_closed, kinds.closables)
    whereabouts = jnp.where(place == YOU, pack(YOU, HAVE, things), pack(things, IN, room))
    return [
        jnp.where(of(is_known, things), whereabouts, ABSENT),
        pack(things, IN + is_on, place, is_held),
        pack(kinds.closables, IS, states, of(seen.entities, kinds.closables)),
        pack(jnp.where(seen.walked, house.exits, kinds.id["exit"]), ways, rooms, is_way),
        pack(house.doors, ways, rooms, is_way & (house.doors != kinds.nowhere)),
    ]


def numbered(
    rows: list[Array], num_names: int, max_nodes: int, max_edges: int
) -> tuple[Array, Array, Array]:
    """Packed triples as a small graph. Its nodes are in the catalogue's order, which tells nothing.

    Returns:
        [N] each node's id, then `num_names`; [E, 3] a node, a relation and a node, with rows of
        -1 as padding; and whether some triple did not fit.
    """
    packed, _, lost_edges = squeeze(rows, max_edges)
    triples = unpack(packed)
    ends = jnp.maximum(triples[:, ::2], YOU)
    is_node = jnp.zeros(num_names, bool).at[ends].set(True, mode="promise_in_bounds")
    nodes, lost_nodes = true_indices(is_node, max_nodes)
    ends = at(running_sum(is_node) - 1, ends)
    fits = (packed != ABSENT) & (ends < max_nodes).all(axis=1)
    edges = jnp.where(fits[:, None], jnp.stack([ends[:, 0], triples[:, 1], ends[:, 1]], 1), ABSENT)
    return nodes, edges, lost_edges | lost_nodes
