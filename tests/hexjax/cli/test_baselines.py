"""The other agents through the commands: one that learns from a replay, and one with a GAT."""

import json
import sys

import jax
import numpy as np
import pytest

import hexjax
from hexjax.cli import main
from hexjax.explain import explain_instead

from ...untimed import untimed

pytestmark = pytest.mark.slow

FLAGS = "--environments=2 --window=4 --max-changes=5 --model.embedding-size=8 "
FLAGS += "--model.hidden-size=8 --model.graph-size=4 --model.max-tokens=48"
OWN_FLAGS = {
    "tdqn": "--q.batch-size=4 --q.memory=40 --q.target-period=3 --model.max-actions=16",
    "kg-a2c": "--model.node-size=4 --model.max-triples=32",
}


def train(agent, out, steps):
    flags = f"--agent {agent} --steps={steps} {FLAGS} {OWN_FLAGS[agent]}".split()
    assert main(["train", "belfry", f"--out={out}", *flags]) == 0
    return out


@pytest.fixture(scope="module")
def tdqn(tmp_path_factory):
    return train("tdqn", tmp_path_factory.mktemp("tdqn"), 96)


@pytest.fixture(scope="module")
def kg_a2c(tmp_path_factory):
    return train("kg-a2c", tmp_path_factory.mktemp("kg"), 8)


def test_flags_go_on_top_of_the_agents_preset(tdqn, kg_a2c):
    q = json.loads((tdqn / "config.json").read_text())["q"]
    assert (q["discount"], q["rewarded_share"], q["batch_size"]) == (0.95, 0.5, 4)
    config = json.loads((kg_a2c / "config.json").read_text())
    assert (config["a2c"]["discount"], config["max_idle"], config["reward"]) == (0.5, 10, "game")


def test_a_run_with_a_replay_resumes_exactly(tdqn, tmp_path):
    for steps in (56, 96):
        train("tdqn", tmp_path, steps)
    for name in ("metrics.jsonl", "summary.json"):
        assert untimed(tmp_path / name) == untimed(tdqn / name)
    params = [hexjax.load(folder).params for folder in (tmp_path, tdqn)]
    jax.tree.map(np.testing.assert_array_equal, *params)


def test_a_q_agent_plays_valid_actions_and_is_explained_without_reasons(tdqn, belfry, capsys):
    assert main(["evaluate", str(tdqn), "--episodes=1", "--max-commands=15"]) == 0
    assert "Because:" not in capsys.readouterr().out
    steps = json.loads((tdqn / "trajectories.jsonl").read_text())["steps"]
    turns = hexjax.play(belfry, [step["command"] for step in steps], seed=1)
    worlds = [turn.observation.world for turn in turns]
    assert all(map(int.__ne__, worlds, worlds[1:]))
    assert main(["explain", str(tdqn)]) == 0
    assert "the agent read none" in capsys.readouterr().out
    assert "not among the valid actions" in explain_instead(tdqn, 0, 0, "jump").text


def test_compare(tdqn, kg_a2c, capsys, monkeypatch):
    seen = []

    def newest(probe):
        seen.append(probe)
        return np.arange(len(probe.triples))

    monkeypatch.setattr(sys, "my_explainer", newest, raising=False)
    before = sorted(kg_a2c.rglob("*"))
    flags = "--episodes=1 --max-commands=4 --speed-steps=16 --explainer=sys:my_explainer --json"
    assert main(["compare", str(tdqn), str(kg_a2c), *flags.split()]) == 0
    first, second = json.loads(capsys.readouterr().out)
    assert (first["agent"], first["env_steps"], first["faithfulness"]) == ("tdqn", 96, {})
    assert first["steps_per_cpu_second"] > 0
    assert second["tested_on"] == str(tdqn)
    assert {"attention", "occlusion", "sys:my_explainer"} < set(second["faithfulness"])
    assert all(probe.attention().sum() == pytest.approx(1) for probe in seen)
    assert len({probe.episode.observation.world for probe in seen}) > 1  # TDQN's valid commands
    assert second["parameters"] == sum(map(np.size, jax.tree.leaves(hexjax.load(kg_a2c).params)))
    assert sorted(kg_a2c.rglob("*")) == before

    monkeypatch.setattr(
        hexjax,
        "compare",
        lambda *_, **__: hexjax.Comparison(hexjax.Compared(**r) for r in (first, second)),
    )
    assert main(["compare", str(tdqn)]) == 0
    assert f"{second['faithfulness']['occlusion']['sufficiency']:.3f}" in capsys.readouterr().out
