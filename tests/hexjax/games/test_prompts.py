"""Keys, questions, and all else that the interpreter keeps outside the Z-machine."""

import itertools
import random
import shutil
from pathlib import Path

import jericho
import pytest

from hexjax.games import Game
from hexjax.games.records import State
from hexjax.knowledge import play

STORIES = Path(__file__).parent / "stories"
UNSETTLING = ["keys", "upper", "mute", "unbuffer", "ask", "mark", "pause", "leave", "north"]


@pytest.fixture(scope="module")
def console():
    with Game(STORIES / "console.z5", valid_actions="off") as game:
        yield game


def after(game, *commands, seed=None):
    return list(itertools.accumulate(commands, game.step, initial=game.start(seed)))[-1]


def test_a_prompt_for_keys_takes_a_letter_a_step_as_in_jericho(console):
    seen = after(console, "keys", "ab")
    assert (seen.text, seen.awaits) == ("[a]", "key")
    seen = console.step(seen, "ignored")
    assert seen.text == "[b]"
    assert console.step(seen, "q").text == "[q]"


@pytest.mark.parametrize("script", [["keys", "ab", "c", "d"], ["long"], ["reseed"], ["back"]])
@pytest.mark.slow
def test_no_other_play_changes_a_reply(console, script):
    with Game(STORIES / "console.z5", valid_actions="off") as fresh:
        expected = list(itertools.accumulate(script, fresh.step, initial=fresh.start(5)))
    for command, (before, wanted) in itertools.product(UNSETTLING, itertools.pairwise(expected)):
        after(console, command, "xyz", seed=9)
        assert console.step(before, wanted.command) == wanted


def test_the_modes_of_a_state_come_back_with_it(console):
    muted, unbuffered = after(console, "mute"), after(console, "unbuffer")
    assert "\n" not in after(console, "long").text
    assert console.step(muted, "long").text == ""
    assert "\n" in console.step(unbuffered, "long").text


def test_a_state_of_the_first_release_plays_on(belfry):
    """Its stack has only zeros below the stack pointer."""
    seen = belfry.step(belfry.start(), "east")
    memory, stack, registers = seen.state
    old = State(memory, bytes(2 * registers[1]) + stack[2 * registers[1] :], registers)
    fields = {name: vars(seen)[name] for name in [*vars(seen)][:8]}
    assert belfry.step(type(seen)(**fields, state=old), "take apple").text == "Taken."


def test_a_question_is_named_and_the_last_look_stands(console):
    seen = after(console, "ask")
    assert (seen.awaits, seen.look) == ("answer", "Hall")
    assert console.step(seen, "yes").awaits == "command"


def test_a_blank_line_presses_enter_only_where_it_is_awaited(console):
    lines = ["", "upper", "", "", "pause", "", "", "ask", "", "yes"]
    played = [turn.observation.command for turn in play(console, lines, skip_blanks=True)]
    assert played == [None, "upper", "", "pause", "", "ask", "yes"]


def test_a_help_menu_costs_only_its_step(console):
    seen = after(console, "help")
    assert (seen.text, "menu" in seen.error) == ("Press three keys", True)
    assert console.step(seen, "look").text == "Hall"


def test_a_long_command_does_not_overwrite_the_game(console):
    assert after(console, "x" * 150, "guard").text == "7 10"
    assert not after(console, "x" * 39).error


def test_a_game_that_quits_has_ended(console):
    seen = after(console, "leave")
    assert (seen.ending, seen.score, seen.error) == ("victory", 1, None)


@pytest.mark.parametrize("is_described", [False, True])
@pytest.mark.parametrize("name", ["keypress", "scoreless"])
def test_a_story_with_opening_prompts_or_no_score_plays(name, is_described, tmp_path):
    for suffix in [".z5", ".toml"][: 1 + is_described]:
        shutil.copy(STORIES / f"{name}{suffix}", tmp_path)
    with Game(tmp_path / f"{name}.z5") as game:
        opening, seen = game.start(), after(game, "north")
    assert opening.text.startswith("Press a key" if name == "keypress" else "Hall")
    assert (seen.text[:4], seen.score, seen.done) == ("Hall", 0, False)


@pytest.mark.parametrize(("name", "steps"), [("anchor", 45), ("huntdark", 25), ("loose", 16)])
@pytest.mark.slow
def test_probes_leave_no_keys_behind(story, name, steps):
    env, rng = jericho.FrotzEnv(str(story(name))), random.Random(0)
    env.reset()
    with Game(name, valid_actions="off", workers=2) as game:
        seen, prompts = game.start(), []
        for command in game.walkthrough()[:steps]:
            prompts += [seen] * (seen.awaits == "key")
            if prompts:
                game.step_all([rng.choice(prompts)] * 2, ["some letters", "more letters"])
            seen = game.step(seen, command)
            assert seen.text == env.step(command)[0].strip()
    assert prompts


def test_afflicted_goes_past_its_walkthroughs_score(story):
    with Game(story("afflicted")) as game:
        assert game.info.max_score == 117
