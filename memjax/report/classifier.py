"""The pages of a supervised run: `report.html`, and a page of explanations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from memjax.data.examples import Example
from memjax.supervised import explanation as passages
from memjax.supervised.classifier import Classifier
from memjax.supervised.explanation import Explanation
from memjax.supervised.summary import warnings_of
from memjax.training.curves import Records, draw_seeds, series
from runjax.figures import BLUE, GREY, ORANGE, Figure
from runjax.files import expanded
from runjax.page import inline_svg, write_page

_IN_THE_REPORT = 6
_ON_A_PAGE = 200
_TRACKED = {"weights": "weights", "votes_10": "votes, 10 cells", "votes_25": "votes, 25 cells"}


def write_report(classifier: Classifier, tests: Sequence[Example]) -> None:
    run, summary, records = classifier._run, classifier.summary, classifier._run.metrics()
    shown = tests[:: max(1, len(tests) // _IN_THE_REPORT)][:_IN_THE_REPORT]
    write_page(
        run.path / "report.html",
        "memjax.report",
        "classifier.html",
        title=f"memjax: {run.path.name}",
        config=classifier.config,
        summary=summary,
        tables=classifier.tables(),
        warnings=warnings_of(summary),
        learning=records and inline_svg(classifier.plot()),
        tracking=records and "coverage" in records[0] and inline_svg(draw_tracking(records)),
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


def draw_tracking(records: Records) -> Figure:
    """The paper's figure 6, with relevance by weights, the controls, and all examples too."""
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    rows = figure.subplots(2, len(_TRACKED), sharex=True, sharey="row")
    coverage = series(records, "coverage")[1][-1].mean()
    tests = {"alone_disagreeing": f"chunks disagree ({coverage:.0%} at the end)", "alone": "all"}
    for axes, (test, over) in zip(rows, tests.items(), strict=True):
        for ax, (name, title) in zip(axes, _TRACKED.items(), strict=True):
            for pick, colour in (("best", BLUE), ("worst", ORANGE)):
                draw_seeds(ax, *series(records, f"{name}_{pick}_{test}"), colour, pick)
            for pick, style in (("last", "--"), ("random", ":")):
                epochs, values = series(records, f"{pick}_{test}")
                ax.plot(
                    epochs, np.ma.masked_invalid(values).mean(axis=1), style, c=GREY, label=pick
                )
            ax.set_title(title, fontsize=10)
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes[0].set_ylabel(over)
    rows[1, 0].legend(frameon=False, ncols=2)
    figure.supxlabel("epochs", fontsize=10)
    figure.supylabel("same answer from that chunk alone", fontsize=10)
    return figure
