"""Seeds spread over two processes of two devices train as they do on one device."""

import json

import chex
import numpy as np
import pytest

import memjax
from memjax.cli import main

pytestmark = pytest.mark.slow
MAZE = (
    "tmaze --seeds 4 --corridor 2 --max-steps 5 --test-episodes 20 --hidden-size 8 --cells 5 "
    "--word-size 4 --input-columns 1 --batch-size 4 --replay-episodes 8 --random-episodes 4 "
    "--episodes 6"
)


def test_drqn(on_hosts, tmp_path):
    alone, spread = tmp_path / "alone", tmp_path / "spread"
    assert main([*MAZE.split(), f"--out={alone}"]) == 0
    on_hosts("memjax", *MAZE.split(), f"--out={spread}", hosts=2, devices=2)
    one, other = (json.loads((run / "metrics.jsonl").read_text()) for run in (alone, spread))
    assert len(set(one["loss"])) == 4 and min(one["loss"]) > 0
    np.testing.assert_allclose(other["loss"], one["loss"], atol=1e-5)
    chex.assert_trees_all_close(
        *(memjax.load_tmaze(run, 3)[1] for run in (alone, spread)), atol=1e-5
    )


def test_supervised_training(on_hosts, tmp_path):
    file, alone, spread = tmp_path / "data.npz", tmp_path / "alone", tmp_path / "spread"
    np.savez(file, inputs=np.random.default_rng(0).normal(size=(30, 3, 2)), labels=[0, 1] * 15)
    command = ["train", f"--train={file}", f"--test={file}", "--seeds=4", "--epochs=1"]
    command += ["--hidden-size=4", "--model=lstm"]
    assert main([*command, f"--out={alone}"]) == 0
    on_hosts("memjax", *command, f"--out={spread}", hosts=2, devices=2)
    one, other = memjax.load(alone), memjax.load(spread)
    chex.assert_trees_all_close(dict(one.params), dict(other.params), atol=1e-5)
    assert one.summary["seeds"] == other.summary["seeds"]
