"""Between lists of pytrees on the host, and batches on the device."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from hexjax.models import Inputs

Tree = Any
"""A pytree of arrays."""


def by_rows(
    function: Callable[..., Tree], sizes: Sequence[int] = (1, 16, 256)
) -> Callable[..., list[Tree]]:
    """`map(function, ...)` over lists of any length, compiled for a few `sizes` of batch.

    Keyword arguments are the same for every row.
    """
    compiled = jax.jit(lambda *row, **same: jax.vmap(functools.partial(function, **same))(*row))

    def mapped(*columns: Sequence[Tree], **same: Tree) -> list[Tree]:
        rows, results = list(zip(*columns, strict=True)), []
        for start in range(0, len(rows), sizes[-1]):
            some = rows[start : start + sizes[-1]]
            size = next(size for size in sizes if size >= len(some))
            batch = jax.tree.map(_stack, *some, *some[:1] * (size - len(some)))
            leaves, structure = jax.tree.flatten(jax.device_get(compiled(*batch, **same)))
            results += [
                jax.tree.unflatten(structure, [x[at] for x in leaves]) for at in range(len(some))
            ]
        return results

    return mapped


def _stack(*leaves: Tree) -> Tree:
    """NumPy is far quicker at it, but cannot hold random keys."""
    is_key = jax.dtypes.issubdtype(leaves[0].dtype, jax.dtypes.prng_key)
    return jax.numpy.stack(leaves) if is_key else np.array(leaves)


class Packer:
    """Lays `Inputs` out as rows of one integer array, so that a step is a single transfer."""

    def __init__(self, example: Inputs) -> None:
        leaves, self._structure = jax.tree.flatten(example)
        self._shapes = [np.shape(leaf) for leaf in leaves]
        self._ends = np.cumsum([math.prod(shape) for shape in self._shapes])

    def pack(self, batch: Sequence[Inputs]) -> np.ndarray:
        """[B, width]."""
        leaves = [leaf.ravel() for leaf in jax.tree.leaves(batch)]
        return np.concatenate(leaves).reshape(len(batch), -1)

    def unpack(self, rows: jax.Array) -> Inputs:
        """From [..., width] to `Inputs` with those leading axes."""
        parts = zip(jax.numpy.split(rows, self._ends[:-1], axis=-1), self._shapes, strict=True)
        leaves = [part.reshape(rows.shape[:-1] + shape) for part, shape in parts]
        return jax.tree.unflatten(self._structure, leaves)
