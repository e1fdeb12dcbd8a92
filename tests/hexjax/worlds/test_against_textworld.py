"""Small samples of the two experiments that set the cooking game beside TextWorld's."""

import collections
import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from hexjax.explain import purposes
from hexjax.explain.sources import play_commands
from hexjax.games import Game
from hexjax.knowledge import extract_by_rules
from hexjax.worlds.cooking import LEVELS, Settings, tables
from hexjax.worlds.cooking.generator import preparations

pytestmark = pytest.mark.slow
EXPERIMENTS = Path(__file__).parents[3] / "experiments"


@pytest.fixture(autouse=True)
def theirs():
    return pytest.importorskip("textworld.challenges.tw_cooking.cooking")


def test_each_split_asks_for_the_same_preparations(theirs):
    ways = [
        (heat or "raw", cut or "uncut")
        for heat in tables.HEAT_WORDS[:4]
        for cut in tables.CUT_WORDS[:4]
    ]
    expected = {"all": theirs.get_food_preparations(theirs.FOODS)}
    for split, foods in theirs.FOODS_SPLITS.items():
        expected[split] = (
            theirs.get_food_preparations(foods) | theirs.FOOD_PREPARATIONS_SPLITS[split]
        )
    for split, by_food in expected.items():
        foods = list(tables.FOODS)
        ours = {(foods[f], ways[w]) for f, w in zip(*preparations(split).nonzero(), strict=True)}
        assert ours == {(food, way) for food, own in by_food.items() for way in own}


def tw_make(flags, path):
    maker = Path(sys.executable).with_name("tw-make")
    command = [sys.executable, maker, "tw-cooking", *flags.split(), "--silent", "--output", path]
    subprocess.run(command, check=True)


def test_a_walk_is_not_for_a_win_that_only_counts_its_turns(tmp_path):
    tw_make("--recipe 1 --take 1 --go 6 --seed 1", tmp_path / "g.z8")
    *cooking, eating = json.loads((tmp_path / "g.json").read_text())["metadata"]["walkthrough"]
    commands = [*cooking, "go east", eating]
    with Game(tmp_path / "g.z8") as game:
        record = play_commands(game, extract_by_rules, commands, 0)
        lines = purposes(game, record)
    assert "-= kitchen =-" not in record["steps"][-1]["look"].lower()
    assert lines[-2:] == ["nothing; no later points needed this detour.", "winning the game (+1)."]


def test_a_game_of_tw_make_plays_the_same(tmp_path):
    tw_make("--recipe 2 --take 2 --go 9 --open --cook --cut --drop --seed 1", tmp_path / "g.z8")
    compare = runpy.run_path(EXPERIMENTS / "cooking_parity.py")["compare"]
    compare(tmp_path / "g.z8", 600, random.Random(0), counts := collections.Counter())
    assert counts["disagreements"] == 0
    assert counts["won"] and len(counts) >= 4


def test_games_are_drawn_alike():
    script = runpy.run_path(EXPERIMENTS / "cooking_distributions.py")
    ours, p_values = script["ours"], script["p_values"]
    for settings in LEVELS[4], Settings(3, 1, 1, drop=True):
        made = script["theirs"](settings, "valid", 100)
        found = p_values(ours(settings, "valid", 500), made)
        assert min(found.values()) > 0.01 / len(found), min(found, key=found.get)
        assert min(p_values(ours(settings._replace(take=2), "valid", 500), made).values()) < 1e-6
