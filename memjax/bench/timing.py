"""Timing calls against each other."""

import statistics
import time
from collections.abc import Callable, Mapping


def time_calls(
    calls: Mapping[str, Callable[[], object]], repeats: int, seconds: float
) -> dict[str, dict[str, float]]:
    """Median wall and CPU milliseconds of each call, which must wait for its own result.

    After one untimed round the calls take turns, so that a busy spell slows them alike.
    """
    for call in calls.values():
        call()
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
    rounds, deadline = 0, time.perf_counter() + seconds * len(calls)
    while rounds < repeats or time.perf_counter() < deadline:
        rounds += 1
        for name, call in calls.items():
            wall, cpu = time.perf_counter(), time.process_time()
            call()
            timings[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {
        name: {
            "ms": 1e3 * statistics.median(wall for wall, _ in pairs),
            "cpu_ms": 1e3 * statistics.median(cpu for _, cpu in pairs),
        }
        for name, pairs in timings.items()
    }
