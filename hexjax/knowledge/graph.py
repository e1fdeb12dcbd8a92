"""The knowledge graph and its update rules."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, Self

from hexjax.games.commands import DIRECTIONS, direction_of
from hexjax.knowledge.facts import COOKED, CUT, DARKNESS, EXIT, PLAYER, Facts, Triple

SUBGRAPHS = ("attributes", "inventory", "objects", "location")
_NAMESAKE = "\t"  # the second room called "hallway" is the node "hallway\t2"
# These attributes last until the text contradicts them; any other holds only while it is seen.
_CONTRADICTS = {
    "open": ("closed", "locked"),
    "closed": ("open",),
    "locked": ("open", "unlocked"),
    "unlocked": ("locked",),
    "on": ("off",),
    "off": ("on",),
    **dict.fromkeys(CUT, CUT),
    **dict.fromkeys(COOKED, COOKED),
}
_CANCELS = _CONTRADICTS | {"providing light": ("off",)}
_DIRECTIONS = frozenset(DIRECTIONS.values())
_OPPOSITE = {"north": "south", "south": "north", "east": "west", "west": "east"}
_NO_FACTS = Facts()
_triple = functools.lru_cache(2**14)(Triple)  # quicker than making it again


@functools.lru_cache(2**14)
def title_of(node: str) -> str:
    return node.partition(_NAMESAKE)[0]


def number_of(node: str) -> str:
    """Among the rooms that share its title; empty for the first."""
    return node.partition(_NAMESAKE)[2]


@functools.lru_cache(2**14)
def titled(edge: Triple) -> Triple | None:
    """An edge as users read it, or None for a link between namesakes, which would read falsely."""
    subject, object_ = title_of(edge.subject), title_of(edge.object)
    return None if subject == object_ else Triple(subject, edge.relation, object_)


@dataclasses.dataclass(frozen=True)
class KnowledgeGraph:
    """All that one episode has shown. `KnowledgeGraph()` knows nothing; `update` gives the next."""

    edges: tuple[Triple, ...] = ()
    """Those confirmed longest ago come first."""
    room: str | None = None
    rooms: tuple[tuple[str, str], ...] = ()
    """Each (node, description) that has been seen."""

    @classmethod
    def of(cls, triples: Iterable[tuple[str, str, str]]) -> Self:
        """The graph with exactly these edges, in this order."""
        edges = tuple(_triple(*triple) for triple in triples)
        room = next((edge.object for edge in edges if edge[:2] == (PLAYER, "in")), None)
        rooms = [*(edge.object for edge in edges if edge.relation in _DIRECTIONS), room]
        return cls(edges, room, tuple((name, "") for name in dict.fromkeys(rooms) if name))

    def triples(self) -> list[Triple]:
        """The whole graph, with rooms going by their titles."""
        return _readable(self.edges)

    def subgraphs(self) -> dict[str, list[Triple]]:
        """The triples that are about this step, by the names in `SUBGRAPHS`."""
        return dict(zip(SUBGRAPHS, map(_readable, self.subgraph_edges()), strict=True))

    def update(self, facts: Facts, command: str | None = None) -> "KnowledgeGraph":
        """The graph after `command` led to an observation with these facts."""
        if facts == _NO_FACTS:
            return self
        if facts.triples is not None:
            given = KnowledgeGraph.of(facts.triples)
            return dataclasses.replace(given, rooms=tuple(dict.fromkeys(self.rooms + given.rooms)))
        direction = direction_of(command or "")
        room = self._locate(facts, direction)
        edges = self._with_ways(self._with_things(facts, room), facts, room, direction)
        rooms = self.rooms
        if room and facts.room and (room, facts.description) not in rooms:
            rooms = (*rooms, (room, facts.description))
        return KnowledgeGraph(tuple(dict.fromkeys(edges)), room, rooms)

    def _with_things(self, facts: Facts, room: str | None) -> list[Triple]:
        """The edges, with what is known of the things in `room` and carried written afresh."""
        known, inventory, objects, _ = self.subgraph_edges(room)
        held = [edge.object for edge in inventory]
        lying = [edge.subject for edge in objects if edge.object == room]
        holders = [edge for edge in objects if edge.object != room]
        seen = lying
        if facts.here is not None:  # what is shut away is still there
            holders = [edge for edge in holders if (edge.object, "closed") in facts.attributes]
            seen = [*facts.here, *(edge.subject for edge in holders)]
        carried = held if facts.carried is None else facts.carried
        carried = [name for name in carried if name not in facts.gone]
        here = [name for name in seen if room and name not in (*carried, title_of(room), PLAYER)]
        present = {*here, *carried, *(door for _, door in facts.exits or ())}

        new = [edge for edge in known if edge.relation == "needs"]
        new += [_triple(name, "needs", need) for name, need in facts.needs]
        new += [edge for edge in _attributes(known, facts) if edge.subject in present]
        new += [_triple(PLAYER, "have", name) for name in carried]
        if room:
            new += [
                _triple(thing, relation, holder)
                for thing, relation, holder in (*holders, *facts.holders)
                if thing in here and holder in present
            ]
            new += [_triple(name, "in", room) for name in (*here, PLAYER)]

        rewritten = {*present, *held, *lying, PLAYER}  # a thing is in one place
        return [
            edge
            for edge in self.edges
            if edge.relation in _DIRECTIONS
            or (edge.subject not in rewritten and _holds_out_of_sight(edge))
        ] + new

    def _with_ways(
        self, edges: list[Triple], facts: Facts, room: str | None, direction: str | None
    ) -> list[Triple]:
        """`edges`, with the way just walked, and the doors and untried exits of `room`."""
        # All dark places look alike, so a way to one says nothing about the next.
        if room == DARKNESS and (direction or self.room != DARKNESS):
            edges = [e for e in edges if e.subject != DARKNESS or e.relation not in _DIRECTIONS]
        if not room or (room == self.room and not facts.exits):
            return edges
        exits, places = facts.exits or (), {EXIT, room, *dict(self.rooms)}
        doors = [Triple(door, side, room) for side, door in exits if door]
        for door, side, _ in doors:  # as after "enter the door"
            if (door, _OPPOSITE.get(side), self.room) in edges:
                direction = direction or _OPPOSITE[side]
        # A wall leads nowhere, and the dark is no place to measure from.
        if direction and self.room and self.room not in (room, DARKNESS):
            walked = {(direction, self.room): room}
            if facts.exits is not None and direction in _OPPOSITE:
                walked[_OPPOSITE[direction], room] = self.room
            edges = [edge for edge in edges if edge[1:] not in walked or edge.subject not in places]
            edges += [Triple(end, *way) for way, end in walked.items()]
        tried = {edge.relation for edge in edges if edge.object == room and edge.subject in places}
        return edges + doors + [Triple(EXIT, side, room) for side, _ in exits if side not in tried]

    def _locate(self, facts: Facts, direction: str | None) -> str | None:
        """The node of the room that the player is now in."""
        if facts.room is None:
            return self.room
        namesakes = [(node, text) for node, text in self.rooms if title_of(node) == facts.room]
        for node, description in namesakes:
            if description == facts.description:
                return node
        # A description can change; the room is then known by having stayed, or by the way taken.
        for node, _ in namesakes:
            if (node, direction, self.room) in self.edges or (node == self.room and not direction):
                return node
        count = len({node for node, _ in namesakes})
        return f"{facts.room}{_NAMESAKE}{count + 1}" if count else facts.room

    def subgraph_edges(self, room: str | None = None) -> tuple[list[Triple], ...]:
        """The edges of each of `SUBGRAPHS`, for `room` or else the player's."""
        room = room or self.room
        attributes, inventory, objects, location, within = [], [], [], [], []
        for edge in self.edges:
            subject, relation, object_ = edge
            if relation in ("is", "needs"):
                attributes.append(edge)
            elif relation == "have":
                inventory.append(edge)
            elif relation in ("in", "on") and subject != PLAYER:
                if object_ == room:
                    objects.append(edge)
                else:
                    within.append(edge)
            elif room in (subject, object_):
                location.append(edge)
        present = {edge.object for edge in inventory} | {edge.subject for edge in objects}
        doors = {edge.subject for edge in location}.difference(dict(self.rooms))
        near = present | doors
        return (
            [edge for edge in attributes if edge.subject in near or edge.relation == "needs"],
            inventory,
            [edge for edge in within if edge.subject in present] + objects,
            location,
        )

    def to_json(self) -> list[Any]:
        return [self.edges, self.room, self.rooms]

    @classmethod
    def from_json(cls, saved: list[Any]) -> Self:
        edges, room, rooms = saved
        return cls(tuple(map(Triple._make, edges)), room, tuple(map(tuple, rooms)))


def _holds_out_of_sight(edge: Triple) -> bool:
    return edge.object in _CONTRADICTS if edge.relation == "is" else edge.relation != "needs"


def _attributes(known: list[Triple], facts: Facts) -> list[Triple]:
    lasting = [edge[::2] for edge in known if edge.relation == "is" and edge.object in _CONTRADICTS]
    attributes: dict[tuple[str, str], None] = {}
    for name, value in (*lasting, *facts.attributes):
        for opposite in _CANCELS.get(value, ()):
            attributes.pop((name, opposite), None)
        attributes[name, value] = None
    return [_triple(name, "is", value) for name, value in attributes]


def _readable(edges: Iterable[Triple]) -> list[Triple]:
    return list(dict.fromkeys(filter(None, map(titled, edges))))
