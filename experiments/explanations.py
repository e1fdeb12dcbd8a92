"""The faithfulness of a run's immediate explanations, and appendix C's ablation by replays.

python experiments/explanations.py RUN
"""

import dataclasses
from pathlib import Path

import numpy as np
import tyro
from recording import record

import hexjax
from hexjax.explain import ExplainConfig, explain_run
from runjax.devices import prepare_process


def main(run: Path, /, episodes: int = 100, name: str = "") -> None:
    prepare_process()
    trained = hexjax.load(run)
    evaluation = hexjax.evaluate(trained, hexjax.EvaluateConfig(episodes), progress=True)
    told = explain_run(trained, ExplainConfig(repair_budget=0), progress=True)
    record(
        f"explanations_{name or told.game}",
        config=dataclasses.asdict(trained.config),
        episodes=episodes,
        mean_score=np.mean(evaluation.scores),
        faithfulness=told.faithfulness,
        sanity=told.sanity,
        ablation=told.ablation,
    )


if __name__ == "__main__":
    tyro.cli(main)
