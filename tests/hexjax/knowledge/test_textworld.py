import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hexjax.games import Game, Observation
from hexjax.knowledge import KnowledgeGraph, extract_by_rules, first_turns, next_turns

KITCHEN = (
    "-= Kitchen =-\nYou are in a kitchen.\n\nYou see a fridge.{} You make out a table. On the "
    "table you see a red apple and a red bell pepper.\n\nThere is an open screen door leading "
    "east. There is an exit to the north."
)
STOCKED = KITCHEN.format(" The fridge contains a diced raw pork chop and some milk.")
SHUT = KITCHEN.format("")
YARD = "-= Yard =-\nYou are in a yard.\n\nThere is an open screen door leading west."


def graph_of(*steps):
    """Each step is a command, `look`, and maybe `inventory` and the reply."""
    graph = KnowledgeGraph()
    for step in steps:
        command, look, inventory, reply = (*step, "", "")[:4]
        seen = Observation(command, reply, look, inventory, (), 0, None, 0, None)
        graph = graph.update(extract_by_rules([seen])[0], command)
    return {" | ".join(triple) for triple in graph.triples()}


def about(name, graph):
    return {fact for fact in graph if name in fact.split(" | ")}


def test_what_is_shut_away_or_left_behind_is_remembered():
    chop = {"pork chop | in | fridge", "pork chop | in | kitchen"}
    chop |= {"pork chop | is | diced", "pork chop | is | raw"}
    steps = [(None, STOCKED), ("close fridge", SHUT), ("e", YARD), ("w", SHUT)]
    for count in range(1, 5):
        assert about("pork chop", graph_of(*steps[:count])) == chop
    assert about("fridge", graph_of(*steps)) >= {"fridge | is | closed", "milk | in | fridge"}
    assert "fridge | is | open" not in graph_of(*steps)


@pytest.mark.parametrize("command", ["go east", "E", "enter screen door"])
def test_a_walk_replaces_the_exits_on_both_sides_and_keeps_the_door(command):
    def ways(graph):
        return {fact for fact in graph if re.search("north|east|west", fact)}

    before = {"screen door | east | kitchen", "exit | north | kitchen"}
    assert ways(graph_of((None, SHUT), ("west", SHUT))) == before | {"exit | east | kitchen"}
    walked = {"yard | east | kitchen", "kitchen | west | yard", "screen door | west | yard"}
    assert ways(graph_of((None, SHUT), (command, YARD))) == before | walked


def test_the_recipe_lasts_and_an_ending_is_read_from_its_reply():
    recipe = "Ingredients:\nleek\n  salt\n\nDirections:\nfry the leek\n  prepare meal"
    read = ("read book", YARD, "You are carrying: a raw leek.", recipe)
    lost = "\n\n*** You lost! ***\n\nYou scored 1 out of a possible 5, in 3 turns."
    needs = {"meal | needs | leek", "leek | needs | fried"}
    roasted = graph_of(read, ("cook leek with oven", "", "", "You roasted the leek." + lost))
    assert about("leek", roasted) == needs | {"you | have | leek", "leek | is | roasted"}
    eaten = graph_of(read, ("eat leek", "", "", "You eat the leek. Not bad." + lost))
    assert about("leek", eaten) == needs
    assert about("salt", eaten) == {"meal | needs | salt"}


def test_chatter_neither_names_things_nor_hides_them():
    chatter = " What a tag! A hundred dollars! You see a bed. But the thing is empty. Hm. Oh well"
    graph = graph_of((None, KITCHEN.format(chatter + " A closed oven is nearby." + chatter)))
    added = {"bed | in | kitchen", "oven | in | kitchen", "oven | is | closed"}
    assert graph == graph_of((None, SHUT)) | added


def printed(description, state, listing):
    """What Inform makes of TextWorld's conditions, for one piece of furniture."""
    holds = {"locked": state == "locked", "open": state == "open"}
    holds |= {"something": bool(listing), "nothing": not listing}
    description = re.sub(r"\[a list of [^]]*\]", listing or "nothing", description)

    def branch(match):
        for condition, text in re.findall(r"\[([^]]*)\]([^[]*)", match[1]):
            if all(holds.get(word, True) for word in condition.split()):
                return text
        return ""

    return re.sub(r"(\[if .*?)\[end if\]", branch, description)


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["house", "basic", "cooking"])
def test_every_phrasing_of_textworlds_grammars(theme):
    textworld = pytest.importorskip("textworld")
    from textworld.generator.text_grammar import Grammar, fix_determinant

    data = Path(textworld.__file__).parent / "challenges/tw_cooking/textworld_data"
    cooking = (
        textworld.generator.data.KnowledgeBase.load(
            logic_path=str(data / "logic"), grammar_path=str(data / "text_grammars")
        )
        if theme == "cooking"
        else None
    )
    grammar = Grammar(
        {"theme": theme.replace("cooking", "house")}, np.random.RandomState(0), cooking
    )
    rng = random.Random(0)

    def say(tag, name, state=None, listing=""):
        text = re.sub(r"\(name(-n)?\)", name, grammar.expand(tag))
        text = text.replace("(name-adj)", "brand new").replace("(dir)", "west")
        return printed(fix_determinant(text), state, listing)

    for _ in range(1000):
        look = f"-= Den =-\n{say('#dec#', 'den')}\n\n"
        expected = {"you | in | den", "exit | west | den"}
        for name, foods in (("oak stand", ["leek", "egg"]), ("case", ["block of cheese", "milk"])):
            state = rng.choice(["open", "closed", None, None])  # None for a supporter
            listing = rng.choice(["", "a sliced {} and some {}".format(*foods)])
            look += " " + say(f"#room_desc_({'c' if state else 's'})#", name, state, listing)
            expected |= {f"{name} | in | den"} | ({f"{name} | is | {state}"} if state else set())
            if listing and state != "closed":
                expected |= {f"{foods[0]} | is | sliced", *(f"{food} | in | den" for food in foods)}
                expected |= {f"{food} | {'in' if state else 'on'} | {name}" for food in foods}
        if has_door := rng.random() < 0.5:
            expected |= {"iron gate | west | den", "iron gate | is | open"}
        look += "\n\n" + say(f"#room_desc_({'d' if has_door else 'dir'})#", "iron gate", "open")
        assert graph_of((None, look)) == expected, look


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A cooking game of six rooms, from `tw-make`."""
    pytest.importorskip("textworld")
    story = tmp_path_factory.mktemp("textworld") / "cooking.z8"
    settings = "tw-cooking --recipe 3 --take 3 --go 6 --open --cut --cook --split valid --seed 7"
    command = [sys.executable, Path(sys.executable).parent / "tw-make", *settings.split()]
    subprocess.run([*command, "--output", story], check=True, capture_output=True)
    return story


@pytest.mark.slow
def test_a_real_story_gives_textworlds_own_facts_after_any_command(made, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "experiments")
    from textworld_graph import compared

    relations = set()
    for believed, true in compared(made, episodes=4, steps=50):
        assert believed == true
        relations |= {relation for _, relation, _ in true}
    assert relations >= {"in", "on", "have", "is", "needs", "north", "south"}


@pytest.mark.slow
def test_the_score_is_found_though_the_status_line_holds_the_marker_by_chance(made, monkeypatch):
    from hexjax.games import inference

    with Game(made, valid_actions="off") as story:
        address, asked = (
            story.completed_description.score_address,
            story.step(story.start(), "score"),
        )
        status = inference._global_variables(story.story, asked.state.memory)[1]
    monkeypatch.setattr(inference, "_MARKER", status)
    with Game(made, valid_actions="off") as story:
        assert story.completed_description.score_address == address


@pytest.mark.slow
def test_a_real_story_gives_the_graph_of_the_same_game_in_jax(made):
    from hexjax.envs.env_game import EnvGame
    from hexjax.worlds import Cooking

    solution = json.loads(made.with_suffix(".json").read_text())["metadata"]["walkthrough"]
    world, rng = EnvGame(Cooking(file=made.with_suffix(".json"))), random.Random(0)

    def both(command, read, given):
        (read,), (given,) = (
            next_turns(game, [turn], [command]) for game, turn in ((story, read), (world, given))
        )
        assert set(read.graph.edges) == set(given.graph.edges), command
        return read, given

    with Game(made, valid_actions="off") as story:
        turns = first_turns([story.start(), world.start()])
        for command in solution:
            detour = turns
            for _ in range(4):
                (offered,) = world.valid_actions_all([detour[1].observation])
                commands = [action.command for action in offered] + ["go west", "eat fridge"]
                detour = both(rng.choice(commands), *detour)
            turns = both(command, *turns)
    assert turns[0].observation.ending == "victory"
