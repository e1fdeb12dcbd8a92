"""Time and memory, for benchmarks."""

import collections
import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import psutil

Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float

    def rates(self, steps: float) -> tuple[float, float]:
        """Steps per second and per CPU-second. A coarse CPU clock can read zero."""
        return steps / self.seconds, steps / (self.cpu_seconds or self.seconds)


def _process_and_children() -> list[psutil.Process]:
    process = psutil.Process()
    return [process, *process.children(recursive=True)]


def cpu_seconds() -> float:
    """CPU time so far of this process and its children, living or ended."""
    return sum(sum(process.cpu_times()[:4]) for process in _process_and_children())


def timed(
    call: Callable[[], Result], cpu_clock: Callable[[], float] = cpu_seconds
) -> tuple[Result, Cost]:
    """The result of a call, which must wait for its own work, and what it took."""
    cpu, start = cpu_clock(), time.perf_counter()
    result = call()
    return result, Cost(time.perf_counter() - start, cpu_clock() - cpu)


def median_costs(
    calls: Mapping[str, Callable[[], object]], repeats: int, seconds: float
) -> dict[str, Cost]:
    """Of short calls in this process, each made `repeats` times or more, for about `seconds`.

    After one untimed round the calls take turns, so that a busy spell slows them alike.
    """
    for call in calls.values():
        call()
    rounds: list[list[Cost]] = []
    deadline = time.perf_counter() + seconds * len(calls)
    while len(rounds) < repeats or time.perf_counter() < deadline:
        rounds.append([timed(call, time.process_time)[1] for call in calls.values()])
    return {
        name: Cost(*map(statistics.median, zip(*costs, strict=True)))
        for name, *costs in zip(calls, *rounds, strict=True)
    }


def memory_bytes() -> int:
    """What this process and its children now hold in RAM."""
    return sum(process.memory_info().rss for process in _process_and_children())


def peak_memory_bytes() -> int:
    """The most RAM that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Stopwatch:
    """Adds up time on the clock by name: `with stopwatch("learning"): ...`."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)

    @contextlib.contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - start
