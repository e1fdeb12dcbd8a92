"""Inputs that hang, halt or mislead Jericho. Each costs one command at most."""

import dataclasses
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import jericho
import psutil
import pytest

from hexjax.games import Game
from hexjax.games import game as game_module
from hexjax.games.commands import refusal
from hexjax.games.records import CRASHED, HUNG, signed_score
from hexjax.knowledge import play


def process_ids(game):
    return [worker.process.pid for worker in game._pool.workers]


def survives(game, before, command):
    """Plays a bad command and returns its error, having checked that play goes on unharmed."""
    expected = game.step(before, "north")
    lost = game.step(before, command)
    assert (lost.state, lost.score, lost.done) == (before.state, before.score, False)
    assert game.step(lost, "north") == expected
    return lost.error


def test_a_hang_in_the_game(story):
    with Game(story("detective")) as game:
        assert survives(game, game.start(), "showverb eight") in (HUNG, CRASHED)
        assert game.counts["watchdog"] == 1


@pytest.mark.slow
def test_a_hang_in_the_interpreter(belfry, monkeypatch):
    assert "backslash" in survives(belfry, belfry.start(), "\\help")
    monkeypatch.setattr(game_module, "refusal", lambda *_: None)
    assert survives(belfry, belfry.start(), "\\help") == CRASHED
    assert belfry.counts["watchdog"] == 1


@pytest.mark.slow
def test_a_hang_costs_the_other_environments_nothing(belfry, monkeypatch):
    monkeypatch.setattr(game_module, "refusal", lambda *_: None)
    seen = belfry.step_all([belfry.start()] * 3, ["north", "\\help", "east"])
    assert [one.text.partition("\n")[0] for one in seen] == ["Churchyard", "", "Cottage"]


def test_a_halt_is_not_the_end_of_the_game(story):
    with Game(story("balances")) as game:
        assert "halted" in survives(game, game.start(), "take her")
        assert game.counts["watchdog"] == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_worker_that_dies_costs_nothing(belfry, number):
    opening = belfry.start()
    expected = belfry.step(opening, "north")
    os.kill(process_ids(belfry)[0], number)
    assert belfry.step(opening, "north") == expected


def test_an_interrupt_leaves_no_stale_answer(belfry):
    opening, (worker,) = belfry.start(), process_ids(belfry)
    os.kill(worker, signal.SIGSTOP)
    main = threading.main_thread().ident
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        belfry.step(opening, "east")
    os.kill(worker, signal.SIGCONT)
    assert belfry.step(opening, "north").text.startswith("Churchyard")


def test_an_error_in_a_worker_is_raised_as_itself_and_leaves_no_process():
    with pytest.raises(ValueError, match="memoryview"), Game("belfry", workers=2) as game:
        seen, workers = game.start(), process_ids(game)
        game.step(dataclasses.replace(seen, state=seen.state._replace(memory=b"cut")), "north")
    assert not any(map(psutil.pid_exists, workers))


def test_threads_may_share_a_game(belfry):
    opening, commands = belfry.start(), ["north", "east", "west", "wait"] * 10
    with ThreadPoolExecutor(4) as threads:
        seen = list(threads.map(belfry.step, [opening] * 40, commands))
    assert seen == belfry.step_all([opening] * 40, commands)


def test_seed_zero_is_not_the_walkthroughs(story):
    walkthrough = jericho.FrotzEnv(str(story("zork1"))).get_walkthrough()[:60]
    with Game(story("zork1"), valid_actions="off") as game:

        def texts(seed):
            return [turn.observation.text for turn in play(game, walkthrough, seed=seed)]

        assert texts(0) == texts(0) != texts(None)


def test_a_cycle_in_the_object_tree(story):
    commands = [
        "n",
        "n",
        "u",
        "take egg",
        "d",
        "s",
        "e",
        "open window",
        "w",
        "take sack",
        "open sack",
        "empty sack",
    ]
    with Game(story("zork1")) as game:
        turns = list(play(game, [*commands, "put sack in egg", "put egg in sack", "west"]))
    assert ("you", "in", "living room") in turns[-1].graph.triples()  # the tree has "Living "
    assert ("you", "in", "north of house") in turns[1].graph.triples()  # and "North House"
    assert turns[-1].valid_actions


@pytest.mark.parametrize(
    "command",
    [
        *("save", "RESTORE", "restar", "script on", "quit", "q", "undo", "transcript", "save game"),
        *(
            "north. save",
            "look then restart",
            "oops save",
            "restar-",
            "die",
            "x" * 120,
            "north\nsave",
            "取る",
        ),
    ],
)
def test_commands_that_are_refused(belfry, command):
    opening = belfry.start()
    count = belfry.counts["commands"]
    assert belfry.step(opening, command).error
    assert belfry.counts["commands"] == count


@pytest.mark.parametrize("command", ["save princess", "read script", "x" * 198, ""])
def test_look_alikes_are_played(command):
    assert refusal(command) is None


def test_a_game_cannot_write_a_file_even_if_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(game_module, "refusal", lambda *_: None)
    with Game("belfry") as game:
        assert "Save failed" in game.step(game.start(), "save").text
    assert list(tmp_path.iterdir()) == []


def test_a_negative_score_is_not_read_as_an_unsigned_byte(story):
    with Game(story("night"), valid_actions="off") as game:
        seen, env = game.start(), jericho.FrotzEnv(str(story("night")))
        for command in [c for c in game.walkthrough()[:38] if c != "listen"] + ["drop printer"]:
            seen = game.step(seen, command)
            env.step(command)
        assert "you scored -1 out of" in seen.text
        assert (env.get_score(), seen.score, game.observe(env).score) == (255, -1, -1)


@pytest.mark.parametrize(("score", "most"), [(-10, 350), (170, 170), (255, 350), (117, 75)])
def test_a_score_that_can_be_true_is_left_alone(score, most):
    assert signed_score(score, most) == score
