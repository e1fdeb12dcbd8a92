"""A run's `report.html`: its learning curves, and for an agent an episode with commentary."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hexjax.learning.training import KIND
from runjax import runs
from runjax.page import inline_svg, write_page

_CURVES = {
    "mean_score": "Game score, last 100 episodes",
    "valid_share": "Share of commands that change the world",
}
_TUNING_CURVES = {"loss": "Training loss", "gradient_norm": "Gradient norm, before clipping"}
_MAX_POINTS = 200


def write_report(path: Path) -> None:
    run = runs.reading(path, KIND)
    episode = None
    if (trajectories := run.path / "trajectories.jsonl").exists():
        with trajectories.open() as stream:
            line = stream.readline()
        episode = json.loads(line) if line.endswith("\n") else None
    write_page(
        run.path / "report.html",
        "hexjax.explain",
        "report.html",
        title=f"{run.config['agent']} on {Path(run.config['game']).stem}",
        summary=json.loads((run.path / "summary.json").read_text()),
        curves=inline_svg(_curves(run, "env_steps", "Environment steps", _CURVES)),
        episode=episode,
    )


def write_tuning_report(run: runs.Run) -> None:
    write_page(
        run.path / "report.html",
        "hexjax.explain",
        "tuning.html",
        title=f"Tuning {run.config['model']}",
        summary=run.summary(),
        curves=inline_svg(_curves(run, "step", "Updates", _TUNING_CURVES)),
    )


def _curves(run: runs.Run, clock: str, unit: str, titles: dict[str, str]) -> Figure:
    table = np.array([[line[key] for key in (clock, *titles)] for line in run.metrics()], float)
    parts = np.array_split(table, min(len(table), _MAX_POINTS)) if len(table) else []
    steps, *curves = np.array([part.mean(axis=0) for part in parts]).reshape(-1, 3).T
    figure = Figure(figsize=(10, 3))
    for axes, title, curve in zip(figure.subplots(1, 2), titles.values(), curves, strict=True):
        axes.plot(steps, curve, color="#2563a8")
        axes.set(title=title, xlabel=unit, xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
