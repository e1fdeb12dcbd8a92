"""The `memjax` command. JAX is imported only once a command runs."""

import sys
from collections.abc import Callable, Sequence
from json import dumps
from pathlib import Path
from typing import Literal

import memjax
from memjax.config import BABI, CLOZE, BenchConfig, FitConfig, TMazeConfig
from memjax.migrations import FIT, TMAZE
from runjax.cli import FlatFlags, Switch, resuming, run_command
from runjax.devices import prepare_process
from runjax.errors import UserError
from runjax.files import expanded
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


def _training(
    file_format: Literal["records", "cloze", "babi"], defaults: FitConfig, files: str
) -> Callable[..., None]:
    @resuming(FIT, defaults)
    def command(
        train: Path,
        test: Path,
        out: Path,
        config: FlatFlags[FitConfig] = defaults,
        encoding: str | None = None,
        hosts: str | None = None,
        json: Switch = False,
    ) -> None:
        """Train on {}.

        Args:
            train: Examples to learn from. A share of them is held out to choose the best epoch.
            test: Examples on which the model and its explanations are tested.
            out: The run folder. The same command resumes it, and more epochs extend it.
            encoding: Of both files, if it is not UTF-8 or UTF-16; such as cp1252.
            hosts: To share the seeds among processes: auto, or HOST:PORT,COUNT,INDEX.
            json: Print the summary as JSON.
        """
        prepare_process()
        join(hosts)
        model = memjax.fit(train, test, out, config, file_format=file_format, encoding=encoding)
        if json:
            return print(dumps(model.summary))
        for table in model.tables():
            table.print()
            print()
        print(f"report: {out / 'report.html'}")

    command.__doc__ = str(command.__doc__).format(files)
    return command


def explain(
    run: Path,
    file: Path | None = None,
    /,
    explainer: Literal["weights", "votes", "leave-one-out", "gradient", "lime"] | None = None,
    lime_samples: int = 5000,
    seed: int | None = None,
    vectors: str | None = None,
    encoding: str | None = None,
    page: Path | None = None,
    json: Switch = False,
) -> None:
    """Name and test the sentences behind each prediction, and write a page of them.

    Args:
        run: The --out folder of `memjax cloze`, `babi` or `train`.
        file: Examples, labelled or not; the run's test file by default.
        explainer: The run's --relevance by default.
        lime_samples: Predictions that LIME makes for each example.
        seed: Whose model to ask; the first by default.
        vectors: Where the run's word vectors are, if they have moved.
        encoding: Of the file, if it is not UTF-8 or UTF-16; such as cp1252.
        page: The page to write; explanations.html in the run folder by default.
        json: Print a line of JSON for each example.
    """
    prepare_process()
    classifier = memjax.load(run, vectors=vectors)
    page = expanded(page or run / "explanations.html")
    if page.suffix.lower() != ".html" or not page.parent.is_dir():
        raise UserError(f"--page must be an .html file in a folder that exists, got {page}")
    examples = classifier.read(file, encoding)
    if explainer == "lime":
        found = classifier.explain_with_lime(examples, lime_samples, seed=seed, progress=True)
    else:
        found = classifier.explain(examples, explainer, seed=seed)
    classifier._warn()
    try:
        for index, explanation in enumerate(found):
            if json:
                print(dumps(explanation.record()))
            else:
                explanation.print(index)
    finally:  # even if the reader, such as `head`, has had enough
        memjax.write_explanations(page, found)
    print(f"page: {page}", file=sys.stderr)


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
    commands: dict[str, Callable[..., None]] = {
        "tmaze": tmaze,
        "cloze": _training("cloze", CLOZE, "Story Cloze files, and test the explanations"),
        "babi": _training("babi", BABI, "a bAbI file or folder, and look for supporting facts"),
        "train": _training("records", FitConfig(), "your own CSV, JSON-lines or .npz file"),
        "explain": explain,
        "bench": bench,
    }
    about = "A differentiable neural computer that explains itself by what it read."
    return run_command("memjax", about, commands, argv)
