"""A supervised run, from examples to a folder with a summary and a report, and back."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any, TypeVar

from memjax.config import FitConfig
from memjax.data.examples import Example, Tokens, errors_at, fingerprint, place_of
from memjax.data.labels import are_numbers, numbers_of
from memjax.data.sources import Format, Source, as_examples
from memjax.data.vectoriser import Vectoriser
from memjax.data.vectors import RANDOM
from memjax.dnc.addressing import SIMPLIFIED, Addressing
from memjax.dnc.config import DNCConfig
from memjax.migrations import FIT, RETIRED, as_trained
from memjax.report.figures import draw_tracking
from memjax.supervised.classifier import Classifier
from memjax.supervised.learner import SupervisedLearner
from memjax.supervised.readers import reader_of
from memjax.supervised.split import sequences_of, unseen
from memjax.supervised.summary import summary_tables, warnings_of
from memjax.training import Rule, gather, rule_of, saved_params, unstack
from runjax import hosts, runs
from runjax.errors import UserError, reading_damage
from runjax.files import expanded
from runjax.progress import progress_bar

Config = TypeVar("Config", FitConfig, DNCConfig)
_VECTORISER = "encoder.npz"
# A path may move, since checksums guard its contents.
_MAY_CHANGE = ("epochs", "checkpoint_seconds", "vectors", "test_file", "encoding", *RETIRED)
_IN_THE_REPORT = 6  # examples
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
        then = begun.settings(FitConfig)  # what is left open was settled when the run began
        config = dataclasses.replace(config, dnc=_filled(config.dnc, **vars(then.dnc)))
        config = as_trained(_filled(config, **vars(then)), begun)
        by_sequence = begun.config["dev_by_sequence"]
    examples, tests = (
        as_examples(source, file_format, config.abbreviations, split, encoding, labelled=True)
        for split, source in (("train", train), ("test", test))
    )
    with errors_at(_name(train, "training data")):
        config = _with_automatic_settings(config, rule, examples)
        regresses = config.target == "number"
        vectoriser = Vectoriser.fit(examples, config.vectors, config.input_scale, regresses)
        if begun and vectoriser.classes:  # a run keeps the classes that it began with
            with contextlib.suppress(UserError):
                stored = Vectoriser.load(begun.path / _VECTORISER, RANDOM, 1)
                vectoriser = dataclasses.replace(vectoriser, classes=stored.classes)
        data, table = vectoriser.encode(examples, config.words_per_step)
        config = _with_enough_cells(config, rule, data.cells_needed)
        learnt_words = len(vectoriser.words) * bool(config.learn_vectors)
        reader = reader_of(config, rule, vectoriser, learnt_words)
        sequences = sequences_of(examples) if by_sequence else None
        learner = SupervisedLearner(reader, data, table, sequences)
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
        reader.warn_if_overfilled(data)
        if hosts.is_leader():
            vectoriser.save(run.path / _VECTORISER)
        seeds, rows, measure = learner.seeds, [], learner.measure
        shown = f"dev_{measure}" if progress else None
        state = seeds.train(run, learner.init(), learner.epoch, "epochs", shown)
        params = dict(enumerate(unstack(gather(state.best)), config.first_seed))
        classifier = Classifier(config, params, {}, run, vectoriser, reader)
        with progress_bar("testing seeds", len(seeds.own), shown=progress) as show:
            for at, seed in enumerate(seeds.own.tolist()):
                row = {f"dev_{measure}": float(state.best_dev[at, 0])}
                row["best_epoch"] = int(state.best_epoch[at])
                dev = [examples[index] for index in learner.split.dev(seed)]
                rows.append(row | _tested(classifier, seed, dev, fresh or tests, bool(fresh)))
                show(len(rows), "")
        classifier = classifier._summarised(
            [row for own in hosts.gather(rows) for row in own],
            epochs=config.epochs,
            train_examples=len(examples),
            test_examples=len(fresh or tests),
            repeated_examples=len(tests) - len(fresh),
        )
        if hosts.is_leader():
            run.write_config()
            _write_report(classifier, tests)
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
    vectors = vectors or config.vectors
    vectoriser = Vectoriser.load(opened.path / _VECTORISER, vectors, config.input_scale)
    reader = reader_of(config, rule, vectoriser, opened.config.get("learnt_words") or 0)
    names = {"addressing": rule.name if rule else None}
    params = saved_params(opened, config, "best", reader.init, names)
    if summary := opened.summary():
        with reading_damage(opened.path / "summary.json"):  # here, not when it is first shown
            summary_tables(summary)
            warnings_of(summary)
    return Classifier(config, params, summary, opened, vectoriser, reader)


def _name(source: Source, otherwise: str) -> str:
    return str(source) if isinstance(source, str | Path) else otherwise


def _absolute(name: str | Path) -> str:
    """A path that holds from any folder; a model's name stays as it is."""
    return str(expanded(name).resolve() if name != RANDOM and expanded(name).exists() else name)


def _filled(config: Config, **settings: Any) -> Config:
    """With those of the settings that it leaves open, as None."""
    left_open = {name: value for name, value in settings.items() if getattr(config, name) is None}
    return dataclasses.replace(config, **left_open)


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
    needs_dnc = needs_lstm or dnc.controller or dnc.hops == 0 or dnc.read_heads > 1 or dnc.feedback
    chains = is_asked and isinstance(first, str) and not needs_dnc
    model = ("chain" if chains else "dnc") if config.model == "auto" else config.model
    if model == "chain" and needs_dnc:
        raise UserError("the chain reader needs hops, and has no other wiring; try --model dnc")
    if model != "chain":
        hops = (3 if is_asked else 1) if rule == SIMPLIFIED else 0  # another rule reads its own way
        dnc = _filled(dnc, hops=hops, controller="lstm" if needs_lstm else "feedforward")
    # A lone hop starts soft, so that it learns what every chunk says before it picks among them.
    # A chain must start sharp to form at all, as must a read among hundreds of empty cells.
    dnc = _filled(dnc, hops=4, read_strength=1.0 if dnc.hops == 1 else 10.0)
    if rule and "write_vector" not in rule.controls(dnc):
        dnc = dataclasses.replace(dnc, write_dropout=0.0)
    vectors = RANDOM if isinstance(first, Tokens) else config.vectors
    target = config.target or ("number" if are_numbers(examples) else "class")
    config = dataclasses.replace(config, dnc=dnc, model=model, vectors=vectors, target=target)
    return _filled(config, learn_vectors=vectors == RANDOM)


def _with_enough_cells(config: FitConfig, rule: Addressing | None, needed: int) -> FitConfig:
    """With a cell for each step of the longest example, if the memory may grow."""
    dnc = config.dnc
    if rule is None or needed <= dnc.cells:
        return config
    if config.grow_memory and rule == SIMPLIFIED:
        return dataclasses.replace(config, dnc=dataclasses.replace(dnc, cells=needed))
    # The dense path keeps a whole memory for each step of each example of a batch.
    size = 4 * config.seeds * config.batch_size * needed * dnc.cells * dnc.row_size
    if size > _MOST_DENSE_BYTES:
        raise UserError(
            f"{needed:,} steps overfill the {dnc.cells} cells, and an update would take "
            f"{size / 1e9:.0f} GB; give --cells {needed}, or a smaller --batch-size"
        )
    return config


def _note_unscorable_tests(vectoriser: Vectoriser, tests: list[Example], repeated: int) -> None:
    lacking = sum(place_of(each.label, vectoriser.labels_of(each)) < 0 for each in tests)
    if lacking and vectoriser.classes:
        _log.warning("%d test examples have a label that training lacks, so are wrong", lacking)
    if repeated:
        _log.info("test examples that are also in training are not scored: %d", repeated)


def _tested(
    classifier: Classifier, seed: int, dev: list[Example], tests: list[Example], are_fresh: bool
) -> dict[str, Any]:
    """One seed's figures. On training examples, only its explanations are scored."""
    has_learnt = classifier.examine(dev + tests * are_fresh, seed=seed).beats_guessing
    examination = dataclasses.replace(classifier.examine(tests, seed=seed), _has_learnt=has_learnt)
    row: dict[str, Any] = examination.measures() | {"beats_guessing": has_learnt}
    if not are_fresh:
        row["controls"] = dict.fromkeys(row["controls"])
        slices = (each for by in ("by_class", "by_group") for each in row.get(by, {}).values())
        for figures in (row.get("overall", {}), *slices):
            figures["score"] = None
    measure = "r2" if classifier.config.target == "number" else "accuracy"
    return {f"test_{measure}": examination.accuracy if are_fresh else None} | row


def _write_report(classifier: Classifier, tests: list[Example]) -> None:
    records, shown = classifier._run.metrics(), tests[:: max(1, len(tests) // _IN_THE_REPORT)]
    classifier._write_report(
        "classifier.html",
        records=records,
        warnings=warnings_of(classifier.summary),
        tracking=records and "coverage" in records[0] and draw_tracking(records),
        explanations=classifier.explain(shown[:_IN_THE_REPORT]),
    )
