"""Figures that need no pyplot, and so change nothing in the caller's matplotlib."""

import io
from collections.abc import Mapping, Sequence

import matplotlib.figure
import numpy as np
from matplotlib.ticker import EngFormatter

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#566070"
_MAX_POINTS = 200


class Figure(matplotlib.figure.Figure):
    """One that a notebook shows without `%matplotlib`."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", bbox_inches="tight")
        return picture.getvalue()


def draw_metrics(
    lines: Sequence[Mapping[str, object]], clock: str, unit: str, titles: Mapping[str, str]
) -> Figure:
    """A panel for each metric in `titles`, against the metric `clock`, averaged to few points."""
    table = np.array([[line[key] for key in (clock, *titles)] for line in lines], float)
    parts = np.array_split(table, min(len(table), _MAX_POINTS)) if len(table) else []
    steps, *curves = np.array([part.mean(axis=0) for part in parts]).reshape(-1, 1 + len(titles)).T
    with matplotlib.rc_context({"axes.edgecolor": "#8b95a3", "axes.titlesize": 11}):
        figure = Figure(figsize=(7 * len(titles), 2.6))
        panels = figure.subplots(1, len(titles), squeeze=False)[0]
        for axes, title, curve in zip(panels, titles.values(), curves, strict=True):
            axes.plot(steps, curve, color=BLUE)
            axes.set_title(title, loc="left")
            axes.set(xlabel=unit, xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(axis="y", color="#e8ebef")
            axes.spines[["top", "right"]].set_visible(False)
    return figure


def draw_bars(
    names: Sequence[str], values: Sequence[float], unit: str, errors: Sequence[float] | None = None
) -> Figure:
    """The first on top. Names are never read as mathematics."""
    figure = Figure(figsize=(6, 0.8 + 0.3 * len(names)))
    axes, places = figure.subplots(), range(len(names))
    axes.barh(places, values, xerr=errors, color=BLUE)
    axes.set_yticks(places, names, parse_math=False)
    axes.set_xlabel(unit)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
