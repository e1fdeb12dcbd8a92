"""`hexjax finetune`: from files or games to a tuned model in a run folder."""

import dataclasses
import functools
import itertools
import json
import logging
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from jax import Array

from hexjax.explain.report.page import write_tuning_report
from hexjax.games.catalogue import PAPER_GAMES, find_games, jericho_games, known_name
from hexjax.games.story import read_story
from hexjax.knowledge.labelling import make_questions
from hexjax.language import pretrained, reader
from hexjax.language.actions import Prompter, command_loss
from hexjax.language.config import ACTIONS, QA, TuneConfig, tuning_kind
from hexjax.language.exclusion import is_excluded, names_in
from hexjax.language.padding import Tokens
from hexjax.language.squad import read_squad, write_squad
from hexjax.language.transcripts import read_transcript, walkthrough_moves, write_transcript
from hexjax.language.tuning import Batches, tune
from runjax import UserError, runs
from runjax.devices import describe_device
from runjax.files import discard, expanded
from runjax.notebook import Fields
from runjax.progress import progress_bar

Example = TypeVar("Example")
Paths = Sequence[str | Path]
# Where the model and the data lie may change, but not their checksums.
_MAY_CHANGE = ("steps", "checkpoint_seconds", "model", "revision", "data_paths", "exclude")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Tuned(Fields):
    """What `summary.json` holds."""

    model: str | None
    """The tuned model's folder; None if there were no updates."""
    steps: int
    sequences: int
    epochs: float
    games: list[str]
    """Those that the model has been shown, for which it will be refused."""
    device: str


def finetune_qa(
    out: str | Path,
    config: TuneConfig | None = None,
    *,
    data: Paths = (),
    games: Paths = (),
    symbols: str | Path | None = None,
    per_kind: int | None = None,
    exclude: Collection[str] | None = None,
    progress: bool = True,
) -> Tuned:
    """Tunes an encoder to answer questions, or resumes or extends the run in `out`.

    An argument that is None or empty is as in that run, or else as in `language.QA`.

    Args:
        data: SQuAD 2.0 files, or folders of them.
        games: Jericho's games, or folders of them, from which `questions.json` is made.
        symbols: a folder of symbol tables, for questions about attributes.
        per_kind: the most of each of the four questions from one game; 100 by default.
        exclude: names of games, files or SQuAD titles to leave out; by default, the paper's nine.
    """
    asked = _Request(out, "qa", config, data, games, exclude)
    config, given = asked.config, []
    for file in asked.files:
        for title, group in itertools.groupby(read_squad(file), lambda question: question.title):
            article = list(group)
            given += [] if asked.leaves_out(title, (each.passage for each in article)) else article
    per_kind = asked.saved.get("per_kind", 100) if per_kind is None else per_kind
    base = asked.load()
    model = pretrained.with_span_head(base, config.seed)
    make = functools.partial(make_questions, symbols=symbols, per_kind=per_kind, seed=config.seed)
    file = expanded(out) / "questions.json"
    is_made = asked.stories and file.exists()
    made = read_squad(file) if is_made else _play(asked.stories, make, progress)
    sequences = [
        reader.with_targets(window, question.answers)
        for question in given + made
        for window in reader.windows(
            model.tokenizer, question.text, question.passage, config.max_length, config.stride
        )
    ]
    has_symbols = symbols is not None or bool(is_made and asked.saved.get("has_symbols"))
    source = {"data": _digest(given), "per_kind": per_kind, "has_symbols": has_symbols}
    shown = _games_named({question.title for question in given + made})
    with asked.claim(base, source, sequences) as run:
        if made and not file.exists():
            write_squad(file, made)
        return _tune(run, model, reader.span_loss, sequences, shown, config, progress)


def finetune_actions(
    out: str | Path,
    config: TuneConfig | None = None,
    *,
    data: Paths = (),
    games: Paths = (),
    exclude: Collection[str] | None = None,
    progress: bool = True,
) -> Tuned:
    """Tunes a GPT-2 to propose commands, or resumes or extends the run in `out`.

    An argument that is None or empty is as in that run, or else as in `language.ACTIONS`.

    Args:
        data: transcripts in CALM's format, or folders of them.
        games: Jericho's games, or folders of them, whose walkthroughs become `transcript.txt`.
        exclude: names of games or files to leave out; by default, the paper's nine games.
    """
    asked = _Request(out, "actions", config, data, games, exclude)
    config, given, shown = asked.config, [], set(asked.stories)
    for file in asked.files:
        moves = read_transcript(file)
        if not asked.leaves_out(file.name, (move.context.next_observation for move in moves)):
            given += moves
            shown |= _games_named([file.name])
    base = asked.load()
    model = pretrained.with_calm_marks(base)
    file = expanded(out) / "transcript.txt"
    is_made = asked.stories and file.exists()
    made = read_transcript(file) if is_made else _play(asked.stories, walkthrough_moves, progress)
    sequences = list(map(Prompter(model.tokenizer, config.max_length).example, given + made))
    with asked.claim(base, {"data": _digest(given)}, sequences) as run:
        if made and not file.exists():
            write_transcript(file, made)
        return _tune(run, model, command_loss, sequences, shown, config, progress)


class _Request:
    """What is to be tuned on what. Whatever the user leaves out comes from the run in `out`."""

    def __init__(
        self,
        out: str | Path,
        task: str,
        config: TuneConfig | None,
        data: Paths,
        games: Paths,
        exclude: Collection[str] | None,
    ) -> None:
        if any(isinstance(names, str | Path) for names in (data, games, exclude)):
            raise UserError("data, games and exclude must be lists")
        self._out, self._kind = out, tuning_kind(task)
        self.config = runs.settings_for(out, self._kind, config, QA if task == "qa" else ACTIONS)
        self.saved = saved = run.config if (run := runs.existing(out, self._kind)) else {}
        self._exclude = sorted(saved.get("exclude", PAPER_GAMES) if exclude is None else exclude)
        self._left_out: set[str] = set()
        self._data = [expanded(path).resolve() for path in data or saved.get("data_paths", ())]
        self.files = [
            file
            for path in self._data
            for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])
            if not self.leaves_out(file.name)
        ]
        found = {known_name(read_story(path)): path for path in find_games(games)}
        found = found or {name: Path(name) for name in saved.get("games", ())}
        self.stories = {name: found[name] for name in sorted(found) if not self.leaves_out(name)}

    def leaves_out(self, label: str, texts: Iterable[str] = ()) -> bool:
        if is_excluded(label, texts, self._exclude):
            self._left_out.add(label)
        return label in self._left_out

    def load(self) -> pretrained.Pretrained:
        if self._left_out:
            _log.info("leaving out %s, as --exclude says", ", ".join(sorted(self._left_out)))
        is_same = self.config.model == self.saved.get("model")
        model = pretrained.load_pretrained(
            self.config.model,
            revision=self.saved.get("revision") if is_same else None,
            segments=self.saved.get("segments", True),
        )
        if self.config.max_length > model.max_length:
            raise UserError(f"max_length must be at most {model.max_length} for {model.name}")
        return model

    def claim(
        self, base: pretrained.Pretrained, source: dict[str, object], sequences: list[Tokens]
    ) -> AbstractContextManager[runs.Run]:
        if not sequences:
            raise UserError(
                "there is nothing to learn from; give --data or --games not in --exclude"
            )
        settings = dataclasses.asdict(self.config) | source
        settings |= {"games": [*self.stories], "segments": self.saved.get("segments", True)}
        settings |= {"exclude": self._exclude, "data_paths": list(map(str, self._data))}
        # Of the model as given: a new head's last bits differ between processors.
        settings |= {"base_checksum": base.checksum(), "revision": base.revision}
        unrecorded = {"base_checksum"} - self.saved.keys()  # version 1 may lack it
        return runs.writing(self._out, self._kind, settings, {*_MAY_CHANGE, *unrecorded})


def _games_named(labels: Iterable[str]) -> set[str]:
    return {name for label in labels for name in names_in(label)} & jericho_games().keys()


def _play(
    stories: dict[str, Path], make: Callable[[Path], list[Example]], shown: bool
) -> list[Example]:
    examples = []
    with progress_bar("games", len(stories), shown=shown and bool(stories)) as show:
        for done, (name, path) in enumerate(stories.items(), start=1):
            examples += make(path)
            show(done, name)
    return examples


def _digest(examples: Sequence[object]) -> int:
    return zlib.crc32(json.dumps(examples, default=vars).encode())


def _tune(
    run: runs.Run,
    model: pretrained.Pretrained,
    loss: Callable[..., Array],
    sequences: list[Tokens],
    games: set[str],
    config: TuneConfig,
    shown: bool,
) -> Tuned:
    device, batches = describe_device(), Batches(sequences, config)
    _log.info("%s on %s sequences, on %s", model.name, f"{len(sequences):,}", device)
    loss = functools.partial(loss, model.module)
    params, steps = tune(run, model.params, loss, batches, config, shown)
    seen, folder = sorted({*games, *model.games}), run.path / pretrained.MODEL_FOLDER
    if steps:
        has_segments = pretrained.SEGMENTS in model.tokenizer.model_input_names
        tuning = {"games": seen, "max_length": config.max_length, "segments": has_segments}
        note = {pretrained.TUNING: tuning}
        discard(folder)  # the checkpoint can make it again
        dataclasses.replace(model, params=params, config=model.config | note).save(folder)
    epochs = steps * config.accumulation / batches.per_epoch
    tuned = Tuned(str(folder) if steps else None, steps, len(sequences), epochs, seen, device)
    run.write_summary(dataclasses.asdict(tuned))
    write_tuning_report(run)
    return tuned
