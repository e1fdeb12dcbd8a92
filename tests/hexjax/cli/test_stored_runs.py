"""A run that an earlier release wrote, with the paper's network, still opens whole."""

import json
import tarfile
from pathlib import Path

import pytest

import hexjax
from hexjax.cli import main

pytestmark = pytest.mark.usefixtures("quick_compiles")
ARCHIVE = Path(__file__).parents[2] / "fixtures" / "hexjax-train-ungrounded.tar.xz"
COMMAND = (
    "train belfry --environments 2 --window 4 --model.embedding-size 4 --model.hidden-size 4 "
    "--model.node-size 4 --model.graph-size 4 --model.max-tokens 64 --model.max-triples 32 "
    "--model.max-pieces 128 --workers 1"
)


@pytest.fixture
def run(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_it_explains_and_plays_as_it_did(run):
    stored = json.loads((run / "trajectories.jsonl").read_text())
    assert main(["explain", str(run), "--faithfulness-steps=0"]) == 0
    assert stored["steps"][0]["command"] in (run / "report.html").read_text()

    (episode,) = hexjax.evaluate(run, hexjax.EvaluateConfig(1, max_commands=4)).trajectories()
    for then, now in zip(stored["steps"], episode["steps"], strict=True):
        assert (now["command"], now["value"]) == (
            then["command"],
            pytest.approx(then["value"], 1e-3),
        )
        weights = [[reason["weight"] for reason in step["explanation"]] for step in (then, now)]
        assert weights[1] == pytest.approx(weights[0], 1e-3)


def test_the_same_command_extends_it(run):
    before = (run / "metrics.jsonl").read_text()
    assert main([*COMMAND.split(), f"--out={run}", "--steps=24"]) == 0
    assert (run / "metrics.jsonl").read_text().startswith(before)
    trained = hexjax.load(run)
    assert (trained.env_steps, trained.config.model.grounded) == (24, False)
