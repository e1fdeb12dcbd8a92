"""What a run of any kind gives back."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from memjax.dnc.core import Params
from memjax.training.curves import Records, draw_curves
from runjax.errors import UserError
from runjax.figures import Figure
from runjax.notebook import records_table
from runjax.runs import Run
from runjax.settings import flattened

Config = TypeVar("Config")


@dataclasses.dataclass(frozen=True, eq=False)
class Trained(Generic[Config]):
    """A method uses the first seed unless it is given another."""

    config: Config
    params: Mapping[int, Params]
    """By seed."""
    summary: Mapping[str, Any]
    """What `summary.json` holds; empty if the run has not finished."""
    _run: Run

    def records(self) -> Records:
        """A row of the summary for each seed, for a DataFrame."""
        return list(map(flattened, self.summary.get("seeds", ())))

    def plot(self) -> Figure:
        """The learning curves."""
        records = self._run.metrics()
        return draw_curves(records) if records else Figure()

    def _repr_html_(self) -> str:
        return records_table(self.records())

    def _seed(self, seed: int | None) -> int:
        seeds = list(self.params)
        if seed is not None and seed not in seeds:
            raise UserError(f"the run has seeds {seeds[0]} to {seeds[-1]}, not {seed}")
        return seeds[0] if seed is None else seed
