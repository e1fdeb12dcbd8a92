import itertools
import json
import random

import jericho
import pytest

from hexjax.games import Game, Observation, Thing
from hexjax.games.things import inventory_lines
from hexjax.games.walkthroughs import play_walkthrough
from hexjax.knowledge import (
    Facts,
    KnowledgeGraph,
    Turn,
    extract_by_rules,
    first_turns,
    next_turns,
    play,
)


@pytest.fixture(scope="module")
def belfry():
    with Game("belfry", valid_actions="exact") as game:
        yield game


def graph_after(game, commands):
    return list(play(game, commands))[-1].graph


def test_the_four_subgraphs(belfry, solution):
    graph = graph_after(belfry, solution[:5])
    assert {name: set(triples) for name, triples in graph.subgraphs().items()} == {
        "attributes": {
            ("storm lamp", "is", "on"),
            ("storm lamp", "is", "providing light"),
            ("storm lamp", "is", "interactable"),
            ("oak door", "is", "locked"),
            ("oak door", "is", "interactable"),
        },
        "inventory": {("you", "have", "storm lamp")},
        "objects": {("oak door", "in", "nave")},
        "location": {("you", "in", "nave"), ("nave", "north", "porch")},
    }
    current = {triple for triples in graph.subgraphs().values() for triple in triples}
    assert set(graph.triples()) - current == {
        ("notice", "in", "village green"),
        ("yews", "in", "churchyard"),
        ("churchyard", "north", "village green"),
        ("porch", "north", "churchyard"),
    }


def test_things_move(belfry):
    commands = ["east", "take apple", "west", "drop apple", "north"]
    places = [
        [t for t in turn.graph.triples() if "bruised apple" in t and t.relation != "is"]
        for turn in play(belfry, commands)
    ]
    held, dropped = ("you", "have", "bruised apple"), ("bruised apple", "in", "village green")
    assert places == [
        [],
        [("bruised apple", "in", "cottage")],
        [held],
        [held],
        [dropped],
        [dropped],
    ]
    eaten = graph_after(belfry, ["east", "eat apple"])
    assert not [triple for triple in eaten.triples() if "bruised apple" in triple]


@pytest.mark.parametrize("command", ["wait", "south", "up", "xyzzy", "save", "take moon"])
def test_the_player_stays_and_walls_lead_nowhere(belfry, command):
    before, after = (turn.graph.triples() for turn in play(belfry, [command]))
    assert ("you", "in", "village green") in after
    assert after == before


def test_attributes_change(belfry, solution):
    triples = graph_after(belfry, [*solution[:11], "close cupboard", *solution[11:13]]).triples()
    states = {(name, value) for name, relation, value in triples if relation == "is"}
    assert {state for state in states if state[1] != "interactable"} == {
        ("oak door", "open"),
        ("cupboard", "closed"),
        ("storm lamp", "on"),
        ("storm lamp", "providing light"),
    }


def test_the_dark_hides_the_room_but_not_what_is_carried(belfry):
    graph = graph_after(belfry, ["n", "n", "take lamp", "n", "d"])
    assert {("you", "in", "darkness"), ("you", "have", "storm lamp")} <= set(graph.triples())
    assert graph.subgraphs()["objects"] == []


def test_rooms_that_share_a_title():
    graph = KnowledgeGraph().update(Facts("hall", "The south end.", ("mop",), ()))
    graph = graph.update(Facts("hall", "The north end.", ("bucket",), ()), "n")
    assert graph.subgraphs()["objects"] == [("bucket", "in", "hall")]
    assert set(graph.triples()) == {(name, "in", "hall") for name in ("mop", "bucket", "you")}
    south_end = graph.update(Facts("hall", "The south end.", None, ()), "go south")
    assert south_end.subgraphs()["objects"] == [("mop", "in", "hall")]


def test_a_room_whose_description_changes_is_the_same_room():
    graph = KnowledgeGraph().update(Facts("yard", "The gate is shut.", ("gate",), ()))
    graph = graph.update(Facts("yard", "The gate is open.", ("gate",), ()), "open gate")
    assert {node for node, _ in graph.rooms} == {"yard"}


def test_a_namesake_elsewhere_does_not_inherit_attributes():
    graph = KnowledgeGraph().update(Facts("a", "", ("door",), (), (("door", "open"),)))
    assert ("door", "is", "open") not in graph.update(Facts("b", "", ("door",), ()), "n").triples()


@pytest.mark.slow
def test_invariants_on_a_random_walk(belfry):
    rng, seen = random.Random(1), belfry.start()
    graph = KnowledgeGraph().update(extract_by_rules([seen])[0])
    for _ in range(200):
        commands = [action.command for action in belfry.valid_actions(seen)]
        if (after := belfry.step(seen, rng.choice([*commands, "south"]))).done:
            continue
        seen, graph = after, graph.update(extract_by_rules([after])[0], after.command)
        triples = graph.triples()
        placed = [t.subject for t in triples if t.relation == "in"]
        placed += [t.object for t in triples if t.relation == "have"]
        assert len(placed) == len(set(placed))
        assert ("you", "in", seen.look.partition("\n")[0].lower()) in triples
        assert all(t.object in seen.inventory for t in triples if t.relation == "have")
        assert {t for part in graph.subgraphs().values() for t in part} <= set(triples)
        assert KnowledgeGraph.from_json(json.loads(json.dumps(graph.to_json()))) == graph


def read(look, text="", command="", things=()):
    things = tuple(Thing(name, name.split()[-1], "", look, False) for name in things)
    return extract_by_rules([Observation(command, text, look, "", things, 0, None, 0, None)])[0]


@pytest.mark.parametrize(
    ("look", "room"),
    [
        ("<< Upstairs hall >>\nIt is long.", "upstairs hall"),
        ("Station (in the car)\nIt is cold.", "station"),
        ("Cold River, in the boat\nIt is wet.", "cold river"),
        ("Bedroom (in bed)\nIt is late.", "bedroom"),
        ("St. Mary Lane\nIt is wet.", "st. mary lane"),
        ("Roof (East)\nIt is high.", "roof (east)"),
        ("It is pitch black. Something stirs.", "darkness"),
        ("You are in a rock garden. Paths lead east.", "rock garden"),
        ("You are standing outside the\nold mill, by a gate.", "outside the old mill"),
        ("You are on a plank which rests on wires", "plank"),
        ("You are asleep.", None),
        ("Please answer yes or no.", None),
        ("", None),
    ],
)
def test_titles(look, room):
    assert read(look).room == room


@pytest.mark.parametrize(
    ("text", "command", "states"),
    [
        ("In a corner of the shed there is a window which is open.", "", {("window", "open")}),
        ("The window of the shed is closed.", "", {("window", "closed")}),
        ("With a heave, you open the window.", "open window", {("window", "open")}),
        ("You can't open that.", "open window", set()),
        ("The window is not open.", "", set()),
        ("The window is on the left.", "", set()),
    ],
)
def test_attributes_go_to_the_right_thing(text, command, states):
    facts = read("Yard", text, command, ["shed", "window"])
    assert {pair for pair in facts.attributes if pair[1] != "interactable"} == states


@pytest.mark.parametrize(
    ("reply", "lines"),
    [
        ("You are carrying:\n  a cup\n\nA bell rings.", ["You are carrying:", "  a cup"]),
        ("You are carrying:\n  a cup\nFrogs croak in the swamp.", ["You are carrying:", "  a cup"]),
        ("You are holding:\nA cup.\nA hat", ["You are holding:", "A cup.", "A hat"]),
        ("Ogg have:\n  club", ["Ogg have:", "  club"]),
        ("You aren't carrying anything, for want of pockets.", [""]),
        ("A figure carrying a dagger nears the table.", []),
    ],
)
def test_only_the_listing_counts_as_inventory(reply, lines):
    assert inventory_lines(reply) == lines


def test_a_name_is_a_whole_noun_phrase(story):
    with Game(story("lostpig"), valid_actions="off") as game:
        names = {
            t.name for seen in itertools.islice(play_walkthrough(game), 24) for t in seen.things
        }
    assert {"big field", "fountain"} <= names
    assert not {name for name in names if name == "big" or "day time" in name}


@pytest.mark.parametrize(
    ("name", "steps", "detail", "command"),
    [("deephome", 0, "mountain", "push mountain"), ("temple", 9, "writing", "read writing")],
)
def test_a_thing_that_only_another_things_description_names(story, name, steps, detail, command):
    with Game(story(name), valid_actions="off") as game:
        *_, turn, paid = play(game, [*game.walkthrough()[:steps], command])
    assert detail not in turn.observation.look
    assert (detail, "in", turn.graph.room) in turn.graph.triples()
    assert paid.observation.score == turn.observation.score + 5


def test_a_way_into_the_dark_does_not_describe_the_next_dark_place():
    graph = KnowledgeGraph().update(Facts("hall")).update(Facts("darkness"), "up")
    graph = graph.update(Facts("hall"), "down").update(Facts("darkness"), "east")
    assert set(graph.triples()) == {("darkness", "east", "hall"), ("you", "in", "darkness")}


def test_the_graph_does_not_depend_on_earlier_play_and_has_what_is_carried(story):
    commands = jericho.FrotzEnv(str(story("zork1"))).get_walkthrough()[:60]
    with Game("zork1", valid_actions="off") as fresh, Game("zork1", valid_actions="off") as used:
        list(play(used, ["s", "e", "open window", "w", "w", "take lamp", "move rug"]))
        graphs = [turn.graph for turn in play(fresh, commands)]
        assert graphs == [turn.graph for turn in play(used, commands)]
    carried = {triple.object for graph in graphs for triple in graph.subgraphs()["inventory"]}
    assert "torch" in carried
    assert "light" not in carried


KITCHEN = [
    ("leek", "needs", "diced"),
    ("meal", "needs", "leek"),
    ("you", "in", "kitchen"),
    ("screen door", "east", "kitchen"),
    ("screen door", "is", "closed"),
    ("kitchen", "north", "hall"),
    ("chest", "in", "hall"),
    ("chest", "is", "open"),
]


def test_a_game_that_keeps_its_own_facts_gets_exactly_those():
    given = Turn.of(KITCHEN, "You arrive.", look="Attic\nIt is dusty.")
    (turn,) = first_turns([given.observation])
    assert turn == given
    assert list(turn.graph.edges) == KITCHEN
    assert (turn.graph.room, {*dict(turn.graph.rooms)}) == ("kitchen", {"kitchen", "hall"})


def test_needs_last_and_are_no_directions():
    graph = KnowledgeGraph.of(KITCHEN)
    assert graph.subgraphs()["attributes"] == [*KITCHEN[:2], ("screen door", "is", "closed")]
    assert graph.subgraphs()["location"] == [KITCHEN[2], KITCHEN[3], KITCHEN[5]]
    later = graph.update(Facts("hall", "", ("leek",), ()), "s").update(Facts("hall", "", (), ()))
    assert set(KITCHEN[:2]) <= set(later.edges)


def test_turns_in_a_batch_are_those_played_alone(belfry):
    commands = ["east", "north", "save"]
    turns = next_turns(belfry, first_turns([belfry.start()] * 3), commands)
    assert [turn.graph.room for turn in turns] == ["cottage", "churchyard", "village green"]
    assert [turn.graph for turn in turns] == [graph_after(belfry, [each]) for each in commands]
