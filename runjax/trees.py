"""Pytrees as named NumPy arrays, and back."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import numpy as np

Tree = TypeVar("Tree")


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def to_arrays(tree: Any) -> dict[str, np.ndarray]:
    """Each leaf by its path. A random key becomes its data."""
    return {
        _name(path): np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def from_arrays(arrays: Mapping[str, np.ndarray], like: Tree) -> Tree:
    """A pytree with the structure of `like`, whatever the shapes."""

    def leaf(path: Any, model: Any) -> Any:
        array = arrays[_name(path)]
        return jax.random.wrap_key_data(jax.numpy.asarray(array)) if is_key(model) else array

    return jax.tree.map_with_path(leaf, like)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":") or "leaf"
