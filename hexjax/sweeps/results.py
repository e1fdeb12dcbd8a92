"""What came of a sweep's runs, and the figures over seeds and games."""

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from hexjax.config.training import TrainConfig
from hexjax.games.catalogue import PAPER_GAMES
from hexjax.sweeps.plan import SEEDS, departures
from hexjax.sweeps.published import DEPARTURES, published
from hexjax.sweeps.scores import Estimate, Row, estimate, score_table, write_tables
from hexjax.training.folder import KIND
from runjax import UserError
from runjax.figures import Figure
from runjax.files import expanded, read_versioned, replacing, write_text
from runjax.notebook import Record
from runjax.settings import filled_in, from_json, require_types
from runjax.tables import Table
from runjax.terminal import printable

FORMAT_VERSION = 1
_OTHER_READER = "the questions are not answered by the paper's ALBERT, tuned on JerichoQA"
Column = tuple[str, ...]
"""An agent and its reward, and then any `variant`."""


@dataclasses.dataclass(frozen=True)
class RunResult:
    game: str
    config: TrainConfig
    state: str
    """One of waiting, queued, running, stopped, failed and done. Only done ones count."""
    game_max: int
    """The most points that the game can pay, or 0 if that is not known."""
    env_steps: int = 0
    mean_score: float | None = None
    """The paper's "Eps.": game score, over the last 100 episodes."""
    max_score: int | None = None
    """The paper's "Max", over the same."""
    error: str | None = None
    commit: str | None = None
    hardware: str | None = None
    cpu_seconds: float | None = None
    curve: Sequence[tuple[int, float]] = ()
    """Pairs of steps and `mean_score`."""
    variant: str = ""
    """Its place on the sweep's further axes, such as "a2c.discount=0.9"."""

    def __post_init__(self) -> None:
        require_types(self)
        object.__setattr__(self, "curve", tuple((int(x), float(y)) for x, y in self.curve))
        scores = [self.mean_score, self.max_score] if self.state == "done" else []
        if not all(isinstance(score, int | float) and np.isfinite(score) for score in scores):
            raise UserError(f"a finished run of {self.game} has no score")

    @property
    def column(self) -> Column:
        return self.config.agent, str(self.config.reward), *[self.variant] * bool(self.variant)

    def record(self) -> Record:
        """Its row of `seeds.csv`."""
        config = self.config
        settings = {"agent": config.agent, "reward": config.reward, "seed": config.seed}
        settings |= {"budget": config.steps, "extractor": config.graph}
        outcome = {k: v for k, v in vars(self).items() if k not in ("config", "curve")}
        return {"game": self.game, **settings, **outcome, "departures": "; ".join(self.departures)}

    @property
    def departures(self) -> list[str]:
        """From the paper's protocol, on one of its games."""
        return departures(self.config) if self.game in PAPER_GAMES else []


@dataclasses.dataclass(frozen=True)
class Results:
    runs: tuple[RunResult, ...]

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """From a sweep's `results.json`."""
        return cls(read_versioned(expanded(path), "sweep's record", 2**26, FORMAT_VERSION, _runs))

    def to_json(self) -> str:
        """A line for each run. One that has not begun lists no setting that is a default."""
        lines = ",\n".join(json.dumps(_stored(run)) for run in self.runs)
        return f'{{"format_version": {FORMAT_VERSION}, "runs": [\n{lines}\n]}}\n'

    def records(self) -> list[Record]:
        """A row for each run, for a DataFrame."""
        return [run.record() for run in self.runs]

    def table(self) -> Table:
        """Our scores beside the published ones, with each departure and failure as a footnote."""
        rows = []
        for column in self.columns:
            games = [game for game in self.games if self.cell(game, column)]
            rows += [self._row(game, column) for game in games]
            (eps, best), count = self.completion(column)
            if count > 1:
                name = f"% of {count} games"
                rows.append(rows[-1]._replace(game=name, seeds="", eps=eps, best=best, notes=()))
        return score_table(rows)

    def plot(self) -> Figure:
        """The learning curves of figures 6 and 7: the mean and range over seeds."""
        width = max(1, min(3, len(self.games)))
        height = max(1, math.ceil(len(self.games) / width))
        figure = Figure(figsize=(max(4 * width, 7), 2.8 * height + 0.8), layout="constrained")
        legend = {}
        for number, game in enumerate(self.games, start=1):
            axes = figure.add_subplot(height, width, number)
            for place, column in enumerate(self.columns):
                curves = [np.array(run.curve).T for run in self.finished(game, column) if run.curve]
                if not curves:
                    continue
                steps, colour = np.unique(np.concatenate([x for x, _ in curves])), f"C{place}"
                scores = np.array([np.interp(steps, x, y) for x, y in curves])
                (line,) = axes.plot(steps, scores.mean(axis=0), color=colour)
                legend[_as_text(", ".join(column))] = line
                low, high = scores.min(axis=0), scores.max(axis=0)
                axes.fill_between(steps, low, high, color=colour, alpha=0.15, lw=0)
                if (theirs := published(game, *column[:2])[0]) is not None:
                    axes.axhline(theirs, color=colour, linestyle=":", linewidth=1)
            axes.set_title(_as_text(game if axes.lines else f"{game}: no result"), loc="left")
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.spines[["top", "right"]].set_visible(False)
        legend["published, at the full budget"] = Line2D([], [], color="grey", linestyle=":")
        figure.supxlabel("Environment steps", fontsize=10)
        figure.supylabel("Game score, last 100 episodes", fontsize=10)
        figure.legend(legend.values(), legend, loc="outside upper center", ncols=3, frameon=False)
        return figure

    def write(self, out: str | Path) -> None:
        """`results.json`, `table.md`, `table.tex`, `seeds.csv` and `curves.pdf`."""
        write_tables(out := expanded(out), "table", self.table(), seeds=self.records())
        write_text(out / "results.json", self.to_json())
        with replacing(out / "curves.pdf") as stream:
            self.plot().savefig(stream, format="pdf")

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    @property
    def games(self) -> list[str]:
        return list(dict.fromkeys(run.game for run in self.runs))

    @property
    def columns(self) -> list[Column]:
        return list(dict.fromkeys(run.column for run in self.runs))

    def cell(self, game: str, column: Column) -> list[RunResult]:
        return [run for run in self.runs if (run.game, run.column) == (game, column)]

    def finished(self, game: str, column: Column) -> list[RunResult]:
        return [run for run in self.cell(game, column) if run.state == "done"]

    def scores(self, game: str, column: Column) -> list[Estimate]:
        """ "Eps." and "Max", each a mean over seeds."""
        most = max((run.game_max for run in self.cell(game, column)), default=0)
        return self._estimates({game: 1.0}, column, most)

    def completion(self, column: Column) -> tuple[list[Estimate], int]:
        """The same as percentages of the games' points, over so many games as have a result."""
        firsts = [runs[0] for game in self.games if (runs := self.finished(game, column))]
        scales = {run.game: 100 / run.game_max for run in firsts if run.game_max}
        return self._estimates(scales, column, 100), len(scales)

    def _estimates(self, scales: dict[str, float], column: Column, most: int) -> list[Estimate]:
        found = []
        for place, field in enumerate(("mean_score", "max_score")):
            ours, theirs = [], []
            for game, scale in scales.items():
                ours.append([scale * getattr(run, field) for run in self.finished(game, column)])
                score = published(game, *column[:2])[place]
                theirs.append([] if score is None else [scale * score])
            own = estimate(ours, (0, most) if most else None)
            found.append(own._replace(published=estimate(theirs, None).value))
        return found

    def _row(self, game: str, column: Column) -> Row:
        runs, done = self.cell(game, column), self.finished(game, column)
        agent, notes = ", ".join(column[:2]), [each for run in done for each in run.departures]
        if done and game in PAPER_GAMES:
            notes += ["fewer seeds than five"] * (len(done) < SEEDS["paper"])
            notes += [_OTHER_READER] * (done[0].config.graph == "qa")
            notes += [DEPARTURES[column[0]]] if column[0] in DEPARTURES else []
        for run in (run for run in runs if run.error):
            again = ", and was started again" * (run.state != "failed")
            notes.append(f"seed {run.config.seed} failed{again}: {run.error}")
        steps = ", ".join(dict.fromkeys(f"{run.config.steps:,}" for run in done or runs))
        eps, best = self.scores(game, column)
        seeds = f"{len(done)} of {len(runs)}"
        return Row(game, agent, runs[0].variant, steps, seeds, eps, best, notes=notes)


def _as_text(name: str) -> str:
    return printable(name).replace("$", r"\$")


def _runs(saved: Record) -> tuple[RunResult, ...]:
    return tuple(map(_restored, saved["runs"]))


def _restored(record: Record) -> RunResult:
    """A run that had begun lacks a setting only if it is older than that setting."""
    implied = {"reward": "game+im"} if record["state"] == "waiting" else KIND.implied
    return from_json(RunResult, record | {"config": filled_in(record["config"], implied)})


def _stored(run: RunResult) -> Record:
    record = dataclasses.asdict(run)
    if run.state == "waiting":
        usual = dataclasses.asdict(TrainConfig())
        record["config"] = {k: v for k, v in record["config"].items() if v != usual[k]}
    return record
