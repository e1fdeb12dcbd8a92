"""`memjax cloze`, `babi`, `train` and `explain`."""

import sys
from collections.abc import Callable
from json import dumps
from pathlib import Path
from typing import Literal

import memjax
from memjax.migrations import FIT
from memjax.supervised.config import BABI, CLOZE, FitConfig
from runjax.cli import FlatFlags, Switch, resuming
from runjax.devices import prepare_process
from runjax.errors import UserError
from runjax.files import expanded
from runjax.hosts import join


def _training_command(
    name: str, file_format: Literal["records", "cloze", "babi"], defaults: FitConfig, about: str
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
        """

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

    command.__name__, command.__doc__ = name, f"{about}{command.__doc__}"
    return command


cloze = _training_command(
    "cloze", "cloze", CLOZE, "Train on Story Cloze files, and test the explanations."
)
babi = _training_command(
    "babi",
    "babi",
    BABI,
    "Train on a bAbI file or folder, and test whether supporting facts are found.",
)
train = _training_command(
    "train",
    "records",
    FitConfig(),
    "Train on your own sequences, in a CSV, JSON-lines or .npz file.",
)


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
        explanations = classifier.explain_with_lime(
            examples, lime_samples, seed=seed, progress=True
        )
    else:
        explanations = classifier.explain(examples, explainer, seed=seed)
    classifier._warn()
    try:
        for index, explanation in enumerate(explanations):
            if json:
                print(dumps(explanation.record()))
            else:
                explanation.print(index)
    finally:  # even if the reader, such as `head`, has had enough
        memjax.write_explanations(page, explanations)
    print(f"page: {page}", file=sys.stderr)
