import json
import os
import pty
import re
import subprocess
import sys

import jericho
import pytest

import hexjax
from hexjax.cli import main
from hexjax.games.catalogue import jericho_games

WALKTHROUGH_SCORES = {
    "zork1": 350,
    "library": 30,
    "detective": 360,
    "balances": 50,
    "pentari": 70,
    "ztuu": 100,
    "ludicorp": 150,
    "deephome": 300,
    "temple": 35,
}


@pytest.fixture
def play(tmp_path, capsys):
    def run(game, commands, *flags):
        (tmp_path / "commands.txt").write_text("\n".join(commands))
        assert main(["play", str(game), "--commands", str(tmp_path / "commands.txt"), *flags]) == 0
        out = capsys.readouterr().out
        return [json.loads(line) for line in out.splitlines()] if "--json" in flags else out

    return run


def test_a_transcript_plays_as_its_commands_do(play):
    transcript = ["Lane", "> north", "Porch", "", ">north", "It is dim."]
    assert play("belfry", transcript, "--json") == play("belfry", ["north"] * 2, "--json")


def names_the_room(title, env):
    """Whether the title fits the object that holds the player, or a vehicle's own holder."""
    place, letters = env.get_player_location(), re.sub(r"\W", "", title)
    for _ in range(2):
        if place is None:
            return False
        # The tree's names lack letters ("LDead"), so they need only be a subsequence.
        name = re.sub(r"\W", "", place.name.lower())
        if name and re.search(".*".join(name), letters):
            return True
        place = env.get_object(place.parent)
    return False


@pytest.mark.parametrize(("name", "score"), WALKTHROUGH_SCORES.items())
@pytest.mark.slow
def test_walkthroughs(story, play, name, score):
    env = jericho.FrotzEnv(str(story(name)))
    env.reset()
    commands = env.get_walkthrough()
    lines = play(name, commands, "--json", "--valid-actions", "off")
    assert (lines[-1]["score"], lines[-1]["done"]) == (score, True)
    named = []
    for command, line in zip(commands, lines[1:], strict=True):
        assert line["text"] == env.step(command)[0].strip()
        (room,) = [place for *start, place in line["triples"] if start == ["you", "in"]]
        state = env.get_state()
        if not re.match(r"\s*(Darkness|It is pitch black)", env.step("look")[0]):
            env.set_state(state)
            named.append(names_the_room(room, env))
        env.set_state(state)
    print(f"{name}: the room is right in {sum(named)} of {len(named)} lit steps")
    assert sum(named) >= 0.9 * len(named)


def jericho_names():
    names = sorted(jericho_games())
    return [
        name if name == "loose" else pytest.param(name, marks=pytest.mark.soak) for name in names
    ]


@pytest.mark.parametrize("name", jericho_names())
def test_a_walkthrough_in_a_file_wins_with_jerichos_score(story, play, name):
    env = jericho.FrotzEnv(str(story(name)))
    env.reset()
    for command in (commands := env.get_walkthrough()):
        env.step(command)
    last = play(name, commands, "--json", "--valid-actions", "off")[-1]
    assert (last["score"], last["done"]) == (env.get_score(), True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "score"), [("anchor", 99), ("theatre", 47), ("tryst205", 350)])
def test_games_that_wait_for_keys_are_won(story, name, score):
    with hexjax.Game(story(name), valid_actions="off") as game:
        *_, last = hexjax.play(game, game.walkthrough(), skip_blanks=True)
    assert (last.observation.score, last.observation.ending) == (score, "victory")


@pytest.mark.slow
def test_the_search_for_valid_actions_changes_no_reply(story):
    replies = []
    for settings in ({"valid_actions": "off"}, {"workers": 2}):
        with hexjax.Game(story("huntdark"), **settings) as game:
            turns = list(hexjax.play(game, game.walkthrough(), skip_blanks=True))
        replies.append([turn.observation.text for turn in turns])
        assert turns[-1].observation.ending == "victory"
    assert replies[0] == replies[1]


def test_json_lines(play):
    opening, moved, refused, died, late = play("belfry", ["w", "", "save", "w", "e"], "--json")
    assert opening["command"] is None
    assert set(opening["valid_actions"]) == {"north", "east", "west"}
    assert ["riverbank", "west", "village green"] in moved["triples"]
    assert "error" not in moved
    assert refused["error"]
    assert refused["triples"] == moved["triples"]
    assert (died["done"], died["valid_actions"]) == (True, [])
    assert late["error"] == "the game is over"


def test_text_stays_text(play):
    out = play("belfry", ["[bold]say[/bold] :smile:", "\x1b[2Jlook"])
    assert "> [bold]say[/bold] :smile:" in out
    assert "\x1b" not in out
    assert "(you, in, village green)" in out


def test_typing_at_a_terminal():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"east\nquit\n")
    command = [sys.executable, "-m", "hexjax", "play", "belfry"]
    out = subprocess.check_output(command, stdin=terminal, text=True, timeout=120)
    assert "take apple" in out
    assert "Not played" not in out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("play nonesuch", "games list"),
        ("play belfry --commands nonesuch.txt", "cannot read the command file"),
        ("play belfry --valid-actions some", "--valid-actions"),
        ("play belfry --seed -1", "seed must be between"),
        ("games fetch nonesuch", "no game"),
        ("train nonesuch --out run", "games list"),
        ("train belfry --out run --steps 0", "steps must be at least 1"),
        ("train belfry --out run --reward fame", "reward must be game, game+im or"),
        ("train belfry --out run --agent nobody", "no agent is called"),
        ("train belfry --out run --agent no.such:agent", "cannot import"),
        ("train belfry --out run --a2c.learning-rate nan", "learning_rate must be above 0"),
        ("train belfry --out run --agent os:getcwd", "function of an AgentSpec"),
        ("play ~nobody-at-all/x.z5", "no story file"),
        ("evaluate run", "no config.json"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    (complaint,) = capsys.readouterr().err.splitlines()
    assert cause in complaint
    assert list(tmp_path.iterdir()) == []
