"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from runjax import hosts

_SECONDS_BETWEEN_LINES = 15


@contextlib.contextmanager
def progress_bar(
    label: str, total: int, done: int = 0, *, shown: bool = True
) -> Iterator[Callable[[int, str], None]]:
    """Yields `update(done, status)`, where the status is a few words such as the score."""
    shown = shown and hosts.is_leader()
    console = Console(stderr=True, markup=False, highlight=False, quiet=not shown)
    is_live = shown and (console.is_terminal or console.is_jupyter)
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        bars.TimeRemainingColumn(),
        console=console,
        disable=not is_live,
        refresh_per_second=2,
    )
    task = bar.add_task(label, total=total, completed=done, status="")
    last_line = time.monotonic()

    def update(done: int, status: str) -> None:
        nonlocal last_line
        bar.update(task, completed=done, status=status)
        if not is_live and (done >= total or time.monotonic() > last_line + _SECONDS_BETWEEN_LINES):
            console.print(f"{label} {done:,}/{total:,}  {status}", soft_wrap=True)
            last_line = time.monotonic()

    with bar if is_live else contextlib.nullcontext():
        yield update
