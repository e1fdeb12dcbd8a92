"""The hardware that a process runs on."""

import contextlib
import ctypes
import gc
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path


def usable_cpus() -> int:
    """The CPUs that this process was given, which a scheduler or `taskset` may have limited."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def visible_gpus() -> list[str]:
    """Their names, found without starting JAX, which would take their memory."""
    for variable in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):
        if variable in os.environ:
            return os.environ[variable].replace(",", " ").split()
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(command, capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.split()


def prepare_process(*, small_steps: bool = False) -> None:
    """Gives this process the commands' settings: a cache of compiled code, and `keep_memory`.

    Call it before anything is compiled. A cache folder that you have named stays as it is.

    Args:
        small_steps: the work is many small operations, as a text-game agent's is. With two CPUs
            XLA then gets one thread, since the second costs up to half as much again for nothing.
    """
    if small_steps and usable_cpus() <= 2:
        os.environ.setdefault("PJRT_NPROC", "1")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexmem" / "jax"
    jax = sys.modules.get("jax")  # it reads the environment only when it is imported
    named = jax and jax.config.jax_compilation_cache_dir
    if (named or os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))) == str(cache):
        size = os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))
        if jax:
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_compilation_cache_max_size", int(size))
    _hide_false_errors()
    keep_memory()


def _hide_false_errors() -> None:
    """These releases log two at each cache hit (jax issue 38445). Failures still raise."""
    is_default = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1") == "1"  # which importing JAX sets
    if is_default and importlib.metadata.version("jaxlib") in ("0.10.0", "0.10.1"):
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        if utils := sys.modules.get("jaxlib.utils"):
            utils.absl_set_min_log_level(3)


def keep_memory() -> None:
    """Makes Python's collector and the C allocator do less, for the rest of the process."""
    gc.set_threshold(50_000)  # or walking the searches' caches takes a tenth of a long run
    if platform.libc_ver()[0] == "glibc":
        # XLA frees its scratch memory after each call. Keeping it spares the page faults.
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, 2**30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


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
