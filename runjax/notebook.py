"""How results show themselves in a notebook. Every value is escaped, so text stays text."""

import dataclasses
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, TypeVar

from runjax.settings import flattened

Item = TypeVar("Item")
Record = dict[str, Any]
_MOST_ROWS = 100
# The classes keep a notebook from reading dollar signs as mathematics.
_PLAIN = 'class="tex2jax_ignore mathjax_ignore" style="text-align: left; white-space: pre-wrap"'


def text(words: str) -> str:
    return f"<div {_PLAIN}>{escape(words)}</div>"


def table(header: Sequence[object], rows: Sequence[Sequence[object]], title: str = "") -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{text(_cell(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows[:_MOST_ROWS])
    more = text(f"and {len(rows) - _MOST_ROWS:,} more rows") * (len(rows) > _MOST_ROWS)
    return f"{text(title)}<table>{line('th', header)}{body}</table>{more}"


def records_table(records: Sequence[Mapping[str, object]], title: str = "") -> str:
    names = list(dict.fromkeys(name for record in records for name in record))
    return table(names, [[record.get(name) for name in names] for record in records], title)


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


class Fields:
    """For a dataclass that is one row of a table."""

    def record(self) -> Record:
        """Its fields, nested ones by dotted names, for a row of a DataFrame."""
        instance: Any = self
        return flattened(dataclasses.asdict(instance))

    def _repr_html_(self) -> str:
        return table([type(self).__name__, ""], list(self.record().items()))


class Rows(list[Item]):
    """A list of results that each have a `record`."""

    def records(self) -> list[Record]:
        """A row for each, for a DataFrame."""
        items: list[Any] = self
        return [item.record() for item in items]

    def _repr_html_(self) -> str:
        return records_table(self.records())
