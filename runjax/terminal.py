"""Printing other people's text, which is never read as markup or as control codes."""

from rich.console import Console


def say(text: str = "", style: str | None = None, wrap: bool = True) -> None:
    plain = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    Console(markup=False, highlight=False, emoji=False).print(
        plain, style=style, soft_wrap=not wrap
    )
