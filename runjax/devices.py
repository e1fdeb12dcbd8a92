"""The hardware that a job runs on."""

import contextlib
import os
import platform
from pathlib import Path


def usable_cpus() -> int:
    """The CPUs that this job was given, which a scheduler or `taskset` may have limited."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def describe_device() -> str:
    """Such as "cpu (AMD EPYC, 2 cores)" or "gpu (1 x NVIDIA H100)". It starts JAX's backend."""
    import jax

    devices = jax.devices()
    if devices[0].platform != "cpu":
        return f"{devices[0].platform} ({len(devices)} x {devices[0].device_kind})"
    cores = usable_cpus()
    return f"cpu ({_processor_name()}, {cores} core{'s' * (cores > 1)})"


def _processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
