import asyncio
import contextlib
import dataclasses
import errno
import time
import weakref
from typing import Annotated, Literal

import pytest
import tyro

from runjax import DivergedError
from runjax.cli import run_command
from runjax.settings import require_at_least


@dataclasses.dataclass(frozen=True)
class Config:
    steps: int = 3
    mode: Literal["a", "b"] = "a"

    def __post_init__(self):
        require_at_least(self, 1, "steps")


def train(game: str, /, config: Annotated[Config, tyro.conf.arg(name="")], out: str):
    """Train something."""
    if game == "nan":
        raise DivergedError("the loss is nan")
    print(game, config.steps, out)


def run(line):
    return run_command("toy", "A toy.", {"train": train, "games list": lambda: None}, line.split())


def test_flags_reach_the_function(capsys):
    assert run("train zork --steps 5 --out here") == 0
    assert capsys.readouterr().out == "zork 5 here\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train zork --out x --steps many", "--steps"),
        ("train zork --out x --steps 0", "steps must be at least 1"),
        ("train zork --out x --mode c", "'c'"),
        ("train zork --out x --stepz 1", "--stepz"),
        ("train zork", "--out"),
        ("games lost", "games list"),
        ("train zork --out x --steps 1e5", "whole number, not '1e5'"),
    ],
)
def test_a_mistake_is_one_line(line, cause, capsys):
    assert run(line) == 2
    (complaint,) = capsys.readouterr().err.splitlines()
    assert cause in complaint
    assert "│" not in complaint


def test_divergence_is_not_the_users_mistake(capsys):
    assert run("train nan --out x") == 1
    assert capsys.readouterr().err == "toy: the loss is nan\n"


def test_ctrl_c_within_a_callback_is_not_lost():
    def interrupt():
        raise KeyboardInterrupt

    def work():
        weakref.finalize(Config(), interrupt)
        for _ in range(1000):
            time.sleep(0.01)

    assert run_command("toy", "", {"work": work}, ["work"]) == 130


@pytest.mark.parametrize("line", ["games", "games --help"])
def test_help_for_a_group(line, capsys):
    assert run(line) == 0
    shown = capsys.readouterr().out
    assert "games list" in shown
    assert "train" not in shown


@pytest.mark.parametrize("line", ["", "--help", "train --help"])
def test_help(line, capsys):
    assert run(line) == 0
    assert "Train something." in capsys.readouterr().out


def test_a_write_that_was_abandoned_adds_nothing_to_the_message(capsys, caplog):
    def save() -> None:
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.create_future().set_exception(ValueError("nobody awaits this write"))
        raise OSError(errno.ENOSPC, "No space left")

    assert run_command("toy", "A toy.", {"save": save}, ["save"]) == 2
    assert "make room" in capsys.readouterr().err
    assert not caplog.records
