"""The demo's time from a cold start, and how often its agent wins, trained and untrained.

python experiments/demo.py [--seeds 0 1 2]
"""

import dataclasses
import json
import tempfile
from pathlib import Path

import jax
import tyro
from recording import record, time_command

import hexjax
from hexjax.learning.a2c import A2C
from hexjax.learning.compiled import initial_learner


def run_demo(folder: Path, seed: int, untrained_episodes: int) -> dict:
    out = folder / "run"
    figures = time_command("hexjax", "demo", f"--out={out}", f"--seed={seed}")
    episodes = list(map(json.loads, (out / "trajectories.jsonl").read_text().splitlines()))

    trained = hexjax.load(out)
    a2c = A2C.of(trained.agent, trained.config.a2c)
    params = initial_learner(a2c, trained.encoder, jax.random.key(seed)).params
    untrained = hexjax.evaluate(
        dataclasses.replace(trained, params=params),
        hexjax.EvaluateConfig(episodes=untrained_episodes),
    )
    return figures | {
        "seed": seed,
        "wins": sum(episode["end"] == "victory" for episode in episodes),
        "commands": [len(episode["steps"]) for episode in episodes],
        "untrained_wins": untrained.ends.count("victory"),
        "untrained_episodes": untrained_episodes,
    }


def main(seeds: tuple[int, ...] = (0, 1, 2), untrained_episodes: int = 30) -> None:
    rows = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(run_demo(Path(folder), seed, untrained_episodes))
        record("demo", seeds=rows)


if __name__ == "__main__":
    tyro.cli(main)
