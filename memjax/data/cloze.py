"""Story Cloze files (Mostafazadeh et al., 2016), in the forms that people have them."""

import re
from pathlib import Path

from memjax.data.examples import Example, errors_at
from memjax.data.files import read_unzipped
from runjax.errors import UserError
from runjax.files import expanded
from runjax.spreadsheets import parse_table

MAX_BYTES = 64 * 2**20  # the official files have 0.6 MB
_ID, _ANSWER = "InputStoryid", "AnswerRightEnding"
_PREMISES = [f"InputSentence{number}" for number in (1, 2, 3, 4)]
_ENDINGS = {number: f"RandomFifthSentenceQuiz{number}" for number in (1, 2)}
_NEEDED = [*_PREMISES, *_ENDINGS.values()]
_COLUMNS = {name.lower(): name for name in (_ID, *_NEEDED, _ANSWER)} | {
    "storyid": _ID,
    "sentencequiz1": _ENDINGS[1],
    "sentencequiz2": _ENDINGS[2],
}
_ANSWER_CELL = re.compile(r"\s*([12])(?:[.,]0*)?(?:[eE]\+00)?\s*")


def read_cloze(
    path: str | Path, *, labelled: bool = False, encoding: str | None = None
) -> list[Example]:
    """The stories of a CSV or TSV file. Each has four premises, and the choices 1 and 2.

    Args:
        labelled: refuse a story without an answer.
        encoding: of a file that is not in UTF-8 or UTF-16, such as "cp1252".
    """
    path = expanded(path)
    return parse_cloze(path, read_unzipped(path, "Story Cloze file", MAX_BYTES, encoding), labelled)


def parse_cloze(path: Path, text: str, labelled: bool) -> list[Example]:
    at, header, rows = parse_table(path, text, _NEEDED, _COLUMNS, _holds_row)
    if labelled and _ANSWER not in header:
        raise UserError(f"{path}, line {at}: no column {_ANSWER}, which training needs")
    stories = []
    for line, cells in rows:
        with errors_at(f"{path}, line {line}"):
            stories.append(_story(header, cells, labelled))
    if not stories:
        raise UserError(f"{path} has a header and no stories")
    return stories


def _holds_row(cell: str, delimiter: str) -> bool:
    return cell.count(delimiter) >= len(_NEEDED) - 1


def _story(header: list[str], cells: list[str], labelled: bool) -> Example:
    named = max(index for index, name in enumerate(header) if name) + 1
    needed = max(header.index(name) for name in _NEEDED) + 1
    is_short = len(cells) < (named if labelled else needed)
    is_shifted = len(cells) < named and _ANSWER not in header[: len(cells)]
    is_short |= is_shifted and bool(_ANSWER_CELL.fullmatch(cells[-1]))
    if is_short:
        raise UserError(f"{len(cells)} cells under a header of {named}; mend the row")
    row = {name: " ".join(cell.split()) for name, cell in zip(header, cells, strict=False)}
    if empty := [name for name in _NEEDED if not row[name]]:
        raise UserError(f"{empty[0]} is empty")
    answer = _ANSWER_CELL.fullmatch(row.get(_ANSWER, ""))
    if not answer and (labelled or row.get(_ANSWER)):
        raise UserError(f"{_ANSWER} must be 1 or 2, got {row.get(_ANSWER, '')[:40]!r}")
    return Example(
        chunks=[row[name] for name in _PREMISES],
        label=int(answer[1]) if answer else None,
        choices={number: row[name] for number, name in _ENDINGS.items()},
        name=row.get(_ID) or None,
    )
