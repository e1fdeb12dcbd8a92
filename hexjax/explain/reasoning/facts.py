"""What an agent knows about each thing, and how its observation would change if that were not so.

A thing's triples stand in for one another, and its name in the text stands in for them all, so
they are taken away together. Rooms and the ways between them are the setting of a choice, and are
never taken away.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hexjax.explain.english import is_or_are, place, the
from hexjax.explain.reasoning.counterfactual import Change, Pieces, Scene, Swap
from hexjax.knowledge import KnowledgeGraph, Triple
from hexjax.knowledge.facts import PLAYER
from hexjax.knowledge.graph import title_of
from hexjax.models import Nodes


class Fact(NamedTuple):
    """That a thing is where it is or, with an `attribute`, that it is so or needs that."""

    thing: str
    attribute: Triple | None = None
    substitute: str | None = None
    """What takes the place of the thing, or of the attribute's object, when it is taken away."""


class Substitutes(NamedTuple):
    things: Mapping[str, Sequence[str]] = {}
    values: Mapping[tuple[str, str], str] = {}
    """By an attribute's relation and object, another object."""
    rows: Mapping[str, Nodes] = {}
    """The node of each."""


def is_attribute(edge: Triple) -> bool:
    return edge.relation in ("is", "needs") and edge.object != "interactable"


def thing_of(edge: Triple) -> str | None:
    """The thing that an edge is about; None for one about rooms."""
    return edge.subject if edge.relation in ("is", "needs") else _placed(edge)


def things_in(edges: Iterable[Triple]) -> list[str]:
    """Those that `edges` place somewhere, the most recently seen first."""
    return list(dict.fromkeys(filter(None, map(_placed, reversed([*edges])))))


def facts_in(edges: Sequence[Triple], substitutes: Substitutes) -> list[Fact]:
    """Where each thing is, and then its attributes; the most recently seen thing first."""
    things = things_in(edges)
    facts: dict[str, list[Fact]] = {}
    for thing in things:
        others = [other for other in substitutes.things.get(thing, ()) if other not in things]
        facts[thing] = [Fact(thing, None, other) for other in others] or [Fact(thing)]
    for edge in filter(is_attribute, dict.fromkeys(edges)):
        other = substitutes.values.get(edge[1:])
        facts.setdefault(edge.subject, []).append(Fact(edge.subject, edge, other))
    return [fact for own in facts.values() for fact in own]


def without(scene: Scene, facts: Iterable[Fact], rows: Mapping[str, Nodes]) -> Change:
    """In the graph and the texts, each fact gives way to its substitute, if it has one."""
    triples: dict[Triple, Triple | None] = {}
    swaps, new_rows = list[Swap](), dict[str, Nodes]()
    for thing, attribute, substitute in facts:
        new, name = _pieces(rows[substitute]) if substitute else (), _pieces(scene.row(thing))
        new_rows |= {substitute: rows[substitute]} if substitute else {}
        if attribute:
            triples[attribute] = attribute._replace(object=substitute) if substitute else None
            swaps.append(Swap(_pieces(scene.row(attribute.object)), new, near=name[-1:]))
            continue
        for edge in _edges_of(thing, scene):
            renamed = (substitute if part == thing else part for part in edge)
            triples[edge] = Triple._make(renamed) if substitute else None
        swaps.append(Swap(name, new))
        *adjectives, noun = thing.split()
        is_shared = any(noun in other.split() for other in scene.names if other != thing)
        if adjectives and len(name) == len(adjectives) + 1 and not is_shared:
            swaps.append(Swap(name[-1:], new[-1:]))  # the text may call it by its noun
    return Change(triples, [swap for swap in swaps if swap.old], new_rows)


def worded(fact: Fact, graph: KnowledgeGraph) -> tuple[Triple, str]:
    """The triple of `graph` that stands for a fact, and the fact as a clause."""
    name, verb = the(fact.thing), is_or_are(fact.thing)
    if fact.attribute and fact.attribute.relation == "needs":
        return fact.attribute, _demand(fact.attribute, graph)
    rooms = {graph.room, *(room for room, _ in graph.rooms)}
    places = [edge for edge in graph.edges if _placed(edge) == fact.thing]
    room = next((edge.object for edge in places if edge.object in rooms), graph.room)
    far = "" if room == graph.room else place(title_of(room or ""), "back at")
    holder = next((edge for edge in places if edge.object not in rooms), None)
    if fact.attribute:
        triple, state = fact.attribute, fact.attribute.object
    elif holder and holder.subject == PLAYER:
        return holder, f"I have {name}"
    elif holder:  # such as a box that it is in
        triple, state = holder, f"{holder.relation} {the(holder.object)}"
    else:
        triple, state = Triple(fact.thing, "in", title_of(room or "")), "" if far else "here"
    return triple, " ".join(
        (f"I saw {name} {state} {far}" if far else f"{name} {verb} {state}").split()
    )


def supposed(fact: Fact) -> str:
    """What the test made of a fact, such as "were it closed"."""
    if not fact.attribute:
        noun = fact.thing.rpartition(" ")[2]
        return f"with {the(fact.substitute)} instead" if fact.substitute else f"without {the(noun)}"
    if not fact.substitute:
        return "otherwise"
    if fact.attribute.relation == "needs":
        return f'had it said "{fact.substitute}"'
    return f"were {'it' if is_or_are(fact.thing) == 'is' else 'they'} {fact.substitute}"


def _demand(edge: Triple, graph: KnowledgeGraph) -> str:
    """Such as "the meal needs the red apple diced"."""
    name, owners = (
        the(edge.subject),
        [s for s, r, o in graph.edges if (r, o) == ("needs", edge.subject)],
    )
    if owners:
        return f"{the(owners[0])} needs {name} {edge.object}"
    is_deed = edge.object.endswith("ed")
    return f"{name} needs {'to be ' + edge.object if is_deed else the(edge.object)}"


def _placed(edge: Triple) -> str | None:
    """The thing that an edge gives the place of."""
    if edge.relation == "have":
        return edge.object
    return edge.subject if edge.relation in ("in", "on") and edge.subject != PLAYER else None


def _edges_of(thing: str, scene: Scene) -> list[Triple]:
    """Where it is, how it is and what it holds, but not what is needed of it."""
    edges = [edge for edge in scene.edges.values() if edge.relation != "needs"]
    # A room may go by the same name, and the things in that room stay.
    is_room = any(thing in edge[::2] and not thing_of(edge) for edge in edges)
    return [
        edge
        for edge in edges
        if thing_of(edge) == thing or (edge.object == thing and _placed(edge) and not is_room)
    ]


def _pieces(row: Nodes) -> Pieces:
    return [piece for piece in row.pieces.tolist() if piece]
