"""The loop of every training command: work in chunks, and save or stop only between them."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from runjax import hosts


def run_chunks(
    advance: Callable[[threading.Event], None],
    is_finished: Callable[[], bool],
    save: Callable[[], None],
    seconds: float,
) -> None:
    """Saves every so many `seconds`, at the end, and before it gives way to Ctrl-C or SIGTERM.

    All processes of a run save and stop together.

    Args:
        advance: does one chunk. A long one may give up, changing nothing, once the event is set.
    """
    saved_at, is_last = time.monotonic(), is_finished()
    with deferred_interrupts() as stop:
        while not is_last:
            advance(stop)
            flags = hosts.gather([stop.is_set(), time.monotonic() - saved_at >= seconds])
            is_stopped, is_due = map(any, zip(*flags, strict=True))
            if is_stopped:
                stop.set()
            is_last = is_stopped or is_finished()
            if is_last or is_due:
                save()
                saved_at = time.monotonic()


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets, for a loop to check between chunks.

    If it was set, KeyboardInterrupt is raised on leaving the block. A second signal raises at once.
    """
    asked = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield asked
        return

    def note(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if asked.is_set():
        raise KeyboardInterrupt
