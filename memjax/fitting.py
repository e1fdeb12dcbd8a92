"""A supervised run, from examples to a folder with a summary and a report, and back."""

import contextlib
import dataclasses
import functools
import logging
import threading
from pathlib import Path
from typing import Any

import numpy as np

from memjax.data.examples import Example, Tokens, errors_at, fingerprint, place_of
from memjax.data.labels import are_numbers, numbers_of
from memjax.data.sequences import Sequences
from memjax.data.sources import Format, Source, as_examples, sequences_of, unseen
from memjax.data.vectoriser import Vectoriser
from memjax.data.vectors import RANDOM
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.migrations import FIT, RETIRED, as_trained
from memjax.report.classifier import write_report
from memjax.supervised.classifier import Classifier, warn_if_overfilled
from memjax.supervised.config import FitConfig
from memjax.supervised.examination import Examination
from memjax.supervised.learner import SupervisedLearner, TrainState
from memjax.supervised.predictor import Predictor
from memjax.supervised.reader import SequenceReader, words_per_step
from memjax.supervised.summary import summary_tables, warnings_of
from memjax.training.parts import Rule, require_recorded, rule_of
from memjax.training.seeds import last_saved, summary_of, train_in_chunks, unstack
from runjax import hosts, runs
from runjax.errors import UserError, reading_damage
from runjax.files import expanded
from runjax.progress import progress_bar

_VECTORISER = "encoder.npz"
# A path may move, since checksums guard its contents.
_MAY_CHANGE = ("epochs", "checkpoint_seconds", "vectors", "test_file", "encoding", *RETIRED)
_CURVE_TOPS = (10, 25)
_MOST_DENSE_BYTES = 4 * 10**9
_log = logging.getLogger(__name__)


def fit(
    train: Source,
    test: Source,
    out: str | Path,
    config: FitConfig | None = None,
    *,
    file_format: Format = "records",
    encoding: str | None = None,
    addressing: Rule = None,
    progress: bool = True,
) -> Classifier:
    """Trains, or resumes, in the folder `out`; then tests the model and its explanations.

    Args:
        train: a list of `Example`, a file, or a mapping of the arguments of `from_arrays`.
            Each seed holds out a share of it to choose its best epoch.
        test: likewise. Nothing is chosen by it.
        file_format: of a file whose suffix does not tell.
        encoding: of both files, if it is not UTF-8 or UTF-16; such as "cp1252".
        addressing: a rule of your own for the model "dnc". The run records its name.
    """
    config = runs.settings_for(out, FIT, config, FitConfig())
    rule, by_sequence = rule_of(config.model, addressing), True
    if begun := runs.existing(out, FIT):
        config = as_trained(_with_recorded(config, begun.settings(FitConfig)), begun)
        by_sequence = begun.config["dev_by_sequence"]
    read = functools.partial(
        as_examples,
        file_format=file_format,
        labelled=True,
        abbreviations=config.abbreviations,
        encoding=encoding,
    )
    examples, tests = read(train, split="train"), read(test)
    with errors_at(_name(train, "training data")):
        config = _with_automatic_settings(config, rule, examples)
        vectoriser = Vectoriser.fit(
            examples, config.vectors, config.input_scale, config.target == "number"
        )
        with contextlib.suppress(UserError):  # a run keeps the classes that it began with
            stored = Vectoriser.load(
                expanded(out) / _VECTORISER, config.vectors, config.input_scale
            )
            vectoriser = dataclasses.replace(
                vectoriser, classes=vectoriser.classes and stored.classes
            )
        data, table = vectoriser.encode(examples, words_per_step(config))
        config = _with_enough_cells(config, rule, data)
        learnt_words = len(vectoriser.words) * bool(config.learn_vectors)
        predictor = Predictor(SequenceReader.create(config, rule, vectoriser, learnt_words))
        sequences = sequences_of(examples) if by_sequence else None
        training = SupervisedLearner(config, predictor, data, table, sequences)
        _require_dense_path_fits(config, training.data)
    settings = dataclasses.asdict(config) | {
        "vectors": _absolute(config.vectors),
        "addressing": rule and rule.name,
        "format": file_format,
        "encoding": encoding,
        "dev_by_sequence": by_sequence,
        "train": fingerprint(examples),
        "test": fingerprint(tests),
        "vector_checksum": vectoriser.checksum,
        "learnt_words": learnt_words or None,
        "test_file": _absolute(test) if isinstance(test, str | Path) else None,
    }
    with errors_at(_name(test, "test data")):
        vectoriser = vectoriser.knowing(tests)
        if vectoriser.target:
            numbers_of(tests)  # refused now, and not after training
    with runs.writing(out, FIT, settings, _MAY_CHANGE) as run:
        fresh = unseen(tests, examples)
        _note_unscorable_tests(vectoriser, tests, len(tests) - len(fresh))
        warn_if_overfilled(predictor.reader, training.data)
        if hosts.is_leader():
            vectoriser.save(run.path / _VECTORISER)
        state = training.seeds.gather(_train(run, training, progress))
        params = training.seeds.each(state.best)
        classifier = Classifier(config, params, {}, vectoriser, predictor, run)
        summary = _summarise(classifier, training, state, examples, tests, fresh, progress)
        classifier = dataclasses.replace(classifier, summary=summary)
        run.write_summary(summary)
        if hosts.is_leader():
            run.write_config()
            write_report(run, classifier, tests)
    classifier._warn()
    return classifier


def load(run: str | Path, *, vectors: str | None = None, addressing: Rule = None) -> Classifier:
    """The classifier of a run of `fit`, `memjax train`, `memjax cloze` or `memjax babi`.

    Args:
        vectors: where its word vectors are, if they have moved. Only new words need them.
        addressing: the rule of your own that the run was trained with, if any.
    """
    opened = runs.reading(run, FIT)
    config = as_trained(opened.settings(FitConfig), opened)
    rule = rule_of(config.model, addressing)
    require_recorded(opened, addressing=rule.name if rule else None)
    vectoriser = Vectoriser.load(
        opened.path / _VECTORISER, vectors or config.vectors, config.input_scale
    )
    with reading_damage(opened.path / "config.json"):
        learnt_words = opened.config.get("learnt_words") or 0
        reader = SequenceReader.create(config, rule, vectoriser, learnt_words)
        predictor, like = Predictor(reader), {"best": reader.blank(config.seeds)}
    params = dict(enumerate(unstack(last_saved(opened, like)["best"]), config.first_seed))
    if summary := opened.summary():
        with reading_damage(opened.path / "summary.json"):  # here, not when it is first shown
            summary_tables(summary)
            warnings_of(summary)
    return Classifier(config, params, summary, vectoriser, predictor, opened)


def _name(source: Source, otherwise: str) -> str:
    return str(source) if isinstance(source, str | Path) else otherwise


def _absolute(name: str | Path) -> str:
    """A path that holds from any folder; a model's name stays as it is."""
    return str(expanded(name).resolve() if name != RANDOM and expanded(name).exists() else name)


def _with_recorded(config: FitConfig, recorded: FitConfig) -> FitConfig:
    """A setting that is left open, as None, was settled when the run began."""

    def settled(given: object, then: object) -> dict:
        return {name: getattr(then, name) for name, value in vars(given).items() if value is None}

    dnc = dataclasses.replace(config.dnc, **settled(config.dnc, recorded.dnc))
    return dataclasses.replace(config, dnc=dnc, **settled(config, recorded))


def _with_automatic_settings(
    config: FitConfig, rule: Addressing | None, examples: list[Example]
) -> FitConfig:
    """With the settings that were left to the data."""
    dnc, first = config.dnc, examples[0].chunks[0]
    # Only an LSTM can carry a fact between chunks, or follow the rows of an array within one.
    needs_lstm = rule != SIMPLIFIED or not config.isolate_chunks
    if not isinstance(first, str):
        needs_lstm |= any(len(part) > 1 for example in examples for part in example.parts)
    is_asked = any(each.question is not None or each.choices for each in examples)
    hops = (3 if is_asked else 1) if rule == SIMPLIFIED else 0  # another rule reads its own way
    hops = hops if dnc.hops is None else dnc.hops
    # A lone hop starts soft, so that it learns what every chunk says before it picks among them.
    # A chain must start sharp to form at all, as must a read among hundreds of empty cells.
    strength = 1.0 if hops == 1 else 10.0
    can_drop = rule is None or "write_vector" in rule.controls(dataclasses.replace(dnc, hops=hops))
    vectors = RANDOM if isinstance(first, Tokens) else config.vectors
    return dataclasses.replace(
        config,
        dnc=dataclasses.replace(
            dnc,
            hops=hops,
            write_dropout=dnc.write_dropout * can_drop,
            read_strength=strength if dnc.read_strength is None else dnc.read_strength,
            controller=dnc.controller or ("lstm" if needs_lstm else "feedforward"),
        ),
        vectors=vectors,
        learn_vectors=vectors == RANDOM if config.learn_vectors is None else config.learn_vectors,
        target=config.target or ("number" if are_numbers(examples) else "class"),
    )


def _with_enough_cells(config: FitConfig, rule: Addressing | None, data: Sequences) -> FitConfig:
    """With a cell for each step of the longest example."""
    if not (config.grow_memory and rule == SIMPLIFIED):
        return config
    cells = max(config.dnc.cells, data.cells_needed)
    return dataclasses.replace(config, dnc=dataclasses.replace(config.dnc, cells=cells))


def _note_unscorable_tests(vectoriser: Vectoriser, tests: list[Example], repeated: int) -> None:
    lacking = sum(place_of(each.label, vectoriser.labels_of(each)) < 0 for each in tests)
    if lacking and vectoriser.classes:
        _log.warning("%d test examples have a label that training lacks, so are wrong", lacking)
    if repeated:
        _log.info("test examples that are also in training are not scored: %d", repeated)


def _require_dense_path_fits(config: FitConfig, data: Sequences) -> None:
    """The dense path keeps a whole memory for each step of each example of a batch."""
    needed, dnc = data.cells_needed, config.dnc
    size = 4 * config.seeds * config.batch_size * needed * dnc.cells * dnc.row_size
    if config.model != "lstm" and needed > dnc.cells and size > _MOST_DENSE_BYTES:
        raise UserError(
            f"{needed:,} steps overfill the {dnc.cells} cells, and an update would take "
            f"{size / 1e9:.0f} GB; give --cells {needed}, or a smaller --batch-size"
        )


def _train(run: runs.Run, training: SupervisedLearner, progress: bool) -> TrainState:
    def epoch(state: TrainState, done: int, stop: threading.Event) -> tuple | None:
        if (result := training.epoch(state, done, stop)) is None:
            return None
        return *result[:2], result[2] | _explanation_curve(training, result[0])

    shown = f"dev_{training.measure}"
    return train_in_chunks(run, training.seeds, training.init(), epoch, "epochs", shown, progress)


def _explanation_curve(training: SupervisedLearner, state: TrainState) -> dict[str, np.ndarray]:
    """A point of the paper's figure 6 for each seed: NaN where no example's chunks disagree."""
    count, predictor = training.config.tracked_examples, training.predictor
    if not (count and predictor.reader.has_memory):
        return {}
    points: dict[str, list[float | None]] = {}
    for seed, params in zip(training.seeds.own, unstack(state.learner.average), strict=True):
        sample = training.data.take(training.split.train(seed)[:count])
        examination = Examination(predictor, params, sample, training.table, (), _CURVE_TOPS)
        point: dict[str, float | None] = {"coverage": float(examination.disagrees.mean())}
        picks = examination.picks()
        for top in _CURVE_TOPS:
            votes = examination.relevance("votes", top)
            picks |= {f"votes_{top}_best": votes, f"votes_{top}_worst": -votes}
        del picks["votes_best"], picks["votes_worst"]
        for pick, relevance in picks.items():
            scores = examination.reproduced(relevance)
            point |= {f"{pick}_{test}": score for test, score in scores.items()}
        for name, score in point.items():
            points.setdefault(name, []).append(score)
    return {name: np.array(scores, np.float32) for name, scores in points.items()}


def _summarise(
    classifier: Classifier,
    training: SupervisedLearner,
    state: TrainState,
    examples: list[Example],
    tests: list[Example],
    fresh: list[Example],
    progress: bool,
) -> dict[str, Any]:
    own, measured = training.seeds.own.tolist(), []
    with progress_bar("testing seeds", len(own), shown=progress) as show:
        for seed in own:
            dev = [examples[at] for at in training.split.dev(seed)]
            has_learnt = classifier.examine(dev + fresh, seed=seed).beats_guessing
            examination = classifier.examine(fresh or tests, seed=seed)
            examination = dataclasses.replace(examination, _has_learnt=has_learnt)
            measures = examination.measures()
            if not fresh:  # explanations can still be tested on training examples
                measures["controls"] = dict.fromkeys(measures["controls"])
                for by in ("by_class", "by_group"):
                    for figures in [*measures.get(by, {}).values(), measures.get("overall", {})]:
                        figures["score"] = None
            score = examination.accuracy if fresh else None
            measured.append(
                {f"test_{training.measure}": score, "beats_guessing": has_learnt} | measures
            )
            show(len(measured), "")
    rows = [row for of_process in hosts.gather(measured) for row in of_process]
    for row, score, epoch in zip(
        rows, state.best_dev[:, 0].tolist(), state.best_epoch.tolist(), strict=True
    ):
        row |= {f"dev_{training.measure}": score, "best_epoch": epoch}
    return {
        "epochs": training.config.epochs,
        "train_examples": len(training.data),
        "test_examples": len(fresh or tests),
        "repeated_examples": len(tests) - len(fresh),
    } | summary_of(classifier.params, rows)
