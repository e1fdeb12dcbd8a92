"""The learning curves of figures 6 and 7."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from runjax.figures import Figure
from runjax.terminal import printable

Curve = Sequence[tuple[int, float]]
"""Pairs of steps and score."""


class Band(NamedTuple):
    label: str
    seeds: Sequence[Curve]
    published: float | None


def plot_curves(by_game: Mapping[str, Sequence[Band]]) -> Figure:
    """A panel for each game: the mean and range over seeds, and the published score, dotted."""
    width = max(1, min(3, len(by_game)))
    height = max(1, math.ceil(len(by_game) / width))
    figure = Figure(figsize=(max(4 * width, 7), 2.8 * height + 0.8), layout="constrained")
    legend = {}
    for number, (game, bands) in enumerate(by_game.items(), start=1):
        axes = figure.add_subplot(height, width, number)
        for place, (label, seeds, published) in enumerate(bands):
            if not (curves := [np.array(curve).T for curve in seeds if curve]):
                continue
            steps, colour = np.unique(np.concatenate([x for x, _ in curves])), f"C{place}"
            scores = np.array([np.interp(steps, x, y) for x, y in curves])
            (legend[_as_text(label)],) = axes.plot(steps, scores.mean(axis=0), color=colour)
            axes.fill_between(steps, scores.min(0), scores.max(0), color=colour, alpha=0.15, lw=0)
            if published is not None:
                axes.axhline(published, color=colour, linestyle=":", linewidth=1)
        axes.set_title(_as_text(game if axes.lines else f"{game}: no result"), loc="left")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    legend["published, at the full budget"] = Line2D([], [], color="grey", linestyle=":")
    figure.supxlabel("Environment steps", fontsize=10)
    figure.supylabel("Game score, last 100 episodes", fontsize=10)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=3, frameon=False)
    return figure


def _as_text(name: str) -> str:
    return printable(name).replace("$", r"\$")
