"""`memjax bench`."""

from json import dumps

import memjax
from memjax.bench.config import BenchConfig
from memjax.bench.table import format_benchmark
from runjax.cli import FlatFlags, Switch
from runjax.devices import prepare_process


def bench(config: FlatFlags[BenchConfig], json: Switch = False) -> None:
    """Time the DNC's fast path, its dense path and pytorch-dnc.

    Args:
        json: Print the result as JSON.
    """
    prepare_process()
    import jax

    jax.config.update("jax_enable_compilation_cache", False)  # compiling is measured too
    result = memjax.benchmark(config, progress=True)
    print(dumps(result) if json else format_benchmark(result))
