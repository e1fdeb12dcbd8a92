"""Reading raters' files, and unblinding them with the key."""

import collections
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hexjax.study.design import QUESTIONS, SCALE, Key, Row
from runjax.errors import UserError
from runjax.files import read_text
from runjax.spreadsheets import parse_table

MAX_BYTES = 16 * 2**20  # a form's answers have about 1 kB
_NEEDED = ["form", "item", *QUESTIONS["steps"]]
_COLUMNS = {
    name.replace("_", ""): name for name in (*_NEEDED, *QUESTIONS["ratings"], "rater", "comment")
} | {"comments": "comment"}
_TABLES = (".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_UNANSWERED = ("", "-", "na", "n/a")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,6})(?:[.,]0{0,2})?(?:[eE]\+00)?")
_LEVELS = {
    spelling: level
    for level, label in enumerate(map(str.lower, SCALE), 1)
    for spelling in (str(level), label, f"{level} {label}")
}
_SIDES = {"a": 0, "explanation a": 0, "b": 1, "explanation b": 1}


class Response(NamedTuple):
    where: str
    form: str
    rater: str
    row: Row
    answers: dict[str, int]
    """By question: a rating from 1 to 5, or 1 if the method was preferred and 0 if its rival."""
    comment: str


def read_responses(key: Key, paths: Sequence[Path]) -> list[Response]:
    """The rows that hold an answer or a comment. A nameless rater is called after the form."""
    responses = [each for file in _files(paths) for each in _named(list(_read(key, file)))]
    if not any(each.answers for each in responses):
        raise UserError(f"no question is answered in {', '.join(map(str, paths))}")
    named = {each.form: each.where for each in responses if each.rater}
    seen: dict[tuple[object, ...], str] = {}
    for at, each in enumerate(responses):
        if not each.rater and each.form in named:
            raise UserError(
                f"{each.where} names no rater, so it may repeat {named[each.form]}, which answers "
                "the same form; remove one, or fill in the rater column"
            )
        rater, row = each.rater or each.form, each.row
        judged = rater, row.part, row.item, row.side if row.kind == "ratings" else None
        if judged in seen:
            raise UserError(
                f"{each.where} repeats {seen[judged]}: {rater[:40]!r} judges one item twice; "
                "remove one or, if these are two people, tell them apart in the rater column"
            )
        seen[judged], responses[at] = each.where, each._replace(rater=rater)
    return responses


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
        elif found := [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in _TABLES + _WORKBOOKS
            and file.is_file()
            and not any(name.startswith((".", "~$")) for name in file.relative_to(path).parts)
        ]:
            files += found
        else:
            raise UserError(f"{path} holds no .csv, .tsv or .txt file of answers")
    return list({file.resolve(): file for file in files}.values())


def _read(key: Key, file: Path) -> Iterator[Response]:
    if file.suffix.lower() in _WORKBOOKS:
        raise UserError(f"{file} is a workbook; save it as CSV, and move the workbook away")
    text = read_text(file, "file of answers", MAX_BYTES)
    forms = {name.lower(): name for name in key.forms}

    def holds_row(cell: str, delimiter: str) -> bool:
        return key.code in cell.partition("\n")[2].lower()

    _, header, rows = parse_table(file, text, _NEEDED, _COLUMNS, holds_row)
    for line, cells in rows:
        where = f"{file}, line {line}"
        given = dict.fromkeys(header, "") | dict(zip(header, map(_plain, cells), strict=False))
        if not (form := forms.get(given["form"].lower())):
            raise UserError(
                f"{where}: the form {given['form'][:40]!r} is not of this study, whose forms are "
                f"named like {next(iter(key.forms))}; check the study folder and the form column"
            )
        number, count = _whole(given["item"]), len(key.forms[form])
        if not (number.isdecimal() and len(number) < 7 and 1 <= int(number) <= count):
            raise UserError(f"{where}: item must be 1 to {count}, got {given['item'][:40]!r}")
        row = key.forms[form][int(number) - 1]
        rater, comment = given.get("rater", "").casefold(), given.get("comment", "")
        yield Response(where, form, rater, row, _answers(where, row, given), comment)


def _plain(cell: str) -> str:
    """Without spare spaces, or the apostrophes that keep a spreadsheet from running a formula."""
    return re.sub(r"""(^|;)'(?=[ "]*[=+\-@'])""", r"\1", " ".join(cell.split()))


def _whole(cell: str) -> str:
    """Turns 4.0 into 4, and keeps anything but a whole number as it is."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _answers(where: str, row: Row, given: dict[str, str]) -> dict[str, int]:
    asked, is_rated, answers = QUESTIONS[row.kind], row.kind == "ratings", {}
    if missing := [name for name in asked if name not in given]:
        raise UserError(f"{where}: this form needs the column {missing[0]}, which the header lacks")
    for name in QUESTIONS["ratings"]:
        cell = given.get(name, "")
        if cell.lower() in _UNANSWERED:
            continue
        if name not in asked:
            raise UserError(f"{where}: this form does not ask about {name}; is the row shifted?")
        value = (_LEVELS if is_rated else _SIDES).get(_whole(cell).lower())
        if value is None:
            wanted = "a whole number from 1 to 5" if is_rated else "A or B"
            raise UserError(f"{where}: {name} must be {wanted}, or empty; got {cell[:40]!r}")
        answers[name] = value if is_rated else int(value == row.side)
    return answers


def _named(responses: list[Response]) -> Iterator[Response]:
    """The rows of one file that say something. A name typed once stands for the whole form."""
    names = collections.defaultdict(set)
    for each in responses:
        if each.rater:
            names[each.form].add(each.rater)
    for each in responses:
        if each.answers or each.comment:
            yield each._replace(rater=min(names[each.form])) if len(names[each.form]) == 1 else each
