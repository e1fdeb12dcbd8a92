"""`memjax bench`, with its figures kept. Install the `bench` extra to time pytorch-dnc too."""

from recording import record

import memjax

if __name__ == "__main__":
    result = memjax.benchmark(progress=True)
    record("memjax_speed", **result)
    for table in result.tables():
        table.print()
