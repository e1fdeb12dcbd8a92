"""The rules that any game of rooms, doors, containers and portable things shares.

Shapes: X entities (the player, things, doors and rooms), R rooms, and 4 directions.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from hexjax.worlds.arrays import ABSENT, at, bits_of, nth_bit, put_at
from hexjax.worlds.commands import ITS_PLACE, Command, Offer

YOU = 0  # the player's id, and in a command the blank of a slot that the template lacks
DIRECTIONS = ("north", "south", "east", "west")  # `direction ^ 1` is the way back
TEMPLATES = (
    "look",
    "inventory",
    *(f"go {direction}" for direction in DIRECTIONS),
    "examine OBJ",
    "open OBJ",
    "close OBJ",
    "take OBJ",
    "take OBJ from OBJ",
    "drop OBJ",
    "put OBJ on OBJ",
    "insert OBJ into OBJ",
)
LOOK, INVENTORY, GO = range(3)  # `GO + direction`
EXAMINE, OPEN, CLOSE, TAKE, TAKE_FROM, DROP, PUT, INSERT = range(6, len(TEMPLATES))


class Catalogue:
    """Gives an id to all that a game may hold. Each kind is a run of ids, as a NumPy array.

    Args:
        sealed: containers that no command opens.
        qualities: words for the graph, such as "sliced". Their ids come after the X entities'.
        furniture_per_room: the most that a room can have.
    """

    def __init__(
        self,
        portables: Sequence[str],
        supporters: Sequence[str],
        containers: Sequence[str],
        sealed: Sequence[str],
        doors: Sequence[str],
        rooms: Sequence[str],
        qualities: Sequence[str],
        furniture_per_room: int,
    ) -> None:
        furniture = *supporters, *containers, *sealed
        self.entities = "you", *portables, *furniture, *doors, *rooms, "nowhere"
        self.names = *self.entities, "exit", "closed", "open", *qualities
        self.id = {name: index for index, name in enumerate(self.names)}
        self.portables, self.furniture = self.ids(portables), self.ids(furniture)
        self.supporters, self.containers = self.ids(supporters), self.ids(containers)
        self.doors, self.rooms = self.ids(doors), self.ids(rooms)
        self.closables = self.ids([*containers, *sealed, *doors])
        self.nowhere, self.furniture_per_room = self.id["nowhere"], furniture_per_room
        self.words = "", *self.names[1 : self.rooms[0]]
        """What a command can name: a word's id is its entity's."""

    def ids(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self.id[name] for name in names], np.int32)


def of(values: Array, kind: np.ndarray) -> Array:
    """The part of `values` [X] that is about one kind of the catalogue."""
    return values[kind[0] : kind[-1] + 1]


def is_a(entity: ArrayLike, kind: np.ndarray) -> Array:
    return jnp.logical_and(entity >= kind[0], entity <= kind[-1])


class House(struct.PyTreeNode):
    """Where everything is. What a game lacks is `nowhere`."""

    catalogue: Catalogue = struct.field(pytree_node=False)
    place: Array  # [X] a room, a piece of furniture or `YOU`. A room is its own place.
    is_closed: Array  # [X] of containers and doors
    exits: Array  # [R, 4] the room that lies each way
    doors: Array  # [R, 4] the door on the way there
    capacity: Array  # [] how many things the player can carry
    uncounted: Array  # [] so many of those carried do not count when commands are listed

    @property
    def room(self) -> Array:
        return self.place[YOU]

    @property
    def load(self) -> Array:
        return jnp.sum(self.place == YOU) - self.uncounted

    def ways(self) -> tuple[Array, Array]:
        """[4] the rooms and [4] the doors around the player."""
        row = self.room - self.catalogue.rooms[0]
        return at(self.exits, row), at(self.doors, row)

    def furniture_here(self) -> Array:
        """[furniture_per_room] their ids, and then `nowhere`."""
        kinds, ranks = self.catalogue, jnp.arange(self.catalogue.furniture_per_room)
        count, is_here = len(kinds.furniture), of(self.place, kinds.furniture) == self.room
        found = nth_bit(bits_of(is_here), ranks, count + 1)
        return jnp.where(found < count, kinds.furniture[0] + found, kinds.nowhere)

    def in_sight(self) -> Array:
        """[X] the room, its doors, what is carried, and what lies here in no closed container."""
        room_if_open = jnp.where(self.is_closed, ABSENT, self.place)
        is_here = at(room_if_open, self.place) == self.room
        return is_here.at[self.ways()[1]].set(True)

    def put(self, thing: ArrayLike, place: ArrayLike, where: ArrayLike = True) -> "House":
        """The same house with one thing, or the player, in another place."""
        return self.replace(place=put_at(self.place, thing, place, where))


def offers(house: House) -> list[Offer]:
    """The commands that can be played now."""
    kinds, (exits, doors), furniture = house.catalogue, house.ways(), house.furniture_here()
    entities, in_sight = np.arange(len(house.place)), house.in_sight()
    is_carried, is_on_floor = house.place == YOU, house.place == house.room
    is_lying = in_sight & np.isin(entities, kinds.portables) & ~is_carried
    can_take, can_leave = is_lying & (house.load < house.capacity), is_carried & (house.load > 0)
    swings = in_sight & np.isin(entities, [*kinds.containers, *kinds.doors])
    can_go = (exits != kinds.nowhere) & ~at(house.is_closed, doors)
    can_hold = (furniture != kinds.nowhere) & ~at(house.is_closed, furniture)
    return [
        Offer(np.array([LOOK, INVENTORY]), entities == 0),
        Offer(GO + np.arange(4), entities == 0, where=can_go),
        Offer(EXAMINE, is_lying | is_on_floor & np.isin(entities, kinds.furniture)),
        Offer(OPEN, swings & house.is_closed),
        Offer(CLOSE, swings & ~house.is_closed),
        Offer(TAKE, can_take & is_on_floor),
        Offer(TAKE_FROM, can_take & ~is_on_floor, ITS_PLACE),
        Offer(DROP, can_leave),
        Offer(PUT + is_a(furniture, kinds.containers), can_leave, furniture, where=can_hold),
    ]


def play(house: House, command: Command) -> tuple[House, Array]:
    """The house after an admissible command, and whether that failed for want of a free hand."""
    verb, first, second = command
    is_going, is_taking = is_a(verb, GO + np.arange(4)), (verb == TAKE) | (verb == TAKE_FROM)
    fails = is_taking & (jnp.sum(house.place == YOU) >= house.capacity)
    is_leaving = (verb == DROP) | (verb == PUT) | (verb == INSERT)
    ahead = at(house.ways()[0], (verb - GO) % 4)
    place = jnp.select([is_going, is_taking, verb == DROP], [ahead, YOU, house.room], second)
    house = house.put(first, place, is_going | is_taking & ~fails | is_leaving)
    is_closed = put_at(house.is_closed, first, verb == CLOSE, (verb == OPEN) | (verb == CLOSE))
    return house.replace(is_closed=is_closed), fails
