"""`points` is the score with each deed counted once."""

import itertools
import shutil
from pathlib import Path

import pytest

from hexjax.games import Game


def path_of(game, commands):
    return list(itertools.accumulate(commands, game.step, initial=game.start()))


def test_a_deed_that_is_done_again_only_wins_back_what_was_lost(tmp_path):
    story = Path(shutil.copy(Path(__file__).parent / "stories/tally.z5", tmp_path))
    story.with_suffix(".toml").write_text("score = 'Stars: (-?\\d+)'\nscore_command = 'score'")
    with Game(story) as game:
        path = path_of(game, ["ring", "ring", "look", "curse", "quit", "ring", "ring"])
    assert [seen.score for seen in path] == [0, 3, 6, 6, 4, 4, 7, 10]
    assert [seen.points for seen in path] == [0, 3, 3, 3, 1, 1, 3, 3]


def test_a_thing_that_pays_whenever_it_is_handled_pays_once(story):
    way = "northeast/east/north/northwest/consult salesman/take mask"
    with Game(story("ztuu"), valid_actions="off") as game:
        path = path_of(game, f"{way}/lower gores/lower gores/take gores/take rune".split("/"))[-5:]
    assert [seen.score for seen in path] == [8, 9, 10, 11, 12]
    assert [seen.points for seen in path] == [8, 9, 9, 9, 10]


def test_a_treasure_that_is_taken_back_and_returned_keeps_its_points(story):
    way = "n/n/u/take egg/d/s/e/open window/w/w/open case"
    with Game(story("zork1"), valid_actions="off") as game:
        path = path_of(game, way.split("/") + ["put egg in case", "take egg"] * 2)[-5:]
    assert [seen.points for seen in path] == [seen.score for seen in path] == [15, 20, 15, 20, 15]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ztuu", "adventureland", "enter", "loose"])
def test_a_walkthrough_loses_no_point(story, name):
    """In the last three, one command or one thing earns several rewards."""
    with Game(story(name), valid_actions="off") as game:
        last = path_of(game, game.walkthrough())[-1]
        assert (last.points, last.ending) == (game.info.max_score, "victory")
