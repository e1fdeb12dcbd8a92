"""A measure over training, for several seeds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes


def draw_seeds(ax: Axes, x: Sequence[int], values: np.ndarray, colour: str, label: str) -> None:
    """Each seed of [points, seeds] values, their mean, and one deviation. NaN is left out."""
    known = np.ma.masked_invalid(values)
    mean, deviation = known.mean(axis=1), known.std(axis=1)
    ax.plot(x, known, color=colour, alpha=0.25, linewidth=0.6)
    ax.fill_between(x, mean - deviation, mean + deviation, color=colour, alpha=0.2, lw=0)
    ax.plot(x, mean, ".-", color=colour, label=label)
    ax.spines[["top", "right"]].set_visible(False)
