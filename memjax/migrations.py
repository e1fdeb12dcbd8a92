"""What the folders of earlier releases mean. No other code knows of them."""

import dataclasses

from memjax.config import FitConfig, TMazeConfig
from memjax.dnc.config import DNCConfig
from runjax.runs import Kind, Run

# How a run was trained if it does not record a setting.
_FIT = FitConfig(
    model="dnc",
    dnc=DNCConfig(),
    grow_memory=False,
    abbreviations=False,
    target="class",
    learn_vectors=False,
)
FIT = Kind("memjax train", dataclasses.asdict(_FIT) | {"dev_by_sequence": False})
TMAZE = Kind("memjax tmaze", dataclasses.asdict(TMazeConfig(dnc=DNCConfig())))
AGENT = Kind("memjax.train_agent")
RETIRED = ("dnc.restart_reads",)
"""Recorded by some runs, but no settings that a user could give."""


@dataclasses.dataclass(frozen=True)
class _KeepingReads(DNCConfig):
    """In format 1, a restarted controller was still fed the previous step's reads."""

    restart_reads: bool = False  # so that `config.json` goes on saying so
    _restart_reads = False


def as_trained(config: FitConfig, run: Run) -> FitConfig:
    """With the run's own wiring, where no setting gives that any more."""
    restarts = run.config["dnc"].get("restart_reads", run.config["format_version"] > 1)
    if restarts or not config.dnc.feedback:
        return config
    return dataclasses.replace(config, dnc=_KeepingReads(**vars(config.dnc)))
