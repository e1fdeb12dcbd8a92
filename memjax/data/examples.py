"""One question about a sequence, whatever file it came from. No JAX is imported here."""

import contextlib
import copy
import dataclasses
import hashlib
import json
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from runjax.errors import UserError

Label = str | int | float
Part = str | np.ndarray
"""Text, or [steps, F] numbers. A list of whole numbers is taken as `Tokens`."""


class Tokens(str):
    """Token ids as the text "7 12 7", in which each id is a word."""


@dataclasses.dataclass(frozen=True, eq=False)
class Example:
    """Chunks that are read in order, and what is asked of them. An explanation ranks the chunks."""

    chunks: Sequence[Part]
    """Such as the sentences of a story."""
    label: Label | None = None
    """The class, the number to predict, or the key of the right choice."""
    question: Part | None = None
    """Read after the chunks."""
    choices: Mapping[Label, Part] | None = None
    """Endings or answers by label; a list is numbered from 0. Each is read after the question."""
    rationale: Sequence[int] | None = None
    """The chunks known to decide the label, from 0. It scores explanations, and never trains."""
    name: str | None = None
    """For reports and messages."""
    group: str | None = None
    """Such as its task. A run's figures are also given for each group."""
    sequence: str | None = None
    """Names what it was cut from, such as a story. Dev holds out all of one, or none."""

    def __post_init__(self) -> None:
        if not _is_list(self.chunks) or not len(self.chunks):
            raise UserError("chunks must be a list of at least one text or array")
        chunks = [_part(chunk, f"chunk {index}") for index, chunk in enumerate(self.chunks)]
        vars(self).update(
            chunks=tuple(chunks),
            label=None if self.label is None else _label(self.label),
            question=None if self.question is None else _part(self.question, "the question"),
            choices=None if self.choices is None else _choices(self.choices),
            rationale=_rationale(self.rationale, len(chunks)),
            name=self.name and _without_surrogates(str(self.name)),
        )
        if self.choices and self.label is not None:
            keys = list(self.choices)  # False equals the key 0, but is spelt apart
            place = keys.index(self.label) if self.label in keys else place_of(self.label, keys)
            if place < 0:
                listed = ", ".join(map(repr, keys))
                raise UserError(f"the label must be one of {listed}, got {self.label!r}")
            vars(self).update(label=keys[place])
        if len({width_of(part) for part in self.parts}) > 1:
            raise UserError("an example must be all text, or all arrays of one width")

    @property
    def parts(self) -> list[Part]:
        """The chunks, the question and the choices."""
        question = [] if self.question is None else [self.question]
        return [*self.chunks, *question, *(self.choices or {}).values()]

    def branch(self, answer: Label) -> list[Part]:
        """What is read after the chunks to score an answer: the question, and that choice."""
        question = [] if self.question is None else [self.question]
        return question + ([self.choices[answer]] if self.choices else [])


def for_each_chunk(example: Example, labels: object) -> list[Example]:
    """An example for each chunk that has a label: the sequence so far, asked about that chunk."""
    if not _is_list(labels) or len(labels) != len(example.chunks):
        raise UserError(f"labels must list one for each of the {len(example.chunks)} chunks")
    examples, sequence = [], fingerprint([example])
    for at, label in enumerate(labels):
        if label is not None and label == label:  # NaN is no label either
            examples.append(copy.copy(example))  # they share their arrays
            vars(examples[-1]).update(
                chunks=example.chunks[: at + 1],
                question=example.chunks[at] if example.question is None else example.question,
                label=_label(label),
                rationale=None,
                name=f"{example.name}, step {at}",
                sequence=sequence,
            )
    return examples


def fingerprint(examples: Sequence[Example]) -> str:
    """The same for the same examples, whatever the name or form of their file."""
    digest = hashlib.sha256()
    for example in examples:
        parts = [p if isinstance(p, str) else [p.shape, p.tobytes().hex()] for p in example.parts]
        facts = len(example.chunks), list(example.choices or ()), example.label, example.rationale
        digest.update(json.dumps([parts, facts]).encode())
    return f"{len(examples)} examples with checksum {digest.hexdigest()[:12]}"


def folded(label: Label) -> str:
    """What the spellings of one label share: `Wet`, ` wet ` and `wet.`; or `1` and `"1"`."""
    plain = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    return plain.removesuffix(".") if plain[-2:-1].isalnum() else plain


def place_of(label: Label | None, labels: Sequence[Label]) -> int:
    """Its index as it is spelt, or else as `folded`; -1 if it is not there."""
    if label is None:
        return -1
    for spelling in (str, folded):
        if spelling(label) in (known := list(map(spelling, labels))):
            return known.index(spelling(label))
    return -1


def width_of(part: Part) -> int | None:
    """The features of an array; None for text."""
    return None if isinstance(part, str) else part.shape[1]


@contextlib.contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Puts the place, such as a file and line, before the message of a mistake."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def from_arrays(
    inputs: ArrayLike,
    labels: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    chunks: ArrayLike | None = None,
    rationales: ArrayLike | None = None,
) -> list[Example]:
    """Examples from padded arrays.

    Args:
        inputs: [E, T, F], or [E, T] token ids.
        labels: [E] numbers or strings; or [E, T], or with `chunks` [E, C], for each in turn.
        mask: [E, T], True at real steps.
        chunks: [T] or [E, T], the chunk of each step: 0, 0, 1, 2, 2... Each step by default.
        rationales: [E, C], True for the chunks known to decide the label.
    """
    inputs = _array(inputs, "inputs")
    are_tokens = inputs.ndim == 2 and inputs.dtype.kind in "iu"
    if not (are_tokens or inputs.ndim == 3) or not inputs.size:
        raise UserError(
            "inputs must be [examples, steps, features], or whole-number token ids "
            f"[examples, steps]; got {inputs.dtype}{list(inputs.shape)}"
        )
    count, steps = inputs.shape[:2]
    labels = _array([None] * count if labels is None else labels, "labels")
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    each: list[int | str] = [steps if chunks is None else "chunks"] if labels.ndim > 1 else []
    labels = _array(labels, "labels", count, *each)
    mask = _flags(np.ones((count, steps)) if mask is None else mask, "mask", count, steps)
    if chunks is not None:
        chunks = _array(chunks, "chunks")
        chunks = np.tile(chunks, (count, 1)) if chunks.ndim == 1 else chunks
        chunks = _array(chunks, "chunks", count, steps)
        if labels.ndim == 2 and labels.shape[1] == steps > (most := int(chunks.max()) + 1):
            raise UserError(f"with chunks, labels must be [{count}, {most}]: one for each chunk")
    rationales = None if rationales is None else _flags(rationales, "rationales", count, "chunks")
    examples = []
    for index, real in enumerate(mask):
        with errors_at(f"example {index}"):
            chunk_ids = None if chunks is None else chunks[index, real]
            pieces = split_steps(inputs[index, real], chunk_ids)
            if labels.ndim == 2:
                own = labels[index, real] if chunks is None else labels[index, : len(pieces)]
                examples += for_each_chunk(Example(pieces, name=f"example {index}"), own)
                continue
            known = None
            if rationales is not None:
                is_by_step = chunks is None and rationales.shape[1] == steps
                known = np.flatnonzero(rationales[index, real if is_by_step else ...]).tolist()
            examples.append(Example(pieces, labels[index], rationale=known))
    return examples


def split_steps(steps: object, chunk_ids: object) -> list[np.ndarray]:
    """[T, F] steps, or [T] token ids, as chunks: by [T] ids or one step each."""
    steps = _array(steps, "inputs")
    _part(steps, "inputs")
    count = len(steps)
    ids = np.arange(count) if chunk_ids is None else _array(chunk_ids, "chunks", count)
    if ids.dtype.kind not in "iuf" or ids[0] != 0 or not np.isin(np.diff(ids), (0, 1)).all():
        raise UserError(
            "chunks must number the steps' chunks in order from 0, as in 0, 0, 1, 2, 2; "
            f"got {ids.tolist()!r:.60}"
        )
    return np.split(steps, np.flatnonzero(np.diff(ids)) + 1)


def _is_list(value: object) -> TypeGuard[Sequence]:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _array(value: object, what: str, *shape: int | str) -> np.ndarray:
    """Of the `shape`, if one is given. An axis that has a name may be of any size."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise UserError(f"the rows of {what} differ in length; pad them") from None
    fits = (isinstance(n, str) or n == size for n, size in zip(shape, array.shape, strict=True))
    if shape and not (array.ndim == len(shape) and all(fits)):
        raise UserError(f"{what} must be [{', '.join(map(str, shape))}], got {list(array.shape)}")
    return array


def _flags(value: object, what: str, *shape: int | str) -> np.ndarray:
    array = _array(value, what, *shape)
    if odd := array[~np.isin(array, (0, 1))].tolist():
        raise UserError(f"{what} must hold only True and False, or 1 and 0; got {odd[0]!r:.40}")
    return array.astype(bool)


def _without_surrogates(text: str) -> str:
    """Half of a character, as a cut emoji leaves, becomes the replacement character."""
    if text.isascii():  # most are, and this runs for every chunk
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _part(part: object, what: str) -> Part:
    if isinstance(part, Tokens):
        return part
    if isinstance(part, str):
        if not part.strip():
            raise UserError(f"{what} is empty")
        return _without_surrogates(part.strip())
    array = _array(part, what)
    if array.dtype.kind in "iu" and array.ndim == 1 and array.size:
        if array.min() < 0:
            raise UserError(f"{what} holds the token id {array.min()}; mask padding out")
        return Tokens(" ".join(map(str, array.tolist())))
    if array.dtype.kind not in "biuf" or array.ndim != 2 or not array.size:
        raise UserError(
            f"{what} must be text, token ids, or [steps, features] numbers with at least one "
            f"step; got {part!r:.60}"
        )
    if (is_bad := ~(np.abs(array.astype(float)) <= np.finfo(np.float32).max)).any():
        raise UserError(f"{what} holds {array[is_bad][0]}, which is not finite as a float32")
    return array.astype(np.float32)


def _label(label: object) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and math.isfinite(label):
        return int(label) if label.is_integer() else label
    if isinstance(label, int) or (isinstance(label, str) and label.strip()):
        return _without_surrogates(label) if isinstance(label, str) else label
    raise UserError(f"a label must be a word or a finite number, got {label!r:.60}")


def _choices(choices: object) -> dict[Label, Part]:
    if not (isinstance(choices, Mapping) or _is_list(choices)) or len(choices) < 2:
        raise UserError("choices must be a list or mapping of at least two")
    pairs = choices.items() if isinstance(choices, Mapping) else enumerate(choices)
    return {_label(key): _part(part, f"choice {key}") for key, part in pairs}


def _rationale(rationale: object, chunks: int) -> tuple[int, ...] | None:
    if rationale is None:
        return None
    if not _is_list(rationale) or not all(
        np.ndim(index) == 0 and not isinstance(index, bool | np.bool) and index in range(chunks)
        for index in rationale
    ):
        raise UserError(f"rationale must list chunks from 0 to {chunks - 1}, got {rationale!r}")
    if len(set(rationale)) < len(rationale):
        raise UserError(f"rationale must list each chunk's number once, got {rationale!r}")
    return tuple(sorted(map(int, rationale))) or None
