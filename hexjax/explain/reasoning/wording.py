"""Facts and their tests as English."""

from hexjax.explain.english import is_or_are, place, the
from hexjax.explain.reasoning.facts import LAST_COMMAND, ROOM, Fact, placed
from hexjax.knowledge import KnowledgeGraph, Triple
from hexjax.knowledge.facts import EXIT, PLAYER
from hexjax.knowledge.graph import number_of, title_of


def worded(fact: Fact, graph: KnowledgeGraph) -> tuple[Triple, str]:
    """The triple of `graph` that stands for a fact, and the fact as a clause."""
    name, triple, here = the(fact.thing), fact.triple, title_of(graph.room or "")
    if fact == ROOM:
        number = number_of(graph.room or "")
        where = f'in room {number} of those called "{here}"' if number else place(here)
        return Triple(PLAYER, "in", here), f"I am {where}"
    if triple and triple.relation == "needs":
        return triple, _demand(triple, graph)
    if triple and triple.subject == EXIT:
        where = "here" if triple.object == graph.room else place(triple.object)
        return triple, f"I have not yet tried the way {triple.relation} {where}"
    rooms = {graph.room, *(room for room, _ in graph.rooms)}
    places = [edge for edge in graph.edges if placed(edge) == fact.thing]
    room = next((edge.object for edge in places if edge.object in rooms), graph.room)
    far = "" if room == graph.room else place(title_of(room or ""), "back at")
    triple = triple or next((edge for edge in places if edge.object not in rooms), None)
    if not triple:
        triple, state = Triple(fact.thing, "in", title_of(room or "")), "" if far else "here"
    elif triple.subject == PLAYER:
        return triple, f"I have {name}"
    else:
        state = _state(triple.relation, triple.object)
    clause = f"I saw {name} {state} {far}" if far else f"{name} {is_or_are(fact.thing)} {state}"
    return triple, " ".join(clause.split())


def supposed(fact: Fact) -> str:
    """What the test made of a fact, such as "with the gate closed"."""
    name, triple, other = the(fact.thing), fact.triple, fact.substitute
    if fact == LAST_COMMAND:
        return "had I forgotten that"
    if fact == ROOM:
        return "in a room that I could not recognise"
    if not triple:
        return f"with {the(other)} instead" if other else f"without {name}"
    if triple.subject == EXIT:
        return "without that way to try"
    if triple.relation == "needs":
        return f'with "{other}" in place of "{triple.object}"' if other else "without that need"
    if other:
        return f"with {name} {_state(triple.relation, other)}"
    return f"with {name} not {triple.object}"


def _state(relation: str, object_: str) -> str:
    return object_ if relation == "is" else f"{relation} {the(object_)}"


def _demand(edge: Triple, graph: KnowledgeGraph) -> str:
    """Such as "the meal needs the red apple diced"."""
    name = the(edge.subject)
    if owners := [s for s, r, o in graph.edges if (r, o) == ("needs", edge.subject)]:
        return f"{the(owners[0])} needs {name} {edge.object}"
    return f"{name} needs {'to be ' + edge.object if _is_deed(edge.object) else the(edge.object)}"


def _is_deed(need: str) -> bool:
    return need.endswith("ed")
