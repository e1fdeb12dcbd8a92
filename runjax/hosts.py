"""Several processes, on one machine or many, that make one run. Each also works for a lone one."""

import json
import os
import re
import sys
from typing import TypeVar

import numpy as np

from runjax.devices import visible_gpus
from runjax.errors import UserError

Value = TypeVar("Value")
_SPELLED = re.compile(r"((.+):\d+),(\d+),(\d+)")
_ONE_INTERFACE = re.compile(r"localhost|[\d.]+|\[.+\]")


def join(hosts: str | None) -> None:
    """Takes "auto" under Slurm, Open MPI or on a TPU pod, or else "HOST:PORT,COUNT,INDEX"."""
    if hosts is None:
        return
    import jax

    # That service takes SIGTERM for itself, and only notes it.
    jax.config.update("jax_enable_preemption_service", False)
    gpus = None if "JAX_LOCAL_DEVICE_IDS" in os.environ else _own_gpus()
    if hosts == "auto":
        try:
            return jax.distributed.initialize(local_device_ids=gpus)
        except ValueError:
            raise UserError("no cluster was found; give --hosts HOST:PORT,COUNT,INDEX") from None
    spelled = _SPELLED.fullmatch(hosts)
    if not spelled or int(spelled[4]) >= int(spelled[3]):
        raise UserError(f"hosts must be auto or HOST:PORT,COUNT,INDEX (from 0), got {hosts!r}")
    address, host, count, index = spelled.groups()
    # A node often knows its own name as loopback, so for a name JAX listens on every interface.
    bound = address if _ONE_INTERFACE.fullmatch(host) else None
    jax.distributed.initialize(
        address,
        int(count),
        int(index),
        gpus,
        cluster_detection_method="deactivate",
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", bound),
    )


def _own_gpus() -> list[int] | None:
    """This process's share of the GPUs that it sees. JAX would take one, by the process's rank."""
    count, (rank, processes) = len(visible_gpus()), _place_on_node()
    asked = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]
    share = int(asked or count // processes)
    if count < int(os.environ.get("SLURM_GPUS_ON_NODE", 0)) or not 0 < share < count:
        return list(range(count)) or None  # it is shown only its own
    first = rank * share % count
    return list(range(first, first + share))


def _place_on_node() -> tuple[int, int]:
    """This process's rank among those that Open MPI or srun started here, and their number."""
    env = os.environ
    if "OMPI_COMM_WORLD_LOCAL_RANK" in env:
        return int(env["OMPI_COMM_WORLD_LOCAL_RANK"]), int(env["OMPI_COMM_WORLD_LOCAL_SIZE"])
    # Such as "2(x3),1": three nodes with two tasks each, and one with one.
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", env.get("SLURM_STEP_TASKS_PER_NODE", ""))
    by_node = [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]
    return (int(env["SLURM_LOCALID"]), by_node[int(env["SLURM_NODEID"])]) if by_node else (0, 1)


def place() -> tuple[int, int]:
    """This process's index, and how many there are. It does not import JAX to find out."""
    jax = sys.modules.get("jax")
    if jax is None or not jax.distributed.is_initialized():
        return 0, 1
    return jax.process_index(), jax.process_count()


def is_leader() -> bool:
    """Whether this is the process that writes files and shows progress."""
    return place()[0] == 0


def gather(value: Value) -> list[Value]:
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
