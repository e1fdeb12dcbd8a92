"""The rules that any game of rooms, doors, containers and portable things shares.

Shapes: X entities (the player, things, doors and rooms), R rooms, and 4 directions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from hexjax.worlds.arrays import ABSENT, at, pack, squeeze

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


class Command(NamedTuple):
    verb: Array  # [] a template
    first: Array  # [] an entity, or 0
    second: Array  # []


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
        furniture = self.catalogue.furniture
        here = jnp.where(of(self.place, furniture) == self.room, furniture, ABSENT)
        here, _ = squeeze(here, self.catalogue.furniture_per_room)
        return jnp.where(here == ABSENT, self.catalogue.nowhere, here)

    def in_sight(self) -> Array:
        """[X] the room, its doors, what is carried, and what lies here in no closed container."""
        room_if_open = jnp.where(self.is_closed, ABSENT, self.place)
        is_door = (jnp.arange(len(self.place))[:, None] == self.ways()[1]).any(axis=1)
        return is_door | (at(room_if_open, self.place) == self.room)

    def put(self, thing: ArrayLike, place: ArrayLike, where: ArrayLike = True) -> "House":
        """The same house with one thing, or the player, in another place."""
        is_moved = (jnp.arange(len(self.place)) == thing) & where
        return self.replace(place=jnp.where(is_moved, place, self.place))


def admissible(house: House) -> list[Array]:
    """Rows of packed commands. Each entry is one that can be played now, or `ABSENT`."""
    kinds, (exits, doors), furniture = house.catalogue, house.ways(), house.furniture_here()
    things, places = kinds.portables, of(house.place, kinds.portables)
    is_carried = places == YOU
    is_lying = of(house.in_sight(), things) & ~is_carried
    can_take, can_leave = is_lying & (house.load < house.capacity), is_carried & (house.load > 0)
    can_go = (exits != kinds.nowhere) & ~at(house.is_closed, doors)

    is_supporter, is_container = (
        is_a(furniture, kinds.supporters),
        is_a(furniture, kinds.containers),
    )
    has_room = is_supporter | is_container & ~at(house.is_closed, furniture)
    shutters = jnp.concatenate([doors, jnp.where(is_container, furniture, kinds.nowhere)])
    is_on_floor = places == house.room
    return [
        pack(np.array([LOOK, INVENTORY]), 0, 0),
        pack(GO + np.arange(4), 0, 0, can_go),
        pack(CLOSE - at(house.is_closed, shutters), shutters, 0, shutters != kinds.nowhere),
        pack(EXAMINE, furniture, 0, furniture != kinds.nowhere),
        pack(EXAMINE, things, 0, is_lying),
        pack(TAKE_FROM - is_on_floor, things, jnp.where(is_on_floor, 0, places), can_take),
        pack(DROP, things, 0, can_leave),
        pack(
            PUT + is_container[:, None], things, furniture[:, None], has_room[:, None] & can_leave
        ),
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
    is_swung = (jnp.arange(len(house.place)) == first) & ((verb == OPEN) | (verb == CLOSE))
    return house.replace(is_closed=house.is_closed ^ is_swung), fails
