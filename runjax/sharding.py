"""Spreading a batch (of environments, or of seeds) over the devices of all processes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import (
    global_array_to_host_local_array,
    host_local_array_to_global_array,
)
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from runjax import hosts
from runjax.compiling import compiled
from runjax.errors import UserError

Tree = TypeVar("Tree")
AXIS = "batch"
WHOLE = PartitionSpec()
SPLIT = PartitionSpec(AXIS)


class Layout:
    """Each process takes an equal part of the batch, and as many of its devices as divide it."""

    def __init__(self, size: int, what: str) -> None:
        index, count = hosts.place()
        if size % count:
            raise UserError(f"{what} must be a multiple of the {count} processes, got {size}")
        share = size // count
        self.own = slice(index * share, (index + 1) * share)
        """This process's part of the batch."""
        devices = [jax.local_devices(process) for process in range(count)]
        used = max(n for n in range(1, min(map(len, devices)) + 1) if share % n == 0)
        self.local = Mesh(np.array(devices[index][:used]), (AXIS,))
        self.everywhere = Mesh(np.concatenate([some[:used] for some in devices]), (AXIS,))

    def put(self, tree: Tree, spec: PartitionSpec) -> Tree:
        """Places this process's arrays on its own devices."""
        return jax.device_put(tree, NamedSharding(self.local, spec))

    def spread(
        self, function: Callable[..., Any], given: Any, returned: Any, donated: Sequence[int] = ()
    ) -> Callable[..., Any]:
        """`function`, compiled to run on every device. It takes and returns this process's arrays.

        Args:
            given: how its arguments are split, as `shard_map` takes it,
            returned: and its results.
        """
        specs = {"in_specs": given, "out_specs": returned}
        mapped = jax.shard_map(function, mesh=self.everywhere, check_vma=False, **specs)
        on_devices = compiled(mapped, donate_argnums=donated)

        def call(*arguments: Any) -> Any:
            placed = jax.tree.map(lambda spec, tree: self.put(tree, spec), given, arguments)
            if self.local.size == self.everywhere.size:
                return on_devices(*placed)
            results = on_devices(*host_local_array_to_global_array(placed, self.everywhere, given))
            return global_array_to_host_local_array(results, self.everywhere, returned)

        return call
