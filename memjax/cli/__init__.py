"""The `memjax` command. JAX is imported only once a command runs."""

from collections.abc import Sequence

from memjax.cli.classifiers import babi, cloze, explain, train
from memjax.cli.mazes import tmaze
from memjax.cli.speed import bench
from runjax.cli import run_command


def main(argv: Sequence[str] | None = None) -> int:
    about = "A differentiable neural computer that explains itself by what it read."
    commands = (tmaze, cloze, babi, train, explain, bench)
    return run_command("memjax", about, {each.__name__: each for each in commands}, argv)
