"""What `compare` returns: runs, grouped where they differ only in their seed."""

import collections
import dataclasses
from pathlib import Path

from hexjax.config.presets import preset
from hexjax.sweeps.scores import Estimate, Row, estimate, score_table, write_tables
from runjax.files import expanded
from runjax.notebook import Fields, Record, Rows
from runjax.settings import flattened
from runjax.tables import Table

_MEASURES = ("comprehensiveness", "sufficiency")  # differences of two probabilities
_SCORES = ("mean_score", "max_score", "evaluation_score")


@dataclasses.dataclass(frozen=True)
class Compared(Fields):
    """One run."""

    run: str
    game: str
    agent: str
    reward: str
    env_steps: int
    mean_score: float | None
    """Of the last 100 episodes of training."""
    max_score: int | None
    evaluation_score: float | None
    """The mean over the episodes played now."""
    parameters: int
    steps_per_cpu_second: float | None
    """Of training from a cold start, measured now, once for runs of the same settings."""
    tested_on: str
    """The run whose episodes the explainers were tested on: the first of its game."""
    faithfulness: dict[str, dict[str, float | None]]
    """By explainer, for the agent's likeliest command at each of the same steps."""
    seed: int = 0
    settings: dict[str, object] = dataclasses.field(default_factory=dict, repr=False)
    """By dotted name, all others that bear on its result."""
    game_max: int = 0
    """The most points that the game can pay, or 0 if that is not known."""


class Comparison(Rows[Compared]):
    """A list of runs."""

    def groups(self) -> list[Record]:
        """A row for each set of runs with the same settings, for a DataFrame.

        Each figure has its mean and, given two seeds, the `_low` and `_high` of its 95% interval.
        """
        return [self._record(runs) for runs in self._grouped()]

    def table(self) -> Table:
        """The scores of each group."""
        return score_table([self._row(runs) for runs in self._grouped()])

    def write(self, out: str | Path) -> None:
        """`comparison.md`, `.tex` and `.csv`, with a row for each group, and `runs.csv`."""
        sheets = {"comparison": self.groups(), "runs": self.records()}
        write_tables(expanded(out), "comparison", self.table(), **sheets)

    def _grouped(self) -> list[list[Compared]]:
        groups: dict[tuple, dict[int, Compared]] = collections.defaultdict(dict)
        for run in self:
            key = run.game, run.env_steps, repr(sorted(run.settings.items()))
            groups[key].setdefault(run.seed, run)  # the same seed again is no new evidence
        return [list(runs.values()) for runs in groups.values()]

    def _row(self, runs: list[Compared]) -> Row:
        first = runs[0]
        labels = first.game, first.agent, self._marks(first), f"{first.env_steps:,}", str(len(runs))
        eps, best, evaluation = (_estimate(runs, name) for name in _SCORES)
        return Row(*labels, eps, best, evaluation)

    def _record(self, runs: list[Compared]) -> Record:
        first = runs[0]
        row: Record = {"game": first.game, "agent": first.agent, "settings": self._marks(first)}
        row |= {"env_steps": first.env_steps, "seeds": len(runs), "parameters": first.parameters}
        for name in (*_SCORES, *(name for name in first.record() if name.endswith(_MEASURES))):
            found = _estimate(runs, name)
            low, high = found.interval or (None, None)
            row |= {name: found.value, f"{name}_low": low, f"{name}_high": high}
        return row | {"steps_per_cpu_second": first.steps_per_cpu_second}

    def _marks(self, run: Compared) -> str:
        """The settings that tell a run from others of its agent, or from the agent's preset."""
        usual, marks = flattened(dataclasses.asdict(preset(run.agent))), []
        for name, value in run.settings.items():
            rivals = [other for other in self if other.settings.get(name) != value]
            is_odd = rivals and usual.get(name) not in (value, None) and name != "agent"
            if is_odd or any((o.agent, o.game) == (run.agent, run.game) for o in rivals):
                marks.append(f"{name}={value}")
        return " ".join(marks)


def _estimate(runs: list[Compared], name: str) -> Estimate:
    values = [value for run in runs if (value := run.record().get(name)) is not None]
    points = (0, runs[0].game_max) if runs[0].game_max else None
    return estimate([values], points if name in _SCORES else (-1, 1))
