"""The user's own texts and labels, as a CSV or TSV file."""

import re
from pathlib import Path

from memjax.data.cloze import parse_cloze
from memjax.data.examples import Example, errors_at
from memjax.data.labels import labels_of_column
from memjax.data.words import split_sentences
from runjax.errors import UserError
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


def parse_csv(path: Path, text: str, labelled: bool, abbreviations: bool) -> list[Example]:
    """A row is an example, and its text's sentences are the chunks. Story Cloze is read as such."""
    heads = possible_headers(text)
    if any(cell.startswith("inputsentence") for cells in heads for cell in cells):
        return parse_cloze(path, text, labelled)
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
        with errors_at(f"{path}, line {line}"):
            rows[line] = _row(header, cells, needed)
    if not rows:
        raise UserError(f"{path} has a header and no examples")
    labels = labels_of_column(
        {f"{path}, line {line}": row.get("label") for line, row in rows.items()}
    )
    examples = []
    for (line, row), label in zip(rows.items(), labels, strict=True):
        with errors_at(f"{path}, line {line}"):
            chunks, name = (
                split_sentences(row["text"], abbreviations),
                row.get("id", f"line {line}"),
            )
            rationale = _rationale(row.get("rationale", ""), chunks)
            examples.append(Example(chunks, label, row.get("question"), None, rationale, name))
    if _TOTAL.fullmatch(row["text"]) and isinstance(label, int | float):
        raise UserError(f"{path}, line {line}: the last row seems to sum up the others; remove it")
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
    absent = {
        name: row.pop(name) for name in [*row] if name != "text" and _MISSING.fullmatch(row[name])
    }
    for name in needed:
        if name not in row:
            marked = f" ({absent[name]!r} marks a missing value)" if name in absent else ""
            raise UserError(f"the {name} is empty{marked}; give it one, or remove the row")
    return row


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
