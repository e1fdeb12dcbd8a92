"""Stories that neither Jericho nor a description file knows."""

import itertools
import json
import shutil
import struct

import pytest

from hexjax.cli import main
from hexjax.games import Game, find_game
from hexjax.games.commands import tidy
from hexjax.knowledge import check_game, play
from runjax import UserError


@pytest.fixture
def bare(own_story):
    own_story.with_suffix(".toml").unlink()
    return own_story


def blorb(kind, story):
    chunks = (
        b"RIdx" + struct.pack(">I", 5) + bytes(6) + kind + struct.pack(">I", len(story)) + story
    )
    return b"FORM" + struct.pack(">I", 4 + len(chunks)) + b"IFRS" + chunks


def test_the_bundled_game_needs_no_description(bare, belfry, solution):
    with Game(bare) as game:
        turns = list(play(game, solution))
        assert game.info.max_score == 50
        assert {"unlock OBJ with OBJ", "ring OBJ", "north"} <= set(game.info.templates)
        assert list(play(game, ["west", "west"]))[-1].observation.ending == "death"
        for turn, after, told in zip(
            turns, turns[1:], list(play(belfry, solution))[1:], strict=False
        ):
            seen, wanted = after.observation, told.observation
            assert (seen.text, seen.score, seen.ending) == (
                wanted.text,
                wanted.score,
                wanted.ending,
            )
            offered = [game.step(turn.observation, a.command).world for a in turn.valid_actions]
            assert seen.world in offered


def test_a_description_may_give_one_part(bare):
    bare.with_suffix(".toml").write_text("opening = ['east']\ndeath = 'Taken'")
    with Game(bare) as game:
        seen = game.start()
        assert (seen.look.partition("\n")[0], game.info.max_score) == ("Cottage", 50)
        assert game.step(seen, "take apple").ending == "death"


@pytest.mark.parametrize("name", ["zork1", "library", "detective", "theatre"])
@pytest.mark.slow
def test_another_release_follows_jerichos_score(story, tmp_path, name):
    """Infocom's grammar, Inform's two, an opening key, a changed player and a score in words."""
    (copy := tmp_path / story(name).name).write_bytes(story(name).read_bytes() + b"\0")
    with Game(name) as known, Game(copy) as hidden:
        assert hidden.info.player == known.info.player
        assert {"take OBJ", "put OBJ in OBJ", "look under OBJ"} <= set(hidden.info.templates)
        scores = []
        for game in (known, hidden):
            path = [game.start(known.info.default_seed)]
            for command in known.walkthrough()[:60]:
                path += game.try_all(path[-1:], [command])
            scores.append([(seen.score, seen.ending) for seen in path])
    assert scores[0] == scores[1]
    assert len(set(scores[0])) > 1


def test_a_blorb_archive_plays(bare):
    (path := bare.with_suffix(".zblorb")).write_bytes(
        blorb(b"ZCOD", bare.read_bytes()) + bytes(2**21)
    )
    with Game(path) as game:
        assert game.step(game.start(), "east").text.startswith("Cottage")


@pytest.mark.parametrize("data", [b"Glul" + bytes(2**21), blorb(b"GLUL", bytes(2**21))], ids=len)
def test_glulx_is_named_whatever_its_size(tmp_path, data):
    (path := tmp_path / "big.ulx").write_bytes(data)
    with pytest.raises(UserError, match="is a Glulx game"):
        Game(path)


@pytest.mark.parametrize(
    "typed",
    ["\ufeff take\u00a0apple\r\n", "\ttake  ápple\u200b ", "\ntake\tapple\n\n", "ｔake apple"],  # noqa: RUF001
)
def test_a_command_as_a_model_types_it(belfry, typed):
    cottage = belfry.step(belfry.start(), "east")
    assert belfry.step(cottage, typed) == belfry.step(cottage, "take apple")


def test_curly_quotes_are_straight():
    assert tidy("say \u201cit\u2019s me\u201d \u2014 now") == 'say "it\'s me" - now'


@pytest.mark.parametrize(
    "typed",
    ["north\nsouth", "go " * 10**6, "é" * 10**6, "\ud800\0", "\x1b[A", "🙂", " Quit\n", "ｓave"],  # noqa: RUF001
    ids=lambda typed: ascii(typed[:8]),
)
def test_anything_else_costs_its_step(belfry, typed):
    opening = belfry.start()
    seen = belfry.step(opening, typed)
    assert seen.error
    assert seen.state == opening.state
    assert len(seen.command.encode()) <= 4000


def test_a_textworld_cooking_game_offers_every_scoring_command(story):
    """It needs a game in HEXJAX_GAMES. docs/games.md has the `tw-make` command."""
    with Game(story("tw-cooking")) as game:
        turns = list(play(game, game.walkthrough()))
        for before, after in itertools.pairwise(turns):
            if after.observation.score > before.observation.score:
                offered = [game.step(before.observation, a.command) for a in before.valid_actions]
                assert after.observation.inventory in [seen.inventory for seen in offered]
    assert (turns[-1].observation.score, turns[-1].observation.ending) == (
        game.info.max_score,
        "victory",
    )


def test_check_passes_a_game_that_is_read_well(capsys):
    assert main(["games", "check", "belfry", "--seconds", "0.5", "--json"]) == 0
    measures = json.loads(capsys.readouterr().out)["measures"]
    assert all(measure["right"] == measure["total"] > 0 for measure in measures[:4])


def test_check_doubts_a_wrong_score(tmp_path):
    path = shutil.copy(find_game("belfry"), tmp_path / "mine.z5")
    path.with_suffix(".toml").write_text(r"score = 'Moves: +(\d+)'")
    assert "Score: doubtful" in str(check_game(path, seconds=0.1))
