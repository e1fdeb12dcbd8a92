"""What the Story Cloze scripts share: the files, and the runs trained on them."""

import dataclasses
from pathlib import Path

import memjax
from runjax.devices import prepare_process

RUNS = Path("runs")


@dataclasses.dataclass(frozen=True)
class Files:
    train: Path
    """The official validation file, which is what gets trained on."""
    test: Path
    """The official test file."""
    seeds: int = 10

    def fit(self) -> memjax.Classifier:
        """Trains in runs/cloze, or goes on with the run there."""
        prepare_process()
        config = dataclasses.replace(memjax.CLOZE, seeds=self.seeds)
        return memjax.fit(self.train, self.test, RUNS / "cloze", config, file_format="cloze")
