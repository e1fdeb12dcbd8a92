"""Runs and commands, at the smallest sizes."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import pytest

import memjax
from memjax.bench import Timings
from memjax.cli import main
from memjax.rl import training
from memjax.rl.training import Learners
from memjax.training import Seeds
from runjax import UserError

pytestmark = pytest.mark.slow

FLAGS = (
    "--seeds 2 --first-seed 5 --corridor 2 --max-steps 5 --test-episodes 130 --hidden-size 8 "
    "--cells 5 --word-size 4 --input-columns 1 --batch-size 4 --replay-episodes 40 "
    "--random-episodes 20"
)


def tmaze(out, episodes, *more):
    return main(["tmaze", "--out", str(out), "--episodes", str(episodes), *FLAGS.split(), *more])


@pytest.fixture(scope="module", autouse=True)
def compile_once():
    """Runs that differ only in their budget share their compiled functions."""
    made = {}

    def learners(drqn, seeds):
        if drqn not in made:
            made[drqn] = Learners(drqn, seeds)
            made[drqn].init = functools.cache(made[drqn].init)
        return made[drqn]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "Learners", learners)
        yield


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "unbroken"
    assert tmaze(out, 100) == 0
    return out


def assert_same_agents(one, other):
    for seed in (5, 6):
        chex.assert_trees_all_equal(*(memjax.load_tmaze(run, seed)[1] for run in (one, other)))
    assert (one / "summary.json").read_text() == (other / "summary.json").read_text()


def after_each_chunk(monkeypatch, act):
    """Has `act(episodes done, state)` replace the state that each chunk starts from."""
    train = Seeds.train

    def meddling(seeds, run, state, advance, *more):
        def chunk(state, done, stop):
            return advance(act(done, state), done, stop)

        return train(seeds, run, state, chunk, *more)

    monkeypatch.setattr(Seeds, "train", meddling)


def test_a_run_has_a_summary_that_replaying_confirms_and_a_report(unbroken):
    summary = json.loads((unbroken / "summary.json").read_text())
    assert [row["seed"] for row in summary["seeds"]] == [5, 6]
    agent, params = memjax.load_tmaze(unbroken)
    stream = jax.random.fold_in(jax.random.key(5), 2)
    play = jax.jit(jax.vmap(lambda maze: agent.play(params, jax.random.fold_in(stream, maze))))
    wins = play(jnp.arange(130)).episode.rewards.max(axis=1) > 0
    assert 0 < summary["seeds"][0]["success_rate"] == pytest.approx(wins.mean())
    page = (unbroken / "report.html").read_text()
    assert page.count("<svg") == 2
    assert f"{summary['mean']['matching_accuracy']:.3f}" in page


def test_an_extended_run_equals_an_unbroken_one(unbroken, tmp_path, capsys):
    assert tmaze(tmp_path, 30) == 0
    capsys.readouterr()
    assert tmaze(tmp_path, 100, "--json") == 0
    assert json.loads(capsys.readouterr().out)["episodes"] == 100
    assert_same_agents(tmp_path, unbroken)


def test_an_interrupted_run_resumes_exactly(unbroken, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        after_each_chunk(patch, lambda done, state: os.kill(os.getpid(), signal.SIGINT) or state)
        assert tmaze(tmp_path, 100) == 130
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["50"]
    assert tmaze(tmp_path, 100) == 0
    assert_same_agents(tmp_path, unbroken)
    assert (tmp_path / "metrics.jsonl").read_text() == (unbroken / "metrics.jsonl").read_text()


def test_divergence_keeps_the_last_good_checkpoint(tmp_path, monkeypatch, capsys):
    def overheat(done, state):
        return state.replace(learning_rate=state.learning_rate.at[1].set(1e30)) if done else state

    after_each_chunk(monkeypatch, overheat)
    assert tmaze(tmp_path, 100) == 1
    assert "seed 6 stopped being finite after episode 50" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["50"]
    chex.assert_tree_all_finite(memjax.load_tmaze(tmp_path, 6)[1])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--cells 6", "dnc.cells is 5 there"),
        ("--episodes 50", "100 episodes already"),
        ("--cells 0", "cells must be at least 1"),
        ("--corridor 9", "max_steps must be at least 11"),
        ("--learning-rate nan", "learning_rate"),
        ("--model gru", "model"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(unbroken, tmp_path, capsys, flags, complaint):
    out = shutil.copytree(unbroken, tmp_path / "run")
    assert tmaze(out, 100, *flags.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line
    for name in ("config.json", "metrics.jsonl", "summary.json"):
        assert (out / name).read_text() == (unbroken / name).read_text()


def test_loading_needs_a_seed_and_the_rule_of_the_run(unbroken):
    with pytest.raises(UserError, match="seeds 5 to 6"):
        memjax.load_tmaze(unbroken, 0)
    with pytest.raises(UserError, match="simplified"):
        memjax.load_tmaze(unbroken, addressing=memjax.FULL)


def test_the_plain_lstm_has_no_matching_accuracy(tmp_path):
    assert tmaze(tmp_path, 2, "--model", "lstm") == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [row["matching_accuracy"] for row in summary["seeds"]] == [None, None]
    assert "no memory to track" in (tmp_path / "report.html").read_text()


def test_bench_times_every_path(capsys):
    flags = "--batch-sizes 2 --steps 6 --width 3 --cells 8 --hidden-size 4 --seconds 0 --json"
    assert main(["bench", *flags.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    timed = {(row["path"], row["feedback"]) for row in result["training"] if row["ms"] > 0}
    assert timed >= {(path, feedback) for path in ("fast", "dense") for feedback in (False, True)}
    result["device"] = "cpu"
    result["training"][0]["cpu_ms"], result["training"][1]["cpu_ms"] = 2, 25
    assert Timings(result).tables()[0].rows[1][-1] == 12.5


def test_bench_takes_a_rule_of_your_own():
    config = memjax.BenchConfig((1,), steps=3, width=2, cells=4, hidden_size=2, seconds=0)
    result = memjax.benchmark(config, addressing=memjax.Named("mine", memjax.FULL))
    rows = [row for row in result["training"] if row["path"] == "rule mine"]
    assert [row["steps_per_second"] * row["ms"] for row in rows] == pytest.approx([1000, 1000])
    assert "rule mine" in result._repr_html_()


def test_help_does_not_import_jax():
    code = (
        "import sys, memjax.cli as c; c.main(['tmaze', '--help']); sys.exit('jax' in sys.modules)"
    )
    assert "--corridor" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_every_public_name_loads():
    assert all(getattr(memjax, name) is not None for name in memjax.__all__)
