"""`memjax tmaze`."""

from json import dumps
from pathlib import Path

import memjax
from memjax.migrations import TMAZE
from memjax.rl.config import TMazeConfig
from runjax.cli import FlatFlags, Switch, resuming
from runjax.devices import prepare_process
from runjax.hosts import join


@resuming(TMAZE, TMazeConfig())
def tmaze(
    out: Path, config: FlatFlags[TMazeConfig], hosts: str | None = None, json: Switch = False
) -> None:
    """Train DRQN on the T-maze, test it, and write a report.

    Args:
        out: The run folder. The same command resumes it, and more episodes extend it.
        hosts: To share the seeds among processes: auto, or HOST:PORT,COUNT,INDEX.
        json: Print the summary as JSON.
    """
    prepare_process()
    join(hosts)
    summary = memjax.train_tmaze(out, config)
    if json:
        return print(dumps(summary))
    rows = [(f"seed {row['seed']}", row) for row in summary["seeds"]]
    for name, row in rows + [("mean", summary["mean"])] * (len(rows) > 1):
        matching = row["matching_accuracy"]
        explained = "" if matching is None else f", matching accuracy {matching:.3f}"
        print(f"{name}: success rate {row['success_rate']:.3f}{explained}")
    print(f"report: {out / 'report.html'}")
