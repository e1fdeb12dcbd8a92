"""Folders that the releases of formats 1 and 2 wrote, with what those releases made of them."""

import dataclasses
import json
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest

import memjax
from memjax.cli import main

pytestmark = pytest.mark.slow
ARCHIVE = Path(__file__).parents[1] / "fixtures" / "memjax-formats-1-and-2.tar.xz"


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("run", ["v1/feedback", "v2/feedback", "v2/plain"])
def test_a_classifier_gives_what_it_gave_and_goes_on(run):
    version, name = run.split("/")
    data = f"{version}/data.jsonl"
    *numbers, dev = json.loads(Path(version, "results.json").read_text())[name]
    model = memjax.load(run)
    [why] = model.explain([memjax.Example(["It was wet .", "Nobody came ."])])
    np.testing.assert_allclose([[*why.probabilities.values()], why.relevance], numbers, rtol=1e-4)
    assert model.tables()

    assert main(["train", f"--train={data}", f"--test={data}", f"--out={run}", "--epochs=2"]) == 0
    config = dataclasses.replace(memjax.load(run).config, epochs=3)
    assert memjax.fit(data, data, run, config).summary["epochs"] == 3
    extended = memjax.load(run)
    assert extended.config.dnc == model.config.dnc
    assert [each.name for each in extended.split(data)["dev"]] == dev


def test_agents_go_on():
    assert main(["tmaze", "--out=v2/tmaze", "--episodes=12"]) == 0
    assert memjax.train_tmaze("v2/tmaze")["episodes"] == 12
    maze, network = memjax.TMaze(2, 4), memjax.DNC(4, memjax.DNCConfig(4, 4, 4))
    agent = memjax.load_agent("v2/agent", maze, network=network)
    assert agent.play(jax.random.key(0), 2).episode.length.shape == (2,)
    config = memjax.AgentConfig(episodes=12, test_episodes=5)
    assert memjax.train_agent(maze, "v2/agent", config, network=network).summary["episodes"] == 12
