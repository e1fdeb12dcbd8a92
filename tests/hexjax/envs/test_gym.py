import subprocess
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import hexjax
from hexjax.games import read_transcripts

NAME = "hexjax.gym:TextGame-v0"


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes():
    with gymnasium.make(NAME, game="courier") as env:
        check_env(env.unwrapped)


def test_it_plays_as_the_game_does_and_writes_what_it_played(belfry, solution, tmp_path):
    turns = list(hexjax.play(belfry, solution, seed=7))
    with gymnasium.make(NAME, game="belfry", transcripts=tmp_path / "new/played.jsonl") as env:
        assert env.reset(seed=7)[0] == turns[0].observation.text
        steps = [env.step(command) for command in solution]
        assert env.step("north")[1:4] == (0, True, False)
        env.reset()
        env.step("east")
    assert [step[0] for step in steps] == [turn.observation.text for turn in turns[1:]]
    assert [step[4]["triples"] for step in steps] == [turn.graph.triples() for turn in turns[1:]]
    assert (sum(step[1] for step in steps), steps[-1][4]["score"], steps[-1][2]) == (50, 50, True)
    assert "take lamp" in steps[1][4]["valid_actions"]
    won, unfinished = read_transcripts(tmp_path / "new/played.jsonl")
    assert (won.commands, won.seed, unfinished.commands) == (solution, 7, ["east"])


def test_whatever_a_model_types_costs_at_most_its_step():
    typed = [
        "",
        "quit",
        "restart",
        "save",
        "\\h",
        "x" * 10_000,
        "go\nnorth\0",
        "\u65e5\u672c",
        "%s%n",
    ]
    with gymnasium.make(NAME, game="belfry") as env:
        for text in typed:
            env.reset(seed=1)
            assert env.step(text)[0] in env.observation_space
            assert env.step(" \u00a0North\r\n")[0].startswith("Churchyard"), text


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_vector_environments(mode):
    envs = gymnasium.make_vec(NAME, 2, mode, game="belfry")
    try:
        envs.reset(seed=3)
        texts, _, _, _, info = envs.step(("north", "east"))
    finally:
        envs.close()
    assert [text.split()[0] for text in texts] == ["Churchyard", "Cottage"]
    assert info["emulator_seed"].tolist() == [3, 4]


def test_it_imports_no_jax():
    program = (
        f"import gymnasium as g, sys; e = g.make({NAME!r}, game='belfry'); e.reset(); e.close()"
    )
    subprocess.run(
        [sys.executable, "-c", f"{program}; assert 'jax' not in sys.modules"], check=True
    )


def test_gymnasiums_own_arguments_and_any_typed_command_fit():
    with gymnasium.make(NAME, game="belfry", render_mode=None) as env:
        for command in ("dial 911", 'say "hello, sailor"', "Take lamp. N", "öffne", ""):
            assert command in env.action_space
    with gymnasium.make(NAME, game="belfry", render_mode="ansi") as env:
        assert env.reset()[0] == env.render()


@pytest.mark.slow
def test_a_seed_draws_a_cooking_game_whose_transcript_replays(tmp_path):
    with gymnasium.make(NAME, game="cooking-1", transcripts=tmp_path / "played.jsonl") as env:
        assert env.reset(seed=3)[0] != env.reset(seed=4)[0] == env.reset(seed=4)[0]
        refused, reward, is_over, _, info = env.step("xyzzy")
        assert (refused[:11], reward, is_over) == ("[Not played", 0, False)
        reply, *_ = env.step(command := info["valid_actions"][0])
        game = env.unwrapped.game
        *_, last = hexjax.play(game, ["xyzzy", command], seed=4)
    (told,) = read_transcripts(tmp_path / "played.jsonl")
    assert (told.seed, told.commands) == (4, ["xyzzy", command])
    assert told.replies[-1] == reply == last.observation.text
