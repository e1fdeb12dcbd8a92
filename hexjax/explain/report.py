"""A run's `report.html`: one page with its curves, its episodes and how far to trust them."""

import base64
import hashlib
import importlib.resources
import json
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from hexjax.explain.report_data import read_contents
from hexjax.learning.training import KIND
from runjax import runs
from runjax.errors import reading_damage
from runjax.files import expanded
from runjax.page import inline_svg, write_page

_CURVES = {
    "mean_score": "Game score, last 100 episodes",
    "valid_share": "Share of commands that change the world",
}
_SEARCH_CURVES = {"search_score": "Best score in the search", "rooms": "Rooms found"}
_TUNING_CURVES = {"loss": "Training loss", "gradient_norm": "Gradient norm, before clipping"}
_MAX_POINTS = 200
_SCRIPTS = ("elements", "graph", "map", "timeline", "step", "goals", "player")


def write_report(path: str | Path, episode: int | None = None) -> None:
    """Writes `report.html` in a run's folder, or in one that holds only trajectories.

    Args:
        episode: the one that the page opens at. Episode 0, the best and a death are there too.
    """
    path = expanded(path).resolve()
    is_run = (path / "config.json").exists() or not (path / "trajectories.jsonl").exists()
    run = runs.reading(path, KIND) if is_run else None
    contents = read_contents(path, episode)
    title, curves = f"Commands played on {contents.findings.get('game') or path.name}", {}
    if run:
        with reading_damage(path):
            title = f"{run.config['agent']} on {Path(run.config['game']).stem}"
            curves = _learning_curves(run)
    script = _asset(*(f"report.{name}.js" for name in _SCRIPTS))
    write_page(
        path / "report.html",
        "hexjax.explain",
        "report.html",
        title=title,
        summary=run.summary() if run else {},
        curves=curves,
        contents=contents,
        data=_embedded({"episodes": contents.episodes, "pool": contents.pool}),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_tuning_report(run: runs.Run) -> None:
    write_page(
        run.path / "report.html",
        "hexjax.explain",
        "tuning.html",
        title=f"Tuning {run.config['model']}",
        summary=run.summary(),
        curves=_curves(run.metrics(), "step", "Updates", _TUNING_CURVES),
    )


def _asset(*names: str) -> Markup:
    folder = importlib.resources.files("hexjax.explain") / "templates"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _embedded(data: Any) -> Markup:
    """JSON for a script element. Without "<", no text can end the element or open a comment."""
    return Markup(json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


def _learning_curves(run: runs.Run) -> dict[str, Markup]:
    """A figure each, by title, so that a narrow screen can stack them."""
    lines = run.metrics()
    titles = _SEARCH_CURVES if lines and "search_score" in lines[0] else _CURVES
    return {
        title: _curves(lines, "env_steps", "Environment steps", {key: title})
        for key, title in titles.items()
        if lines
    }


def _curves(lines: list[dict[str, Any]], clock: str, unit: str, titles: dict[str, str]) -> Markup:
    table = np.array([[line[key] for key in (clock, *titles)] for line in lines], float)
    parts = np.array_split(table, min(len(table), _MAX_POINTS)) if len(table) else []
    steps, *curves = np.array([part.mean(axis=0) for part in parts]).reshape(-1, 1 + len(titles)).T
    with matplotlib.rc_context({"axes.edgecolor": "#8b95a3", "axes.titlesize": 11}):
        figure = Figure(figsize=(7 * len(titles), 2.6))
        panels = figure.subplots(1, len(titles), squeeze=False)[0]
        for axes, title, curve in zip(panels, titles.values(), curves, strict=True):
            axes.plot(steps, curve, color="#2563a8")
            axes.set_title(title, loc="left")
            axes.set(xlabel=unit, xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(axis="y", color="#e8ebef")
            axes.spines[["top", "right"]].set_visible(False)
        return inline_svg(figure)
