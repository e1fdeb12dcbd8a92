"""From examples to `Sequences`: words, their vectors, and the places of labels."""

import collections
import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memjax.data.examples import Example, Label, Part, errors_at, place_of, width_of
from memjax.data.labels import classes_of, numbers_of
from memjax.data.sequences import PADDING, Sequences, StepTable
from memjax.data.vectors import random_vectors, word_vectors
from memjax.data.words import size_of, split_words
from runjax.errors import UserError
from runjax.files import replacing

MAX_STEPS = 4096
"""Of one example: its words, or the rows of its arrays."""
_VECTOR_TOLERANCE = 1e-3


@dataclasses.dataclass(frozen=True, eq=False)
class Vectoriser:
    """What is kept of the training data, so that later examples become the same numbers."""

    classes: tuple[Label, ...] | None
    """None if each example brings its own choices, or the labels are numbers to predict."""
    source: str | None
    """Of word vectors; None for examples that are arrays."""
    words: tuple[str, ...]
    vectors: np.ndarray  # [len(words), F], as the source gave them
    centre: np.ndarray  # [F]
    scale: np.ndarray  # [F]
    gain: float
    """The standard deviation of a feature once it is encoded."""

    target: tuple[float, float] | None = None
    """The mean and standard deviation of labels that are numbers to predict."""
    shares: tuple[float, ...] = ()
    """Of the training sentences that hold each of the first `words`."""

    @classmethod
    def fit(
        cls, train: Sequence[Example], source: str, gain: float = 1.0, regresses: bool = False
    ) -> "Vectoriser":
        """Finds the classes, and the mean and spread of each feature."""
        first = train[0]
        _check(train, width_of(first.chunks[0]), first.choices is not None, "the first one")
        classes, target = None if first.choices else classes_of(train), None
        if classes is not None and len(classes) < 2:
            raise UserError(f"training needs at least two labels, and all are {first.label!r}")
        if regresses and first.choices:
            raise UserError("the label of an example with choices is one of them, not a number")
        if regresses:
            numbers = numbers_of(train)
            classes, target = None, (float(numbers.mean()), float(numbers.std()) or 1.0)
        if isinstance(first.chunks[0], str):
            words, shares = zip(*_words_of(train).items(), strict=True)
            vectors = word_vectors(source, words)
            if np.isnan(vectors).all():
                raise UserError(f"{source} has a vector for none of the training words")
            return cls(classes, source, words, vectors, *_moments(vectors), gain, target, shares)
        steps = np.concatenate([part for example in train for part in example.parts])
        return cls(classes, None, (), steps[:0], *_moments(steps), gain, target)

    def knowing(self, examples: Sequence[Example]) -> "Vectoriser":
        """With the vectors of these examples' words too. Only a new word needs the source."""
        width = len(self.centre) if self.source is None else None
        has_choices = self.classes is None and self.target is None
        _check(examples, width, has_choices, "those that the model learns from")
        known = set(self.words)
        new = tuple(word for word in _words_of(examples) if word not in known)
        if not new or self.source is None:
            return self
        # Some known words are looked up again, to check that the source has not changed.
        stride = 1 + len(self.words) // 20
        samples, seen_before = self.words[::stride], self.vectors[::stride]
        vectors = word_vectors(self.source, samples + new)
        if vectors.shape[1] != len(self.centre) or not np.allclose(
            vectors[: len(samples)], seen_before, _VECTOR_TOLERANCE, equal_nan=True
        ):
            raise UserError(f"{self.source} holds other word vectors than training used")
        vectors = np.concatenate([self.vectors, vectors[len(samples) :]])
        return dataclasses.replace(self, words=self.words + new, vectors=vectors)

    @property
    def checksum(self) -> str:
        """Of the vectors, wherever they came from."""
        return hashlib.sha256(self.vectors.tobytes()).hexdigest()[:12]

    def labels_of(self, example: Example) -> list[Label]:
        """The label that each of the model's outputs stands for."""
        return list(example.choices or self.classes or ())

    def encode(
        self, examples: Sequence[Example], words_per_step: int = 1
    ) -> tuple[Sequences, StepTable]:
        """The sequences, and their table. The words must be known; see `knowing`."""
        table = _Rows(self, words_per_step)
        chunks = [[table.rows(chunk) for chunk in example.chunks] for example in examples]
        branches = [_branches(example, table) for example in examples]
        steps = max(sum(map(len, each)) for each in chunks)
        branch_steps = 1 + max(len(branch) for each in branches for branch in each)
        count, most_branches = len(examples), max(map(len, branches))
        sequences = Sequences(
            rows=np.zeros((count, steps), np.int32),
            chunk_ids=np.full((count, steps), -1, np.int32),
            branch_rows=np.zeros((count, most_branches, branch_steps), np.int32),
            has_branch=np.arange(most_branches) < np.array(list(map(len, branches)))[:, None],
            labels=self._labels(examples),
        )
        for index in range(count):
            ids = [at for at, rows in enumerate(chunks[index]) for _ in rows]
            sequences.rows[index, : len(ids)] = [row for rows in chunks[index] for row in rows]
            sequences.chunk_ids[index, : len(ids)] = ids
            for place, branch in enumerate(branches[index]):
                sequences.branch_rows[index, place, -1 - len(branch) : -1] = branch
        return sequences, table.finished()

    def save(self, path: Path) -> None:
        """As an .npz file, so that known words need no source of vectors."""
        texts = {name: getattr(self, name) for name in ("classes", "words", "target", "shares")}
        packed = np.frombuffer(json.dumps(texts).encode(), np.uint8)
        with replacing(path) as file:
            np.savez(file, texts=packed, vectors=self.vectors, centre=self.centre, scale=self.scale)

    @classmethod
    def load(cls, path: Path, source: str, gain: float) -> "Vectoriser":
        """`source` gives the vectors of words that the file lacks."""
        try:
            with np.load(path, allow_pickle=False) as stored:
                texts = json.loads(stored["texts"].tobytes())
                arrays = {name: stored[name] for name in ("vectors", "centre", "scale")}
            fields: dict = arrays | {name: each and tuple(each) for name, each in texts.items()}
            fields["words"] = tuple(texts["words"])
            return cls(source=source if texts["words"] else None, gain=gain, **fields)
        except Exception:  # each way to compress, and NumPy's header, has errors of its own
            raise UserError(f"{path} is missing or damaged; train again to mend it") from None

    def _labels(self, examples: Sequence[Example]) -> np.ndarray:
        if self.target is not None:
            return ((numbers_of(examples) - self.target[0]) / self.target[1]).astype(np.float32)
        place = functools.lru_cache(None, typed=True)(place_of)
        places = [place(each.label, tuple(self.labels_of(each))) for each in examples]
        return np.array(places, np.int32)


def step_sizes(part: Part, words_per_step: int) -> list[int]:
    """How many of its words, or rows, each step of a part has."""
    size, most = size_of(part), words_per_step if isinstance(part, str) else 1
    return [min(most, size - start) for start in range(0, size, most)]


class _Rows:
    """Hands out a row of the table for each distinct step."""

    def __init__(self, vectoriser: Vectoriser, words_per_step: int) -> None:
        self._vectoriser, self._words_per_step = vectoriser, words_per_step
        self._place_of = {word: place for place, word in enumerate(vectoriser.words, 1)}
        self._blocks, self._size = [vectoriser.vectors], 1 + len(vectoriser.vectors)
        self._steps: dict[tuple[int, ...], int] = {(): PADDING}
        self._parts: dict[str | int, list[int]] = {}

    def rows(self, part: Part) -> list[int]:
        key = part if isinstance(part, str) else id(part)
        if key not in self._parts:
            if isinstance(part, str):
                places = iter([self._place_of[word] for word in split_words(part)])
            else:
                places = iter(range(self._size, self._size + len(part)))
                self._blocks.append(part)
                self._size += len(part)
            sizes = step_sizes(part, self._words_per_step)
            steps = (tuple(itertools.islice(places, size)) for size in sizes)
            self._parts[key] = [self._steps.setdefault(step, len(self._steps)) for step in steps]
        return self._parts[key]

    def finished(self) -> StepTable:
        vectoriser = self._vectoriser
        vectors = (np.concatenate(self._blocks) - vectoriser.centre) / vectoriser.scale
        absent = np.flatnonzero(np.isnan(vectors[:, 0]))
        vectors[absent] = random_vectors([vectoriser.words[at] for at in absent], vectors.shape[1])
        vectors = np.pad(
            vectoriser.gain * vectors, ((1, _rounded(self._size) - self._size), (0, 0))
        )
        longest = max(map(len, self._steps))
        width = longest if longest == 1 else min(-(-longest // 4) * 4, self._words_per_step)
        members = np.zeros((_rounded(len(self._steps)), width), np.int32)
        for step, row in self._steps.items():
            members[row, : len(step)] = step
        shares = np.pad(vectoriser.shares, (1, len(vectors) - 1 - len(vectoriser.shares)))
        return StepTable(vectors, members, shares.astype(np.float32))


def _rounded(size: int) -> int:
    """To few sizes of table, since each is compiled apart."""
    return max(1024, 1 << (size - 1).bit_length())


def _branches(example: Example, table: _Rows) -> list[list[int]]:
    question = [] if example.question is None else table.rows(example.question)
    choices = [table.rows(choice) for choice in (example.choices or {}).values()]
    return [question + choice for choice in choices or [[]]]


def _words_of(examples: Sequence[Example]) -> dict[str, float]:
    """In order, each with the share of the chunks that hold it, or of the questions if larger."""
    shares: dict[str, float] = {}
    for parts in zip(*((e.chunks, e.parts[len(e.chunks) :]) for e in examples), strict=True):
        texts = [part for own in parts for part in own if isinstance(part, str)]
        counts = collections.Counter(word for text in texts for word in set(split_words(text)))
        shares |= {word: max(n / len(texts), shares.get(word, 0)) for word, n in counts.items()}
    return dict(sorted(shares.items()))


def _moments(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = vectors[~np.isnan(vectors[:, 0])].astype(float)
    spread = known.std(axis=0)
    is_constant = spread <= 1e-6 * np.abs(known).max(axis=0)
    return known.mean(axis=0).astype(np.float32), np.where(is_constant, 1, spread).astype("f4")


def _check(examples: Sequence[Example], width: int | None, has_choices: bool, peer: str) -> None:
    wanted = _describe(width, has_choices)
    for index, example in enumerate(examples):
        with errors_at(example.name or f"example {index}"):
            kind = _describe(width_of(example.chunks[0]), example.choices is not None)
            if kind != wanted:
                raise UserError(f"this example is {kind}, unlike {peer} ({wanted})")
            sizes = list(map(size_of, example.parts))
            if not all(sizes):
                raise UserError("one of its texts has no words")
            if sum(sizes) > MAX_STEPS:
                raise UserError(f"{sum(sizes):,} steps are over the limit of {MAX_STEPS:,}")


def _describe(width: int | None, has_choices: bool) -> str:
    kind = "text" if width is None else f"arrays of {width} features"
    return f"{kind} {'with' if has_choices else 'without'} choices"
