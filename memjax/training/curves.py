"""A measure over training, for several seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from runjax.figures import BLUE, GREY, Figure

Records = list[dict[str, Any]]
_PANELS = {
    "accuracy": ("dev_accuracy", "train_accuracy"),
    "R²": ("dev_r2", "train_r2"),
    "reward per episode": ("reward", "training_reward"),
    "matching accuracy": ("matching_accuracy",),
}


def draw_seeds(ax: Axes, x: Sequence[int], values: np.ndarray, colour: str, label: str) -> None:
    """Each seed of [points, seeds] values, their mean, and one deviation. NaN is left out."""
    known = np.ma.masked_invalid(values)
    mean, deviation = known.mean(axis=1), known.std(axis=1)
    ax.plot(x, known, color=colour, alpha=0.25, linewidth=0.6)
    ax.fill_between(x, mean - deviation, mean + deviation, color=colour, alpha=0.2, lw=0)
    ax.plot(x, mean, ".-", color=colour, label=label)
    ax.spines[["top", "right"]].set_visible(False)


def draw_curves(records: Records) -> Figure:
    """A panel for each measure that the lines of `metrics.jsonl` have."""
    panels = {label: names for label, names in _PANELS.items() if names[0] in records[0]}
    figure = Figure(figsize=(9, 2.7 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for ax, (label, names) in zip(axes, panels.items(), strict=True):
        for name, colour in zip(names, (BLUE, GREY), strict=False):
            draw_seeds(ax, *series(records, name), colour, name.replace("_", " "))
        ax.set_ylabel(label)
        ax.legend(frameon=False)
    axes[-1].set_xlabel(_clock(records))
    axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def series(records: Records, name: str) -> tuple[list[int], np.ndarray]:
    """The epochs or episodes, and a measure's [points, seeds] values."""
    return [line[_clock(records)] for line in records], np.array(
        [line[name] for line in records], float
    )


def _clock(records: Records) -> str:
    return "epochs" if "epochs" in records[0] else "episodes"
