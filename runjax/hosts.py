"""Several processes, on one machine or many, that make one run. Each also works for a lone one."""

import json
import sys
from typing import Any

import numpy as np

from runjax.errors import UserError


def join(job: str | None) -> None:
    """Joins a job: "auto" under Slurm, MPI or on a TPU pod, else "HOST:PORT,COUNT,INDEX"."""
    if job is None:
        return
    import jax

    if job == "auto":
        try:
            return jax.distributed.initialize()
        except ValueError:
            raise UserError("no cluster was found; give --hosts HOST:PORT,COUNT,INDEX") from None
    address, *numbers = job.split(",")
    is_whole = ":" in address and len(numbers) == 2 and all(map(str.isdecimal, numbers))
    if not is_whole or int(numbers[1]) >= int(numbers[0]):
        raise UserError(f"hosts must be auto or HOST:PORT,COUNT,INDEX (from 0), got {job!r}")
    # Left to itself, the coordinator would listen on every interface.
    jax.distributed.initialize(
        address, int(numbers[0]), int(numbers[1]), coordinator_bind_address=address
    )


def place() -> tuple[int, int]:
    """This process's index, and how many there are. It does not import JAX to find out."""
    jax = sys.modules.get("jax")
    if jax is None or not jax.distributed.is_initialized():
        return 0, 1
    return jax.process_index(), jax.process_count()


def is_leader() -> bool:
    """Whether this is the process that writes files and shows progress."""
    return place()[0] == 0


def gather(value: Any) -> list[Any]:
    """Every process's JSON value, in order. All of them must call it, and it waits for all."""
    if place()[1] == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    data = json.dumps(value).encode()
    # A power of two, since each length is compiled apart.
    size = 1 << max(10, int(process_allgather(np.int32(len(data))).max()).bit_length())
    rows = process_allgather(np.frombuffer(data.ljust(size), np.uint8))
    return [json.loads(row.tobytes()) for row in rows]


def concatenate(array: np.ndarray) -> np.ndarray:
    """Every process's array [M, ...], joined along the first axis. All of them must call it."""
    if place()[1] == 1:
        return array
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(array, tiled=True)
