"""A table in a terminal, a notebook, Markdown, LaTeX or CSV. Whatever its cells hold stays text."""

import csv
import dataclasses
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from runjax import notebook
from runjax.terminal import printable, say

_UNLIMITED = 10_000  # columns
_LATEX = {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "<": "$<$", ">": "$>$", "|": "$|$"}


@dataclasses.dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    """None is shown as a dash, and a float with three decimals."""
    title: str = ""
    notes: Sequence[str] = ()
    labels: int = 1
    """This many columns are set to the left, and the rest to the right."""

    def print(self) -> None:
        """Cells are folded to fit a terminal, and never cut. In a file, a row is one line."""
        import rich.box  # here, so that --help is quick
        import rich.console
        import rich.table

        header, *rows = self._cells(str)
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for at, name in enumerate(header):
            table.add_column(name, justify="left" if at < self.labels else "right", overflow="fold")
        for row in rows:
            table.add_row(*row)
        console = rich.console.Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = _UNLIMITED
        if self.title:
            say(self.title, "bold")
        console.print(table)
        for note in self.notes:
            say(note, "dim")

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\|<>*`&]|\b_+|_+\b|\](?=\()", lambda m: "\\" + "\\".join(m[0]), text)

        header, *rows = self._cells(escaped)
        return markdown_table(header, rows) + "".join(f"\n{c}\n" for c in self._captions(escaped))

    def latex(self) -> str:
        """It needs the packages booktabs and longtable."""

        def escaped(text: str) -> str:
            return re.sub(r"[\\~^<>|&%$#_{}]", lambda m: _LATEX.get(m[0], rf"\{m[0]}"), text)

        top, *body = ("{}" + " & ".join(row) + r" \\" for row in self._cells(escaped))
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [rf"\begin{{longtable}}{{{columns}}}", r"\toprule", top, r"\midrule", r"\endhead"]
        lines += [*body, r"\bottomrule", r"\end{longtable}"]
        return "\n".join(lines + [rf"\par {each}" for each in self._captions(escaped)]) + "\n"

    def _repr_html_(self) -> str:
        header, *rows = self._cells(str)
        return notebook.table(header, rows, self.title) + "".join(map(notebook.text, self.notes))

    def _cells(self, escaped: Callable[[str], str]) -> list[list[str]]:
        return [[escaped(_line(cell)) for cell in row] for row in (self.header, *self.rows)]

    def _captions(self, escaped: Callable[[str], str]) -> list[str]:
        return [escaped(_line(each)) for each in (self.title, *self.notes) if each]


def _line(cell: object) -> str:
    text = "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
    return printable(" ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of cells that are Markdown already."""
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines) + "\n"


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    stream, names = io.StringIO(), dict.fromkeys(name for record in records for name in record)
    writer = csv.DictWriter(stream, names, lineterminator="\n")
    writer.writeheader()
    for record in records:
        writer.writerow({k: _as_text(v) if isinstance(v, str) else v for k, v in record.items()})
    return stream.getvalue()


def _as_text(cell: str) -> str:
    """Printable, and with an apostrophe in front if a spreadsheet would take it for a formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)
