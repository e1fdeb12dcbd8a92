"""CSV and TSV files, in the forms that people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from runjax.errors import UserError

_DELIMITERS = ",\t;|"
_MOST_TITLE_LINES = 50
_LONGEST_HEADER = 10_000  # characters
_ESCAPED = re.compile(r'(?:^|\t)"(?:[^"\t]*"")+[^"\t]*"(?:\t|$)')


class Sheet(NamedTuple):
    header_line: int
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]
    """Each row's first line, from 1, and cells; without blank rows and repeated headers."""


def possible_headers(text: str) -> list[list[str]]:
    """The cells of each line that could be the header, as their lower-case letters and digits."""
    lines = text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    rows = (re.split(f"[{_DELIMITERS}]", line[:_LONGEST_HEADER]) for line in lines)
    return [list(map(_letters_and_digits, cells)) for cells in rows]


def _letters_and_digits(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def parse_table(
    path: Path,
    text: str,
    needed: Sequence[str],
    spellings: Mapping[str, str],
    holds_row: Callable[[str, str], bool],
) -> Sheet:
    """Finds the header and the delimiter of `text`, which was read from `path`.

    Args:
        needed: the columns that the header must have.
        spellings: the names of known columns, by their lower-case letters and digits.
        holds_row: given a cell of several lines and the delimiter, whether a stray quote has
            made it swallow the next row.
    """

    def column(cell: str) -> str:
        return spellings.get(_letters_and_digits(cell), cell.strip())

    lines = text.split("\n")
    at, delimiter, header = _find_header(path, lines, needed, column)
    for name in spellings.values():
        if header.count(name) > 1:
            raise UserError(f"{path}, line {at + 1}: two columns are {name}; remove one")
    width = max(place for place, name in enumerate(header) if name) + 1

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, cells in _rows(path, lines, at + 1, delimiter, holds_row):
            if any(cell.strip() for cell in cells[width:]):
                raise UserError(
                    f"{path}, line {line}: {len(cells)} cells under a header of {width}; mend the "
                    "row, and put quotes round a cell that holds the delimiter"
                )
            if any(cell.strip() for cell in cells) and list(map(column, cells)) != header:
                yield line, cells

    return Sheet(at + 1, header, rows())


def _find_header(
    path: Path, lines: list[str], needed: Sequence[str], column: Callable[[str], str]
) -> tuple[int, str, list[str]]:
    """The header's line from 0, the delimiter, and the names of the columns."""
    guesses = (
        (at, delimiter, [column(cell) for cell in line[:_LONGEST_HEADER].split(delimiter)])
        for at, line in enumerate(lines[:_MOST_TITLE_LINES])
        for delimiter in _DELIMITERS
    )
    at, delimiter, header = max(guesses, key=lambda guess: len(set(guess[2]) & set(needed)))
    if missing := [name for name in needed if name not in header]:
        raise UserError(f"{path}, line {at + 1}: the header lacks {', '.join(missing)}")
    header = list(map(column, next(csv.reader([lines[at]], delimiter=delimiter))))
    if not set(needed) <= set(header):
        raise UserError(f"{path}, line {at + 1}: columns share one pair of quotes; save it as CSV")
    return at, delimiter, header


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str, holds_row: Callable[[str, str], bool]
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
            if any("\n" in cell and holds_row(cell, delimiter) for cell in cells):
                raise csv.Error("a cell swallows the next row")
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: the quotes do not pair up ({error})") from None


def _is_quoted_well(line: str) -> bool:
    """False if a tab-separated cell goes on after the quote that closes it."""
    return not re.search(r'(?:^|\t)"(?:[^"\t]|"")*+"[^\t]', line)
