"""The faithfulness of a run's immediate explanations, and appendix C's ablation by replays.

python experiments/explanations.py RUN [--action-model runs/calm]
"""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
import tyro
from recording import record

import hexjax
from hexjax.explain import ExplainConfig, explain_run
from hexjax.explain.ablation import Ablation
from hexjax.explain.sources import opened
from hexjax.explain.temporal import find_causes
from runjax.devices import prepare_process


def with_calm(trained: hexjax.TrainedAgent, action_model: str, episodes: int) -> dict:
    """Of the first episodes only, since the model is slow. The Bayesian filter still counts all."""
    with opened(trained, ExplainConfig(action_model=action_model), None) as source:
        first = enumerate(map(source.trajectory, itertools.islice(source.records(), episodes)))
        found = find_causes(source.replayer, first, source.rollouts, source.calm, source.config)
        ablation = Ablation(0)
        for finding in itertools.chain.from_iterable(found):
            ablation.add(finding)
    return {"episodes": episodes, "ablation": ablation.table()}


def main(
    run: Path,
    /,
    episodes: int = 100,
    action_model: str | None = None,
    calm_episodes: int = 10,
    name: str = "",
) -> None:
    prepare_process()
    trained = hexjax.load(run)
    evaluation = hexjax.evaluate(trained, hexjax.EvaluateConfig(episodes), progress=True)
    told = explain_run(trained, progress=True)
    figures = {
        "config": dataclasses.asdict(trained.config),
        "episodes": episodes,
        "mean_score": np.mean(evaluation.scores),
        "faithfulness": told.faithfulness,
        "sanity": told.sanity,
        "ablation": told.ablation,
    }
    name = f"explanations_{name or told.game}"
    record(name, **figures)
    if action_model:
        record(name, **figures, with_calm=with_calm(trained, action_model, calm_episodes))


if __name__ == "__main__":
    tyro.cli(main)
