"""The curves of a run, from the lines of its `metrics.jsonl`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from runjax.figures import BLUE, GREY, ORANGE, Figure

Records = list[dict[str, Any]]
_PANELS = {
    "accuracy": ("dev_accuracy", "train_accuracy"),
    "R²": ("dev_r2", "train_r2"),
    "reward per episode": ("reward", "training_reward"),
    "matching accuracy": ("matching_accuracy",),
}
_TRACKED = {"weights": "weights", "votes_10": "votes, 10 cells", "votes_25": "votes, 25 cells"}


def draw_curves(records: Records) -> Figure:
    """A panel for each measure that the lines have."""
    panels = {label: names for label, names in _PANELS.items() if names[0] in records[0]}
    figure = Figure(figsize=(9, 2.7 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for ax, (label, names) in zip(axes, panels.items(), strict=True):
        for name, colour in zip(names, (BLUE, GREY), strict=False):
            _draw_seeds(ax, records, name, color=colour, label=name.replace("_", " "))
        ax.set_ylabel(label)
        ax.legend(frameon=False)
    return figure


def draw_tracking(records: Records) -> Figure:
    """The paper's figure 6, with relevance by weights, the controls, and all examples too."""
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    rows = figure.subplots(2, len(_TRACKED), sharex=True, sharey="row")
    coverage = np.mean(records[-1]["coverage"])
    tests = {"alone_disagreeing": f"chunks disagree ({coverage:.0%} at the end)", "alone": "all"}
    for axes, (test, over) in zip(rows, tests.items(), strict=True):
        for ax, (name, title) in zip(axes, _TRACKED.items(), strict=True):
            for pick, colour in (("best", BLUE), ("worst", ORANGE)):
                _draw_seeds(ax, records, f"{name}_{pick}_{test}", color=colour, label=pick)
            for pick, style in (("last", "--"), ("random", ":")):
                ax.plot(*_series(records, f"{pick}_{test}")[:2], style, color=GREY, label=pick)
            ax.set_title(title, fontsize=10)
        axes[0].set_ylabel(over)
    rows[1, 0].legend(frameon=False, ncols=2)
    figure.supylabel("same answer from that chunk alone", fontsize=10)
    return figure


def _series(records: Records, name: str) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The epochs or episodes, a measure's mean there, and its [points, seeds] values less NaN."""
    values = np.ma.masked_invalid(np.array([line[name] for line in records], float))
    return [line.get("epochs") or line["episodes"] for line in records], values.mean(axis=1), values


def _draw_seeds(ax: Axes, records: Records, name: str, color: str, label: str) -> None:
    """Each seed's curve, their mean, and one standard deviation."""
    x, mean, values = _series(records, name)
    deviation = values.std(axis=1)
    ax.plot(x, values, color=color, alpha=0.25, linewidth=0.6)
    ax.fill_between(x, mean - deviation, mean + deviation, color=color, alpha=0.2, linewidth=0)
    ax.plot(x, mean, ".-", color=color, label=label)
    ax.set_xlabel("epochs" if "epochs" in records[0] else "episodes")
    ax.locator_params("x", integer=True, nbins=6)
    ax.label_outer()
    ax.spines[["top", "right"]].set_visible(False)
