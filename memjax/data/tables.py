"""Tables: the user's own texts and labels, and Story Cloze (Mostafazadeh et al., 2016)."""

import re
from pathlib import Path

from memjax.data.examples import Example, errors_at
from memjax.data.files import read_unzipped
from memjax.data.labels import labels_of_column
from memjax.data.words import split_sentences
from runjax.errors import UserError
from runjax.files import expanded
from runjax.spreadsheets import parse_table, possible_headers

# Each column, and the other names that it may have.
_NAMES = {
    "text": ("sentence", "review", "document", "content", "body", "message", "comment"),
    "label": ("labels", "class", "target", "sentiment", "category", "rating", "score"),
    "question": (),
    "rationale": ("rationales",),
    "id": (),
}
_KNOWN = {name: ours for ours, others in _NAMES.items() for name in (ours, *others)}
# How pandas, R, SQL and spreadsheets write a cell that has no value.
_MISSING = re.compile(r"(?i:#?n/a|-?nan|null|<na>)|NA|\\N|#[A-Z/0]{3,}[!?]")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average):?")
_PLACES = re.compile(r"[\[(]?(\s*\d{1,9}(\.0+)?\b[\s,;|]*)*[\])]?")

MAX_CLOZE_BYTES = 64 * 2**20  # the official files have 0.6 MB
_ID, _ANSWER = "InputStoryid", "AnswerRightEnding"
_PREMISES = [f"InputSentence{number}" for number in (1, 2, 3, 4)]
_ENDINGS = {number: f"RandomFifthSentenceQuiz{number}" for number in (1, 2)}
_STORY = [*_PREMISES, *_ENDINGS.values()]
_CLOZE_COLUMNS = {name.lower(): name for name in (_ID, *_STORY, _ANSWER)} | {
    "storyid": _ID,
    "sentencequiz1": _ENDINGS[1],
    "sentencequiz2": _ENDINGS[2],
}
_ANSWER_CELL = re.compile(r"\s*([12])(?:[.,]0*)?(?:[eE]\+00)?\s*")


def parse_csv(path: Path, text: str, labelled: bool, abbreviations: bool) -> list[Example]:
    """A row is an example, and its text's sentences are the chunks. Story Cloze is read as such."""
    heads = possible_headers(text)
    if any(cell.startswith("inputsentence") for cells in heads for cell in cells):
        return _parse_cloze(path, text, labelled)
    needed = ["text", "label"][: 1 + labelled]
    with errors_at(str(path)):
        spellings = _columns(max(heads, key=_likeness))
    if missing := [name for name in needed if name not in spellings.values()]:
        first = text.strip().partition("\n")[0]
        raise UserError(
            f"{path} has no column {missing[0]!r}; it begins {first[:80]!r}. Give it a header "
            "that names the columns text and label"
        )
    _, header, lines = parse_table(path, text, [*spellings.values()], spellings, _holds_row)
    rows = {}
    for line, cells in lines:
        with errors_at(place := f"{path}, line {line}"):
            rows[place] = {"id": f"line {line}"} | _row(header, cells, needed)
    if not rows:
        raise UserError(f"{path} has a header and no examples")
    labels = labels_of_column({place: row.get("label") for place, row in rows.items()})
    examples = []
    for (place, row), label in zip(rows.items(), labels, strict=True):
        with errors_at(place):
            chunks = split_sentences(row["text"], abbreviations)
            rationale = _rationale(row.get("rationale", ""), chunks)
            examples.append(Example(chunks, label, row.get("question"), None, rationale, row["id"]))
    if _TOTAL.fullmatch(row["text"]) and isinstance(label, int | float):
        raise UserError(f"{place}: the last row seems to sum up the others; remove it")
    return examples


def _likeness(cells: list[str]) -> tuple[bool, int]:
    """Of a line to a header."""
    found = {_KNOWN[cell] for cell in cells if cell in _KNOWN}
    return "text" in found, len(found)


def _columns(cells: list[str]) -> dict[str, str]:
    """Our name for each cell of the header that has one."""
    columns: dict[str, str] = {}
    for ours, others in _NAMES.items():
        found = [ours] if ours in cells else [name for name in others if name in cells]
        if len(found) > 1:
            raise UserError(
                f"the columns {' and '.join(found)} could each be the {ours}; rename the one "
                f"that you mean to {ours}"
            )
        columns |= dict.fromkeys(found, ours)
    return columns


def _holds_row(cell: str, delimiter: str) -> bool:
    """Prose has commas and semicolons, but no tabs or bars."""
    return delimiter in "\t|" and delimiter in cell


def _row(header: list[str], cells: list[str], needed: list[str]) -> dict[str, str]:
    """The cells that have a value, by column."""
    row = {name: cell.strip() for name, cell in zip(header, cells, strict=False) if cell.strip()}
    known = {name: row[name] for name in row if name == "text" or not _MISSING.fullmatch(row[name])}
    for name in needed:
        if name not in known:
            marked = f" ({row[name]!r} marks a missing value)" if name in row else ""
            raise UserError(f"the {name} is empty{marked}; give it one, or remove the row")
    return known


def _rationale(cell: str, chunks: list[str]) -> list[int]:
    """From the numbers of sentences, such as "0 2", or from words quoted from them."""
    if _PLACES.fullmatch(cell):
        return [int(float(place)) for place in re.findall(r"[\d.]+", cell)]
    places = [at for at, chunk in enumerate(chunks) if chunk in cell or cell in chunk]
    if not places:
        raise UserError(
            f"the rationale {cell[:40]!r} neither numbers sentences from 0 nor quotes them; mend "
            "it, or rename the column"
        )
    return places


def read_cloze(
    path: str | Path, *, labelled: bool = False, encoding: str | None = None
) -> list[Example]:
    """The stories of a CSV or TSV file. Each has four premises, and the choices 1 and 2.

    Args:
        labelled: refuse a story without an answer.
        encoding: of a file that is not in UTF-8 or UTF-16, such as "cp1252".
    """
    text = read_unzipped(expanded(path), "Story Cloze file", MAX_CLOZE_BYTES, encoding)
    return _parse_cloze(expanded(path), text, labelled)


def _parse_cloze(path: Path, text: str, labelled: bool) -> list[Example]:
    at, header, rows = parse_table(path, text, _STORY, _CLOZE_COLUMNS, _holds_story)
    if labelled and _ANSWER not in header:
        raise UserError(f"{path}, line {at}: no column {_ANSWER}, which training needs")
    stories = []
    for line, cells in rows:
        with errors_at(f"{path}, line {line}"):
            stories.append(_story(header, cells, labelled))
    if not stories:
        raise UserError(f"{path} has a header and no stories")
    return stories


def _holds_story(cell: str, delimiter: str) -> bool:
    return cell.count(delimiter) >= len(_STORY) - 1


def _story(header: list[str], cells: list[str], labelled: bool) -> Example:
    named = max(index for index, name in enumerate(header) if name) + 1
    needed = max(header.index(name) for name in _STORY) + 1
    is_short = len(cells) < (named if labelled else needed)
    is_shifted = len(cells) < named and _ANSWER not in header[: len(cells)]
    is_short |= is_shifted and bool(_ANSWER_CELL.fullmatch(cells[-1]))
    if is_short:
        raise UserError(f"{len(cells)} cells under a header of {named}; mend the row")
    row = {name: " ".join(cell.split()) for name, cell in zip(header, cells, strict=False)}
    if empty := [name for name in _STORY if not row[name]]:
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
