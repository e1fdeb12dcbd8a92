"""Made-up runs. Every explanation holds a word that tells a test which method it is from."""

import json

import pytest

from hexjax import study

MARKS = {"bayes": "one", "bayes+semantic": "two", "bayes+calm": "three"}
MARKS["bayes+calm+semantic"] = "four"
REASON = {"triple": ["you", "in", "room"], "weight": 0.3}
GOAL = {"causes": [], "route": [], "minimal": [], "claims": [], "headline": "", "text": ""}
GOAL |= {"waits_from": None, "escape": None}
TOLD = {"explainer": "replay", "top_k": 3, "notes": [], "sanity": None}
TOLD |= {"faithfulness": {}, "ablation": {}, "settings": {}}


def _episode(number, extra):
    steps = [
        {
            "look": f"Room {number}.{at} {extra}",
            "inventory": "You have nothing.",
            "triples": [],
            "command": f"take thing {number}.{at} {extra}".strip(),
            "explanation": [
                REASON | {"sentence": f"Fact {n} of {number}.{at}. {extra}"} for n in range(3)
            ],
            "substrings": [
                {"text": f"words\n{n} of {number}.{at}", "weight": 0.5} for n in range(2)
            ],
            "text": f"Taken. {extra}",
            "score": 5 * (at >= 2) + 10 * (at >= 5),
        }
        for at in range(6)
    ]
    return {"emulator_seed": 0, "score": 15, "end": "victory", "opening": "Hello.", "steps": steps}


def _goal(episode, at, kind, reward, filters):
    """In every fifth episode, all filters agree."""
    texts = {name: f"Because {MARKS.get(name) if episode % 5 else 'so'}." for name in filters}
    filtered = {
        name: {"causes": [], "text": f"{text}\nIn {episode}.{at}."} for name, text in texts.items()
    }
    return GOAL | {
        "episode": episode,
        "goal": at,
        "kind": kind,
        "reward": reward,
        "filtered": filtered,
    }


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    def make(game, episodes=15, filters=tuple(MARKS), extra=""):
        run = tmp_path_factory.mktemp(game)
        lines = (json.dumps(_episode(number, extra)) + "\n" for number in range(episodes))
        (run / "trajectories.jsonl").write_text("".join(lines))
        goals = [
            _goal(episode, *goal, filters)
            for episode in range(episodes)
            for goal in ((2, "reward", 5), (5, "victory", 10))
        ]
        explained = TOLD | {"game": game, "episodes": episodes, "temporal": goals}
        (run / "explanations.json").write_text(json.dumps(explained))
        return run

    return make


@pytest.fixture(scope="session")
def runs(make_run):
    return [make_run("cave"), make_run("tower")]


@pytest.fixture(scope="session")
def small():
    return study.StudyConfig(pairs=8, pairs_per_form=4, trajectories=4, trajectories_per_form=2)


@pytest.fixture(scope="session")
def exported(runs, small, tmp_path_factory):
    return study.export(runs, tmp_path_factory.mktemp("study"), small)
