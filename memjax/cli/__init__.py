"""The `memjax` command. JAX is imported only once a command runs."""

from collections.abc import Sequence
from json import dumps
from pathlib import Path
from typing import Annotated

import tyro

import memjax
from memjax.bench.config import BenchConfig
from memjax.bench.table import format_benchmark
from memjax.learning.config import TMazeConfig
from runjax.cli import run_command
from runjax.devices import prepare_process

_AS_FLAGS = tyro.conf.arg(name="")
_Switch = tyro.conf.FlagCreatePairsOff[bool]


def tmaze(
    out: Path,
    config: Annotated[TMazeConfig, _AS_FLAGS, tyro.conf.OmitArgPrefixes],
    json: _Switch = False,
) -> None:
    """Train DRQN on the T-maze, test it, and write a report.

    Args:
        out: The run folder. The same command resumes it, and more episodes extend it.
        json: Print the summary as JSON.
    """
    prepare_process()
    summary = memjax.train_tmaze(out, config)
    if json:
        return print(dumps(summary))
    rows = [(f"seed {row['seed']}", row) for row in summary["seeds"]]
    for name, row in rows + [("mean", summary["mean"])] * (len(rows) > 1):
        matching = row["matching_accuracy"]
        explained = "" if matching is None else f", matching accuracy {matching:.3f}"
        print(f"{name}: success rate {row['success_rate']:.3f}{explained}")
    print(f"report: {out / 'report.html'}")


def bench(config: Annotated[BenchConfig, _AS_FLAGS], json: _Switch = False) -> None:
    """Time the DNC's fast path, its dense path and pytorch-dnc.

    Args:
        json: Print the result as JSON.
    """
    prepare_process()
    import jax

    jax.config.update("jax_enable_compilation_cache", False)  # compiling is measured too
    result = memjax.benchmark(config, progress=True)
    print(dumps(result) if json else format_benchmark(result))


def main(argv: Sequence[str] | None = None) -> int:
    about = "A differentiable neural computer that explains itself by what it read."
    return run_command("memjax", about, {"tmaze": tmaze, "bench": bench}, argv)
