"""A run's `report.html`: its learning curves, and an episode with its commentary."""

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
        curves=inline_svg(_curves(run)),
        episode=episode,
    )


def _curves(run: runs.Run) -> Figure:
    table = np.array(
        [[line[key] for key in ("env_steps", *_CURVES)] for line in run.metrics()], float
    )
    parts = np.array_split(table, min(len(table), _MAX_POINTS)) if len(table) else []
    steps, *curves = np.array([part.mean(axis=0) for part in parts]).reshape(-1, 3).T
    figure = Figure(figsize=(10, 3))
    for axes, title, curve in zip(figure.subplots(1, 2), _CURVES.values(), curves, strict=True):
        axes.plot(steps, curve, color="#2563a8")
        axes.set(title=title, xlabel="Environment steps", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
