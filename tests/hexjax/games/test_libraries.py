"""Stories as other compilers, libraries and languages make them."""

import itertools
import shutil
import types
from pathlib import Path

import pytest

import hexjax
from hexjax.cli import main
from hexjax.envs.stories import story_vocabulary
from hexjax.envs.vocabulary import WholeWords
from hexjax.games import Game, find_game
from hexjax.games.commands import fill
from hexjax.games.grammar import read_templates
from hexjax.games.story import read_story
from hexjax.knowledge import check_game
from hexjax.training import migrations
from hexjax.training.sources import game_checksum
from runjax import UserError

STORIES = Path(__file__).parent / "stories"


def played(name, *commands):
    with Game(STORIES / f"{name}.z5", valid_actions="off") as game:
        return list(itertools.accumulate(commands, game.step, initial=game.start()))


def hidden(path, folder, changes=()):
    """A copy that Jericho does not know, with some bytes changed."""
    data = bytearray(path.read_bytes() + b"\0")
    for at, new in changes:
        data[at : at + len(new)] = new
    (copy := folder / path.name).write_bytes(data)
    return copy


@pytest.mark.parametrize(
    ("name", "commands", "score", "ending"),
    [
        ("one-reader", ["ring"], 5, "victory"),
        ("plain-win", ["ring"], 1, "victory"),
        ("leaky-stack", ["look", "read"], 5, None),
        ("tagged-score", ["ring", "score"], 3, None),
        ("german", ["schau", "warte", "öffne", "punkte"], 5, None),
        ("menu-end", ["manual", "ring", "sleep"], 3, "defeat"),
        ("menu-end", ["leave"], 0, "ended"),
        ("polish", ["czekaj", "ZAŁÓŻ"], 2, None),
        ("polish", ["uciekaj"], 5, "ended"),
    ],
)
def test_the_score_and_the_ending(name, commands, score, ending):
    *earlier, last = played(name, *commands)
    assert (last.score, last.ending, last.error) == (score, ending, None)
    assert {(seen.awaits, seen.ending) for seen in earlier} == {("command", None)}


def test_only_a_question_is_answered_at_the_opening():
    assert played("leaky-stack")[0].text == "Shed\nA candle burns here. It will last ten turns."
    assert played("polish")[0].text == "Szopa"
    assert played("menu-end")[0].look.startswith("Shed")


def test_letters_beyond_ascii_are_printed_and_typed():
    assert "Wrocław" in played("german")[0].text
    _, waited, worn, refused = played("polish", "czekaj", "załóż", "日本")
    assert (waited.text, worn.text, worn.command) == ("Czas mija…", "Żółty kapelusz.", "załóż")
    assert refused.error == "the story has no letter '日'"


def test_the_dictionary_cuts_words_at_z_characters(story):
    with Game(STORIES / "polish.z5") as game:
        assert set(game.info.dictionary) == {"czekaj", "załóż", "no", "uciekaj", "score"}
    with Game(story("zork1")) as game:
        assert game.info.cut("air-pump") == "air-p" in game.info.dictionary


def test_a_score_that_cannot_be_followed_is_no_reward(tmp_path):
    path = Path(shutil.copy(STORIES / "tally.z5", tmp_path))
    with pytest.raises(UserError, match=r"tally\.toml"):
        hexjax.train(path, tmp_path / "run")
    assert "Score: doubtful" in str(check_game(path, seconds=0.01))
    path.with_suffix(".toml").write_text("score = 'Stars: (-?\\d+)'\nscore_command = 'score'")
    with Game(path) as game:
        assert (game.follows_score, game.step(game.start(), "ring").score) == (True, 3)


def test_a_rating_is_not_taken_for_a_reward(story, tmp_path):
    with Game(hidden(story("afflicted"), tmp_path)) as game:
        assert not game.follows_score


def test_the_game_is_believed_where_jericho_misreads_its_score(story):
    with Game(story("murdac"), valid_actions="off") as game:
        path = [game.start()]
        for command in game.walkthrough()[:40]:
            path += game.try_all(path[-1:], [command])
        for seen in path:
            assert f"scored {seen.score} points" in game.try_all([seen], ["score"])[0].text


def test_the_compiler_is_not_told_by_the_serial_number(story, tmp_path):
    for name, serial in (("belfry", b"850101"), ("zork1", b"230915")):
        original = read_story(story(name))
        rebuilt = read_story(hidden(original.path, tmp_path, [(0x12, serial)]))
        assert read_templates(rebuilt) == read_templates(original)


def test_the_couriers_checksum_outlasts_its_defeat():
    with Game("courier") as game:
        assert game_checksum(game) == "283399e76f5064bdfe82ae4c94e2f10a"


def test_an_escape_in_a_files_name_never_reaches_the_terminal(tmp_path, monkeypatch, capsys):
    path = shutil.copy(find_game("belfry"), tmp_path / "a\x1b[2Jb.z5")
    monkeypatch.setenv("HEXJAX_GAMES", str(tmp_path))
    with Game(path) as game:
        assert game.name == "a?[2Jb"
    assert main(["games", "list"]) == 0
    printed = capsys.readouterr().out
    assert ("a?[2jb" in printed, "\x1b" in printed) == (True, False)


def test_an_old_run_plays_its_story_with_its_own_lists(story, tmp_path):
    """The last release found 106 templates in a zork1 with a modern serial number."""
    run = types.SimpleNamespace(config={"agent": "explorer"})
    with Game(hidden(story("zork1"), tmp_path, [(0x12, b"230915")])) as game:
        assert len(game.templates) == 256
        vocabulary = story_vocabulary(game, WholeWords([]), **migrations.vocabulary(run, game))
        assert (len(game.templates), vocabulary.templates[:106]) == (106, game.templates)
        for action in game.valid_actions(game.start()):
            assert action.command == fill(vocabulary.templates[action.template], action.words)
