"""Story Cloze files (Mostafazadeh et al., 2016), in the forms that people have them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from memjax.tasks.examples import Example, blaming
from runjax.errors import UserError
from runjax.files import expanded, read_text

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
_DELIMITERS = ",\t;|"
_MOST_TITLE_LINES = 50
_ANSWER_CELL = re.compile(r"\s*([12])(?:[.,]0*)?\s*")
_ESCAPED = re.compile(r'(?:^|\t)"(?:[^"\t]*"")+[^"\t]*"(?:\t|$)')


def read_cloze(path: str | Path, *, labelled: bool = False) -> list[Example]:
    """The stories of a CSV or TSV file. Each has four premises, and the choices 1 and 2.

    Args:
        labelled: refuse a story without an answer.
    """
    path = expanded(path)
    lines = read_text(path, "Story Cloze file", MAX_BYTES).split("\n")
    at, delimiter, header = _find_header(path, lines)
    if labelled and _ANSWER not in header:
        raise UserError(f"{path}, line {at + 1}: no column {_ANSWER}, which training needs")
    stories = []
    for line, cells in _rows(path, lines, at + 1, delimiter):
        if any(cell.strip() for cell in cells) and list(map(_column, cells)) != header:
            with blaming(f"{path}, line {line}"):
                stories.append(_story(header, cells, labelled))
    if not stories:
        raise UserError(f"{path} has a header and no stories")
    return stories


def _column(cell: str) -> str:
    """The official name of a column, or else the name as it stands."""
    return _COLUMNS.get(re.sub(r"[\W_]", "", cell).lower(), cell.strip())


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line from 0, the delimiter, and the names of the columns."""
    guesses = (
        (at, delimiter, [_column(cell) for cell in line[:10_000].split(delimiter)])
        for at, line in enumerate(lines[:_MOST_TITLE_LINES])
        for delimiter in _DELIMITERS
    )
    at, delimiter, header = max(guesses, key=lambda guess: len(set(guess[2]) & set(_NEEDED)))
    if missing := [name for name in _NEEDED if name not in header]:
        raise UserError(f"{path}, line {at + 1}: the header lacks {', '.join(missing)}")
    header = list(map(_column, next(csv.reader([lines[at]], delimiter=delimiter))))
    if not set(_NEEDED) <= set(header):
        raise UserError(f"{path}, line {at + 1}: columns share one pair of quotes; save it as CSV")
    for name in _COLUMNS.values():
        if header.count(name) > 1:
            raise UserError(f"{path}, line {at + 1}: two columns are {name}; remove one")
    return at, delimiter, header


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, with the number of its first line."""
    body = lines[start:]
    # Tab-separated files are often written with no quoting, though a sentence begins with a quote.
    is_bare = delimiter == "\t" and not all(map(_is_quoted_well, body))
    if is_bare and (quoted := [at for at, text in enumerate(body) if _ESCAPED.search(text)]):
        line = start + 1 + quoted[0]
        raise UserError(f"{path}, line {line}: quotes are doubled here but bare on other lines")
    reader = csv.reader(
        io.StringIO("\n".join(body)),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_bare else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = start + 1
    try:
        for cells in reader:
            if any("\n" in cell and cell.count(delimiter) >= len(_NEEDED) - 1 for cell in cells):
                raise csv.Error("a cell swallows the next row")
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: the quotes do not pair up ({error})") from None


def _is_quoted_well(line: str) -> bool:
    """False if a tab-separated cell goes on after the quote that closes it."""
    return not re.search(r'(?:^|\t)"(?:[^"\t]|"")*+"[^\t]', line)


def _story(header: list[str], cells: list[str], labelled: bool) -> Example:
    named = max(index for index, name in enumerate(header) if name) + 1
    needed = max(header.index(name) for name in _NEEDED) + 1
    is_short = len(cells) < (named if labelled else needed)
    is_shifted = len(cells) < named and _ANSWER not in header[: len(cells)]
    is_short |= is_shifted and bool(_ANSWER_CELL.fullmatch(cells[-1]))
    if is_short or any(cell.strip() for cell in cells[named:]):
        raise UserError(
            f"{len(cells)} cells under a header of {named}; mend the row, and put quotes round "
            "a sentence that holds the delimiter"
        )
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
