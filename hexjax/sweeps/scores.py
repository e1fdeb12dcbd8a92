"""Scores over seeds, and the one table of them that `sweep` and `compare` print and write."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from runjax.files import write_text
from runjax.statistics import mean_interval
from runjax.tables import Table, to_csv

Span = tuple[float, float]
_HEADER = "Game,Agent,Settings,Steps,Seeds,Eps.,95% interval,Published,Max,Published,Evaluation"
_LEGEND = "Means over seeds, with the lowest and highest seed. Only the game's points count."


class Estimate(NamedTuple):
    value: float | None = None
    interval: Span | None = None
    """95%. It needs two seeds of each game, and the most that a score can be."""
    published: float | None = None
    extremes: Span | None = None
    """Of the seeds."""

    def __str__(self) -> str:
        spread = " ({:.1f} to {:.1f})".format(*self.extremes) if self.extremes else ""
        return "" if self.value is None else f"{self.value:.1f}{spread}"


def estimate(by_game: Sequence[Sequence[float]], bounds: Span | None) -> Estimate:
    """The mean over games of the mean over seeds."""
    if not (by_game and all(by_game)):
        return Estimate()
    value = float(np.mean([np.mean(seeds) for seeds in by_game]))
    interval = mean_interval(by_game, *bounds) if bounds else None
    is_even = {len(seeds) for seeds in by_game} == {len(by_game[0])}
    by_seed = np.mean(by_game, axis=0).tolist() if is_even else []
    return Estimate(value, interval, None, (min(by_seed), max(by_seed)) if by_seed[1:] else None)


class Row(NamedTuple):
    """Runs that differ only in their seed."""

    game: str
    agent: str
    settings: str
    steps: str
    seeds: str
    eps: Estimate
    best: Estimate
    evaluation: Estimate = Estimate()
    notes: Sequence[str] = ()

    def cells(self) -> list[str]:
        eps, best = self.eps, self.best
        interval = "[{:.1f}, {:.1f}]".format(*eps.interval) if eps.interval else ""
        scores = eps, interval, Estimate(eps.published), best, Estimate(best.published)
        return list(map(str, (*self[:5], *scores, self.evaluation)))


def score_table(rows: Sequence[Row]) -> Table:
    """Without the columns that no row fills."""
    notes = list(dict.fromkeys(note for row in rows for note in row.notes))
    marks = [" ".join(str(at) for at, n in enumerate(notes, 1) if n in row.notes) for row in rows]
    cells = [[*row.cells(), mark] for row, mark in zip(rows, marks, strict=True)]
    columns = zip([*_HEADER.split(","), "Notes"], *cells, strict=True)
    header, *body = zip(*(c for at, c in enumerate(columns) if at < 2 or any(c[1:])), strict=True)
    footnotes = [f"({at}) {note}" for at, note in enumerate(notes, 1)]
    return Table(header, body, notes=[_LEGEND, *footnotes], labels=2 + ("Settings" in header))


def write_tables(
    out: Path, name: str, table: Table, **sheets: Sequence[Mapping[str, object]]
) -> None:
    """The table as `name.md` and `name.tex`, and each of the `sheets` as a CSV file."""
    out.mkdir(parents=True, exist_ok=True)
    write_text(out / f"{name}.md", table.markdown())
    write_text(out / f"{name}.tex", table.latex())
    for sheet, records in sheets.items():
        write_text(out / f"{sheet}.csv", to_csv(records))
