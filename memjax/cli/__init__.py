"""The `memjax` command. JAX is imported only once a command runs."""

from collections.abc import Sequence
from json import dumps
from pathlib import Path

import memjax
from memjax.bench.config import BenchConfig
from memjax.cli.classifiers import babi, cloze, explain, train
from memjax.migrations import TMAZE
from memjax.rl.config import TMazeConfig
from runjax.cli import FlatFlags, Switch, resuming, run_command
from runjax.devices import prepare_process
from runjax.hosts import join
from runjax.tables import Table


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
    rows = summary["seeds"] + [{"seed": "mean"} | summary["mean"]] * (config.seeds > 1)
    cells = [[row["seed"], row["success_rate"], row["matching_accuracy"]] for row in rows]
    Table(["seed", "success rate", "matching accuracy"], cells).print()
    print(f"report: {out / 'report.html'}")


def bench(config: FlatFlags[BenchConfig], json: Switch = False) -> None:
    """Time the DNC's fast path, its dense path and pytorch-dnc.

    Args:
        json: Print the result as JSON.
    """
    prepare_process()
    import jax

    jax.config.update("jax_enable_compilation_cache", False)  # compiling is measured too
    result = memjax.benchmark(config, progress=True)
    if json:
        return print(dumps(result))
    for table in result.tables():
        table.print()


def main(argv: Sequence[str] | None = None) -> int:
    about = "A differentiable neural computer that explains itself by what it read."
    commands = (tmaze, cloze, babi, train, explain, bench)
    return run_command("memjax", about, {each.__name__: each for each in commands}, argv)
