"""Appendix C's ablation with the CALM filter, on the episodes that explanations.py played.

python experiments/calm_ablation.py RUN runs/calm
"""

from pathlib import Path

import tyro
from recording import record

import hexjax
from hexjax.explain import ExplainConfig
from hexjax.explain.explaining import replay_and_find
from hexjax.explain.scoring.ablation import Ablation
from hexjax.explain.sources import opened
from runjax.devices import prepare_process


def main(run: Path, action_model: str, /, episodes: int = 10) -> None:
    """Of the first episodes only, since the model is slow. The Bayesian filter still counts all."""
    prepare_process()
    trained, ablation = hexjax.load(run), Ablation(0)
    with opened(trained, ExplainConfig(action_model=action_model), None) as source:
        every = next(source.by_game())
        _, found = replay_and_find(every, [*every.trajectories][:episodes], source.config)
        for finding in found:
            ablation.add(finding)
    name = f"calm_ablation_{trained.story.stem}"
    record(name, seed=trained.config.seed, episodes=episodes, ablation=ablation.table())


if __name__ == "__main__":
    tyro.cli(main)
