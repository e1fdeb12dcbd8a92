"""`memjax bench`, with its figures kept. Install the `bench` extra to time pytorch-dnc too."""

from recording import record

from memjax.bench.suite import benchmark
from memjax.bench.table import format_benchmark

if __name__ == "__main__":
    result = benchmark(progress=True)
    record("memjax_speed", **result)
    print(format_benchmark(result))
