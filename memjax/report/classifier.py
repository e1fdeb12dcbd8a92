"""The pages of a supervised run: `report.html`, and a page of explanations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from memjax.learning.classifier import Classifier, Explanation
from memjax.report import passages
from memjax.report.curves import BLUE, GREY, ORANGE, draw_seeds
from memjax.report.tables import has_flat_reads, summary_tables
from memjax.tasks.examples import Example
from runjax.files import expanded
from runjax.page import inline_svg, write_page
from runjax.runs import Run

_IN_THE_REPORT = 6
_ON_A_PAGE = 200
_TRACKED = {"weights": "weights", "votes_10": "votes, 10 cells", "votes_25": "votes, 25 cells"}


def write_report(run: Run, classifier: Classifier, tests: Sequence[Example]) -> None:
    summary, records = classifier.summary, list(run.metrics())
    shown = tests[:: max(1, len(tests) // _IN_THE_REPORT)][:_IN_THE_REPORT]
    write_page(
        run.path / "report.html",
        "memjax.report",
        "classifier.html",
        title=f"memjax: {run.path.name}",
        config=classifier.config,
        summary=summary,
        tables=summary_tables(summary),
        is_flat=has_flat_reads(summary),
        learning=records and inline_svg(draw_learning(records)),
        tracking=records and "weights_best" in records[0] and inline_svg(draw_tracking(records)),
        explanations=classifier.explain(shown),
        passages=passages,
    )


def write_explanations(path: str | Path, explanations: Sequence[Explanation]) -> None:
    """Writes a page of the first 200: ranked chunks, and each head's reads or LIME's words."""
    write_page(
        expanded(path),
        "memjax.report",
        "explanations.html",
        title="Explanations",
        total=len(explanations),
        explanations=explanations[:_ON_A_PAGE],
        passages=passages,
    )


def draw_learning(records: list[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(9, 2.7), layout="constrained")
    ax = figure.subplots()
    for split, colour in (("train", GREY), ("dev", BLUE)):
        draw_seeds(ax, *_series(records, f"{split}_accuracy"), colour, split)
    ax.set(xlabel="epochs", ylabel="accuracy")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure


def draw_tracking(records: list[dict[str, Any]]) -> Figure:
    """The paper's figure 6, and the same for relevance by weights."""
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    axes = figure.subplots(1, len(_TRACKED), sharey=True)
    for ax, (name, title) in zip(axes, _TRACKED.items(), strict=True):
        for pick, colour in (("best", BLUE), ("worst", ORANGE)):
            draw_seeds(ax, *_series(records, f"{name}_{pick}"), colour, pick)
        ax.set(title=title, xlabel="epochs", ylim=(0, 1))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes[0].set_ylabel("same answer from it alone")
    axes[0].legend(frameon=False)
    return figure


def _series(records: list[dict[str, Any]], name: str) -> tuple[list[int], np.ndarray]:
    return [line["epochs"] for line in records], np.array([line[name] for line in records], float)
