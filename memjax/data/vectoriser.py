"""From examples to `Sequences`: words, their vectors, and the places of labels."""

import collections
import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Hashable, Iterable, Sequence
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
        parts = {_key(part): part for example in examples for part in example.parts}
        rows, table = self._table(parts, words_per_step)

        def rows_of(parts: Iterable[Part]) -> list[int]:
            return [row for part in parts for row in rows[_key(part)]]

        ids = [[at for at, c in enumerate(e.chunks) for _ in rows[_key(c)]] for e in examples]
        branches = [[rows_of(e.branch(answer)) for answer in e.choices or [0]] for e in examples]
        has_branch = _padded([[True] * len(each) for each in branches]) > 0
        backwards = _padded([[PADDING, *branch[::-1]] for each in branches for branch in each])
        branch_rows = np.zeros((*has_branch.shape, backwards.shape[1]), np.int32)
        branch_rows[has_branch] = backwards[:, ::-1]
        chunks = _padded([rows_of(each.chunks) for each in examples]), _padded(ids, -1)
        return Sequences(*chunks, branch_rows, has_branch, self._labels(examples)), table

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

    def _table(self, parts: dict[Hashable, Part], words_per_step: int) -> tuple[dict, StepTable]:
        """The rows of each part, in a table that has a row for each distinct step."""
        known = {word: place for place, word in enumerate(self.words, 1)}
        unused = itertools.count(1 + len(known))  # the rows of arrays follow the words
        steps: dict[tuple[int, ...], int] = {(): PADDING}
        rows = {}
        for key, part in parts.items():
            places = map(known.__getitem__, split_words(part)) if isinstance(part, str) else unused
            own = (tuple(itertools.islice(places, n)) for n in step_sizes(part, words_per_step))
            rows[key] = [steps.setdefault(step, len(steps)) for step in own]
        arrays = [part for part in parts.values() if not isinstance(part, str)]
        vectors = (np.concatenate([self.vectors, *arrays]) - self.centre) / self.scale
        absent = np.flatnonzero(np.isnan(vectors[:, 0]))
        vectors[absent] = random_vectors([self.words[at] for at in absent], vectors.shape[1])
        vectors = np.pad(self.gain * vectors, ((1, _spare(1 + len(vectors))), (0, 0)))
        longest = max(map(len, steps))
        width = longest if longest == 1 else min(-(-longest // 4) * 4, words_per_step)
        members = np.pad(_padded([*steps]), ((0, _spare(len(steps))), (0, width - longest)))
        shares = np.pad(self.shares, (1, len(vectors) - 1 - len(self.shares)))
        return rows, StepTable(vectors, members, shares.astype(np.float32))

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


def _key(part: Part) -> Hashable:
    return part if isinstance(part, str) else id(part)


def _padded(lists: Sequence[Sequence[int]], fill: int = PADDING) -> np.ndarray:
    padded = np.full((len(lists), max(map(len, lists))), fill, np.int32)
    for row, each in zip(padded, lists, strict=True):
        row[: len(each)] = each
    return padded


def _spare(size: int) -> int:
    """Rows to add, so that tables come in few sizes, since each is compiled apart."""
    return max(1024, 1 << (size - 1).bit_length()) - size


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
