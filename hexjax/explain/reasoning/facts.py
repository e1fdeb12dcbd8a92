"""What an agent knows, and how its observation would change if one thing were not so.

A thing's triples stand in for one another, and its name in the text stands in for them all, so
they are taken away together. The ways that it has walked are the setting, and are never taken.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from hexjax.explain.reasoning.counterfactual import COMMAND, LOOK, REPLY, Change, Scene, Swap, spelt
from hexjax.knowledge import Triple
from hexjax.knowledge.facts import COOKED, CUT, EXIT, PLAYER
from hexjax.models import Nodes

OPPOSITES = {"open": "closed", "closed": "open", "on": "off", "off": "on"}
_OTHER_NEEDS = {a: b for ways in (CUT, COOKED[1:-1]) for a, b in zip(ways, ways[1:] + ways[:1])}  # noqa: B905


class Fact(NamedTuple):
    """That a thing is where it is or, with a `triple`, only that."""

    thing: str
    triple: Triple | None = None
    substitute: str | None = None
    """What takes the place of the thing, or of the triple's object, when it is taken away."""


ROOM, LAST_COMMAND = Fact(PLAYER), Fact("")


class Substitutes(NamedTuple):
    """What the game deals in place of what."""

    things: Mapping[str, Sequence[str]] = {}
    objects: Mapping[tuple[str, str], Collection[str]] = {}
    """By a thing and "in" or "on", what may hold it at first; with "needs", what it may need."""
    unsettled: Collection[str] = ()
    """The things that are first found open in some episodes and closed in others, or the like."""
    rows: Mapping[str, Nodes] = {}
    """The node of each name that was met."""


def is_attribute(edge: Triple) -> bool:
    return edge.relation in ("is", "needs") and edge.object != "interactable"


def thing_of(edge: Triple) -> str | None:
    """The thing that an edge is about; None for one about rooms."""
    return edge.subject if edge.relation in ("is", "needs") else placed(edge)


def placed(edge: Triple) -> str | None:
    """The thing that an edge gives the place of."""
    if edge.relation == "have":
        return edge.object
    return edge.subject if edge.relation in ("in", "on") and edge.subject != PLAYER else None


def things_in(edges: Iterable[Triple]) -> list[str]:
    """Those that `edges` place somewhere, the most recently seen first."""
    return list(dict.fromkeys(filter(None, map(placed, reversed([*edges])))))


class Knowledge:
    """The facts of a scene.

    Args:
        row_of: the node for a name that the scene lacks, if there can be one.
    """

    def __init__(
        self, scene: Scene, substitutes: Substitutes, row_of: Callable[[str], Nodes | None]
    ) -> None:
        self._scene, self._substitutes, self._row_of = scene, substitutes, row_of
        self._names, self._edges = set(scene.names), [*scene.edges.values()]
        self._about = collections.defaultdict[str | None, list[Triple]](list)
        self._within = collections.defaultdict[str, list[Triple]](list)
        for edge in self._edges:
            self._about[thing_of(edge)].append(edge)
            self._within[edge.object].append(edge)
        self._uses = collections.Counter(" ".join(self._names).split())
        self._rooms = {edge.object for edge in self._about[None]}

    def facts(self) -> list[Fact]:
        """Those of the most recently seen thing first."""
        facts = []
        for thing in things_in(self._edges):
            others = self._absent(self._substitutes.things.get(thing, ()))
            facts += [Fact(thing, None, other) for other in others] or [Fact(thing)]
            for edge in filter(placed, self._about[thing]):
                holders = self._names.intersection(self._substitutes.objects.get(edge[:2], ()))
                if edge.object in holders:
                    facts += [Fact(thing, edge, other) for other in sorted(holders - {edge.object})]
        stated = (e for e in reversed(self._edges) if is_attribute(e) or e.subject == EXIT)
        return facts + [Fact(edge.subject, edge, self._other_object(edge)) for edge in stated]

    def _other_object(self, edge: Triple) -> str | None:
        """None for the need of a thing that has needs of its own, which go with it."""
        if any(own.relation == "needs" for own in self._about[edge.object]):
            return None
        usual = (OPPOSITES if edge.relation == "is" else _OTHER_NEEDS).get(edge.object)
        dealt = sorted({*self._substitutes.objects.get(edge[:2], ())} - {edge.object})
        others = filter(None, [*dealt, usual])
        return next((name for name in others if name in self._names or self._row_of(name)), None)

    def is_dealt(self, fact: Fact) -> bool:
        """Whether the game itself has it otherwise in other episodes."""
        relation = fact.triple and fact.triple.relation
        if relation == "is":
            return fact.thing in self._substitutes.unsettled
        return relation == "needs" or bool(fact.substitute)

    def without(self, fact: Fact) -> Change:
        """In the graph and the texts, it gives way to its substitute, if it has one."""
        (thing, triple, substitute), scene = fact, self._scene
        if fact == LAST_COMMAND:
            return Change(silenced=(REPLY, COMMAND))
        if fact == ROOM:  # the map stays, but not which rooms these are
            rows = {room: scene.row(room) for room in self._rooms}
            nameless = {room: row.replace(pieces=0 * row.pieces) for room, row in rows.items()}
            return Change(rows=nameless, silenced=(LOOK, REPLY))
        row = None
        if substitute:
            row = scene.row(substitute) if substitute in self._names else self._row_of(substitute)
        name, new = scene.pieces(thing), spelt(row.pieces.tolist()) if row else ""
        if triple:
            swap = Swap(scene.pieces(triple.object), new, near=name[-1:])
            if substitute and row:
                return Change({triple: substitute}, [swap], {substitute: row})
            # What is not needed is not needed diced either.
            needs = [e for e in self._about[triple.object] if e.relation == triple.relation]
            return Change(dict.fromkeys([triple, *needs * (triple.relation == "needs")]), [swap])
        swaps, (*adjectives, noun) = [Swap(name, new)], thing.split()
        is_shared = self._uses[noun] > 1
        if adjectives and len(name) == len(adjectives) + 1 and not is_shared:
            swaps.append(Swap(name[-1:], new[-1:]))  # the text may call it by its noun
        if row:
            return Change(swaps=swaps, rows={thing: row})
        return Change(dict.fromkeys(self.edges_of(thing)), swaps)

    def edges_of(self, thing: str) -> list[Triple]:
        """Where it is, how it is and what it holds, but not what is needed of it."""
        # A room may go by the same name, and the things in that room stay.
        held = filter(placed, self._within[thing] * (thing not in self._rooms))
        return [edge for edge in (*self._about[thing], *held) if edge.relation != "needs"]

    def _absent(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._names and self._row_of(name)]
