"""Between lists of pytrees on the host, and batches on the device."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from hexjax.models import Inputs
from runjax.compiling import compiled

Tree = Any
"""A pytree of arrays."""
Rows = TypeVar("Rows")


def in_chunks(function: Callable[..., Tree], batch: Tree, sizes: Sequence[int]) -> Tree:
    """A compiled `function` of a `batch` [V, ...] of any length, called with a few `sizes` only."""
    count, results = len(jax.tree.leaves(batch)[0]), []
    for start in range(0, count, sizes[-1]):
        size = next((size for size in sizes if size >= count - start), sizes[-1])
        rows = np.arange(start, start + size).clip(max=count - 1)
        results.append(function(*jax.tree.map(operator.itemgetter(rows), batch)))
    return jax.tree.map(lambda *parts: _join(*parts)[:count], *jax.device_get(results))


def by_rows(function: Callable[..., Tree]) -> Callable[..., list[Tree]]:
    """`map(function, ...)` over lists of any length."""
    of_batch = compiled(jax.vmap(function))

    def mapped(*columns: Sequence[Tree]) -> list[Tree]:
        if not (rows := list(zip(*columns, strict=True))):
            return []
        return unstacked(in_chunks(of_batch, stacked(rows), (1, 16, 256)))

    return mapped


def stacked(trees: Sequence[Rows]) -> Rows:
    """Along a new first axis."""
    return jax.tree.map(lambda *leaves: _library(leaves[0]).array(leaves), *trees)


def concatenated(batches: Sequence[Rows]) -> Rows:
    return jax.tree.map(_join, *batches)


def unstacked(batch: Rows) -> list[Rows]:
    """A pytree for each index of the leading axis."""
    leaves, structure = jax.tree.flatten(batch)
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


def _join(*parts: Tree) -> Tree:
    return _library(parts[0]).concatenate(parts)


def _library(leaf: Tree) -> Any:
    """NumPy is far quicker at these, but cannot hold random keys."""
    is_key = isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jax.numpy if is_key else np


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
