"""Examples from whatever the user hands over: a list, arrays, JSON lines or another file."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from memjax.data.babi import read_babi
from memjax.data.examples import Example, errors_at, for_each_chunk, from_arrays, split_steps
from memjax.data.files import read_unzipped
from memjax.data.tables import parse_csv, read_cloze
from memjax.data.words import split_sentences
from runjax.errors import UserError
from runjax.files import expanded

Source = Sequence[Example] | Mapping[str, ArrayLike] | str | Path
Format = Literal["records", "cloze", "babi"]
_RECORDS, _TABLES = (".jsonl", ".ndjson", ".json", ".npz"), (".csv", ".tsv")
MAX_TEXT_BYTES = 256 * 2**20
MAX_ARRAY_BYTES = 2**30
_ARRAYS = ("inputs", "labels", "mask", "chunks", "rationales")
_FIELDS = ("text", "inputs", "chunks", "question", "choices", "label", "rationale", "id")
_STEMS = {field.removesuffix("s"): field for field in _FIELDS}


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
        if file_format == "cloze" and _suffix(source) not in _RECORDS:
            return read_cloze(source, labelled=labelled, encoding=encoding)
        if file_format == "babi" and _suffix(source) not in _RECORDS + _TABLES:
            return read_babi(source, labelled=labelled, split=split, encoding=encoding)
        return read_records(
            source, labelled=labelled, abbreviations=abbreviations, encoding=encoding
        )
    listed = _from_named(source, labelled) if isinstance(source, Mapping) else source
    if not (isinstance(listed, Sequence) and {isinstance(e, Example) for e in listed} == {True}):
        raise UserError(
            'give a file, a list of at least one Example, or arrays as {"inputs": x, "labels": y}'
        )
    for index, example in enumerate(listed):
        if labelled and example.label is None:
            raise UserError(f"{example.name or f'example {index}'} has no label")
    return list(listed)


def read_records(
    path: str | Path,
    *,
    labelled: bool = False,
    abbreviations: bool = True,
    encoding: str | None = None,
) -> list[Example]:
    """The examples of a JSON-lines, .csv or .tsv file, or an .npz file of `from_arrays`' arguments.

    Args:
        labelled: refuse an example without a label.
        abbreviations: the full stop of one, as in "Dr. Lee", does not end a sentence of "text".
        encoding: of a file that is not in UTF-8 or UTF-16, such as "cp1252".
    """
    path = expanded(path)
    if path.suffix.lower() == ".npz":
        return _read_arrays(path, labelled)
    text = read_unzipped(path, "data file", MAX_TEXT_BYTES, encoding)
    if _suffix(path) in _TABLES:
        return parse_csv(path, text, labelled, abbreviations)
    examples = []
    for place, record in _records(path, text):
        with errors_at(f"{path}, {place}"):
            examples += _examples(record, place, labelled, abbreviations)
    if not examples:
        raise UserError(f"{path} has no examples")
    return examples


def _records(path: Path, text: str) -> list[tuple[str, object]]:
    """Objects one after another, each on a line or spread over several; or one list of them."""
    decoder, gap = json.JSONDecoder(object_pairs_hook=_without_repeats), re.compile(r"\S")
    records: list[tuple[str, object]] = []
    line, start, end = 1, 0, 0
    while found := gap.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise UserError(f"{path}, line {line}: not a JSON object ({cause})") from None
        records.append((f"line {line}", record))
    if len(records) == 1 and isinstance(records[0][1], list):
        return [(f"item {index}", record) for index, record in enumerate(records[0][1])]
    return records


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a field is given twice")
    return record


def _examples(record: object, place: str, labelled: bool, abbreviations: bool) -> list[Example]:
    if not isinstance(record, dict):
        raise UserError('not a JSON object, such as {"chunks": ["A.", "B."], "label": "yes"}')
    labels = record.pop("labels") if isinstance(record.get("labels"), list) else None
    for name in record.keys() - _FIELDS:  # one that differs by case or a plural is not passed over
        meant = _STEMS.get(name.strip().lower().removesuffix("s"))
        if meant and meant not in record:
            raise UserError(f"the field {name!r} must be spelt {meant!r}")
    text, inputs, chunks, question, choices, label, rationale, name = map(record.get, _FIELDS)
    if text is not None and (not isinstance(text, str) or (inputs, chunks) != (None, None)):
        raise UserError('"text" must be a string, and stand without "chunks" and "inputs"')
    if text is not None:
        chunks = split_sentences(text, abbreviations)
    elif inputs is not None:
        chunks = split_steps(inputs, chunks)
    elif chunks is None:
        raise UserError('an example needs "chunks", "text" or "inputs"')
    if labelled and label is None and labels is None:
        raise UserError('no "label", which training needs')
    name = place if name is None else str(name)
    example = Example(chunks, label, question, choices, rationale, name)
    return [example] if labels is None or label is not None else for_each_chunk(example, labels)


def _read_arrays(path: Path, labelled: bool) -> list[Example]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored) if size <= MAX_ARRAY_BYTES else None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # each way to compress, and NumPy's header, has errors of its own
        raise UserError(f"{path} is not an .npz file of numbers and strings") from None
    if arrays is None:
        raise UserError(f"{path} holds over {MAX_ARRAY_BYTES:,} bytes; use fewer examples")
    with errors_at(str(path)):
        return _from_named(arrays, labelled)


def _from_named(arrays: Mapping[str, ArrayLike], labelled: bool) -> list[Example]:
    """`from_arrays` for a mapping of its arguments."""
    if unknown := [name for name in arrays if name not in _ARRAYS]:
        raise UserError(f"the array {unknown[0]!r} is none of {', '.join(_ARRAYS)}")
    for name in _ARRAYS[: 1 + labelled]:
        if name not in arrays:
            raise UserError(f"there is no array {name!r}")
    return from_arrays(**arrays)


def _suffix(path: str | Path) -> str:
    """In lower case, and that before any .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix
