"""Examples from whatever the user hands over: a file, arrays, or a list."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from memjax.data.babi import read_babi
from memjax.data.cloze import read_cloze
from memjax.data.examples import Example, Part
from memjax.data.files import suffix_of
from memjax.data.records import from_named_arrays, read_records
from memjax.data.words import split_words
from runjax.errors import UserError

Source = Sequence[Example] | Mapping[str, ArrayLike] | str | Path
Format = Literal["records", "cloze", "babi"]
_RECORDS, _TABLES = (".jsonl", ".ndjson", ".json", ".npz"), (".csv", ".tsv")
_FEWEST_TEXTS = 10  # of fewer, each many times over, training can spare none


def as_examples(
    source: Source,
    file_format: str,
    abbreviations: bool = True,
    split: str = "test",
    encoding: str | None = None,
    *,
    labelled: bool = False,
) -> list[Example]:
    """A file is taken to be in `file_format` unless its suffix says otherwise."""
    if file_format not in get_args(Format):
        raise UserError(f"the format must be one of {get_args(Format)}, got {file_format!r}")
    if isinstance(source, str | Path):
        if file_format == "cloze" and suffix_of(source) not in _RECORDS:
            return read_cloze(source, labelled=labelled, encoding=encoding)
        if file_format == "babi" and suffix_of(source) not in _RECORDS + _TABLES:
            return read_babi(source, labelled=labelled, split=split, encoding=encoding)
        return read_records(
            source, labelled=labelled, abbreviations=abbreviations, encoding=encoding
        )
    listed = from_named_arrays(source, labelled) if isinstance(source, Mapping) else source
    is_list = isinstance(listed, Sequence) and all(isinstance(e, Example) for e in listed)
    if not (examples := list(listed) if is_list else []):
        raise UserError(
            'give a file, a list of at least one Example, or arrays as {"inputs": x, "labels": y}'
        )
    for index, example in enumerate(examples):
        if labelled and example.label is None:
            raise UserError(f"{example.name or f'example {index}'} has no label")
    return examples


def unseen(examples: Sequence[Example], seen: Sequence[Example]) -> list[Example]:
    """Those whose inputs are not those of any in `seen`, whatever their labels."""

    def inputs(example: Example) -> int:
        parts = _contents(example.parts)
        asked = len(parts) - len(example.choices or ())  # the order of choices does not matter
        return hash((len(example.chunks), *parts[:asked], frozenset(parts[asked:])))

    known = set(map(inputs, seen))
    return [example for example in examples if inputs(example) not in known]


def sequences_of(examples: Sequence[Example]) -> np.ndarray:
    """[E], for each example the index of the first that was cut from the same sequence.

    Where no `sequence` is named, that is one with the same chunks, or one that goes on from them.
    """
    chunks = {at: _contents(e.chunks) for at, e in enumerate(examples) if e.sequence is None}
    ordered = sorted(set(chunks.values()), reverse=True)  # each is just after one that continues it
    whole = {each: each for each in ordered}
    for longer, start in itertools.pairwise(ordered):
        if longer[: len(start)] == start:
            whole[start] = whole[longer]
    if len(set(whole.values())) < _FEWEST_TEXTS:
        chunks = {}
    keys = (
        whole[chunks[at]] if at in chunks else e.sequence or at for at, e in enumerate(examples)
    )
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(key, at) for at, key in enumerate(keys)])


def _contents(parts: Sequence[Part]) -> tuple[bytes, ...]:
    """Equal for parts that the model cannot tell apart."""
    return tuple(
        " ".join(split_words(part)).encode() if isinstance(part, str) else part.tobytes()
        for part in parts
    )
