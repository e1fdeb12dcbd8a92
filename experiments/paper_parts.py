"""HEX-RL on stories, with one part changed at a time. docs/results.md has the tables.

python experiments/paper_parts.py --games zork1 library detective [--name rounds]
"""

from pathlib import Path
from typing import Literal

import tyro
from recording import record, require_committed_code, splice

import hexjax
from runjax.tables import markdown_table

PARTS = {
    "paper_parts": {
        "Graph from questions": ("graph=qa",),
        "Carried text encoder": ("model.text-encoder=carried",),
        "Ungrounded network": ("model.grounded=false",),
    },
    "rounds": {"Two rounds": ("model.rounds=2",)},
}


def table(figures: dict[str, dict[str, dict]]) -> str:
    """A row for each part: its score on each game, and its CPU time over all."""
    rows = [
        [
            part,
            *(f"{run['mean_score']:.1f}" for run in runs.values()),
            f"{sum(run['cpu_seconds'] for run in runs.values()) / 60:.0f}",
        ]
        for part, runs in figures.items()
    ]
    return markdown_table(["", *next(iter(figures.values())), "CPU-minutes"], rows)


def main(
    games: tuple[str, ...] = ("zork1", "library", "detective"),
    steps: int = 20_000,
    seed: int = 1,
    name: Literal["paper_parts", "rounds"] = "paper_parts",
    out: Path = Path("runs/paper_parts"),
) -> None:
    """Goes on with the runs that are in --out."""
    require_committed_code()
    figures = {}
    for part, settings in ({"The default": ()} | PARTS[name]).items():
        config = hexjax.SweepConfig(games, seeds=1, first_seed=seed, steps=steps, settings=settings)
        results = hexjax.sweep(out / part.lower().replace(" ", "_"), config)
        if failed := [run for run in results.runs if run.state != "done"]:
            raise SystemExit(f"{part} did not finish on {failed[0].game}: {failed[0].error}")
        kept = "mean_score", "max_score", "cpu_seconds", "commit"
        figures[part] = {run.game: {key: vars(run)[key] for key in kept} for run in results.runs}
    record(name, steps=steps, seed=seed, parts=figures)
    splice("results.md", name, table(figures))


if __name__ == "__main__":
    tyro.cli(main)
