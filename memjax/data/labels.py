"""What labels are: classes, or numbers to predict."""

import collections
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from memjax.data.examples import Example, Label, errors_at, folded
from runjax.errors import UserError

_MOST_NUMBERED_CLASSES = 20
_AMOUNT = re.compile(r"\b\d|^-?inf(inity)?$", re.IGNORECASE)
_UNIT = re.compile(r"\s*[%$£¥\u20a0-\u20c0]\s*")
# By its decimal mark, how a number is written. 007 is a code.
_NOTATIONS = {
    point: re.compile(
        rf"[+-]?(?=\{point}?\d)(0|[1-9]\d{{0,99}}|[1-9]\d{{0,2}}([{other}\s'\u2019]\d{{3}})+)?"
        rf"(\{point}\d*)?([eE][+-]?\d{{1,2}})?"
    )
    for point, other in (".,", ",.")
}


def labels_of_column(cells: Mapping[str, str | None]) -> list[Label | None]:
    """The labels that a table's cells spell, given by their places. Numbers share one notation."""
    readings = {place: _readings(cell) for place, cell in cells.items() if cell}
    numbers = {place: found for place, found in readings.items() if found}
    shown = collections.Counter(
        mark for found in numbers.values() if len(found) == 1 for mark in found
    )
    # Commas are decimal only in a column that is full of them; "1,4" may also list two classes.
    mark = "," if not shown["."] and 2 * shown[","] >= len(numbers) else "."
    units = ["".join(_UNIT.findall(cells[place] or "")).strip() for place in numbers]
    for (place, found), unit in zip(numbers.items(), units, strict=True):
        cell = cells[place] or ""
        is_unsure = "," in cell and len(set(found.values())) > 1 and not shown[mark]
        if mark not in found or is_unsure:
            raise UserError(
                f"{place}: the label {cell!r} may be a decimal, thousands or a list; write "
                "numbers with a point and no comma, and join classes by +"
            )
        if unit != units[0]:
            raise UserError(f"{place}: the label {cell!r} has another unit than the first; use one")
    return [numbers[place][mark] if place in numbers else cell for place, cell in cells.items()]


def _readings(cell: str) -> dict[str, int | float]:
    """The number that a cell spells under each decimal mark that fits it."""
    bare, found = _UNIT.sub("", cell).replace("\u2212", "-"), {}
    for mark, notation in _NOTATIONS.items():
        if notation.fullmatch(bare):
            plain = re.sub(rf"[^\deE+{mark}-]", "", bare).replace(mark, ".")
            found[mark] = int(plain) if plain.isdecimal() else float(plain)
    return found


def are_numbers(examples: Sequence[Example]) -> bool:
    """Whether the labels are to be regressed on. Those that could be either are refused."""
    if examples[0].choices:
        return False
    values = {label: _number(label) for label in dict.fromkeys(each.label for each in examples)}
    numbers = {value for value in values.values() if value is not None}
    words = [str(label) for label, value in values.items() if value is None]
    amounts = [word for word in words if _AMOUNT.search(word)]
    are_words = 2 * len(words) >= len(values)
    are_many = len(amounts) > _MOST_NUMBERED_CLASSES
    are_fine = len(amounts) > 2 and any(re.search(r"\d[.,]\d", each) for each in amounts)
    if amounts and (not are_words or (2 * len(amounts) > len(words) and (are_many or are_fine))):
        raise UserError(
            f"the label {amounts[0][:40]!r} looks like an amount; write plain numbers, or give "
            "--target class"
        )
    if are_words:
        return False
    if len(numbers) > 2 and any(not number.is_integer() for number in numbers):
        return True
    if len(numbers) > _MOST_NUMBERED_CLASSES:
        raise UserError(
            f"the labels are {len(numbers)} whole numbers, from {min(numbers):.0f} to "
            f"{max(numbers):.0f}; give --target number to predict them, or --target class"
        )
    return False


def numbers_of(examples: Sequence[Example]) -> np.ndarray:
    """[E] labels, with NaN for none."""
    numbers = np.full(len(examples), np.nan)
    for index, example in enumerate(examples):
        if example.label is not None:
            with errors_at(example.name or f"example {index}"):
                if (number := _number(example.label)) is None:
                    raise UserError(f"the label {example.label!r:.40} is no number, as others are")
            numbers[index] = number
    return numbers


def classes_of(examples: Sequence[Example]) -> tuple[Label, ...]:
    """Each under its commonest spelling."""
    spellings: dict[str, Label] = {}
    counts = collections.Counter(each.label for each in examples if each.label is not None)
    for label, _ in counts.most_common():
        spellings.setdefault(folded(label), label.strip() if isinstance(label, str) else label)
    return tuple(sorted(spellings.values(), key=str))


def _number(label: Label | None) -> float | None:
    try:
        return number if math.isfinite(number := float(label)) else None  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
