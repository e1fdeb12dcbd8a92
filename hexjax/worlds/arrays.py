"""Lists of fixed size, and random choices, in forms that are quick on a CPU and a GPU alike."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

ABSENT = -1


def pack(first: ArrayLike, second: ArrayLike, third: ArrayLike, where: ArrayLike = True) -> Array:
    """A flat row of numbers that hold three ids below 128, or `ABSENT`. The arguments broadcast."""
    high, middle, low = (jnp.asarray(part, jnp.int32) for part in (first, second, third))
    return jnp.where(where, high << 16 | middle << 8 | low, ABSENT).ravel()


def unpack(packed: Array) -> Array:
    """[..., 3] the ids again, and a row of -1 for `ABSENT`."""
    ids = packed[..., None] >> jnp.array([16, 8, 0]) & 255
    return jnp.where(packed[..., None] == ABSENT, ABSENT, ids)


def bits_of(mask: ArrayLike) -> Array:
    """A last axis of up to 32 as the bits of a number."""
    powers = np.uint32(1) << np.arange(np.shape(mask)[-1], dtype=np.uint32)
    return jnp.sum(jnp.where(mask, powers, 0), axis=-1, dtype=jnp.uint32)


def count_bits(words: Array) -> Array:
    return lax.population_count(words).astype(jnp.int32)


def running_sum(counts: Array) -> Array:
    """`jnp.cumsum` of numbers below 256, as a product, which is several times quicker on a CPU."""
    return (counts.astype(jnp.float32) @ np.tri(len(counts), dtype=np.float32).T).astype(jnp.int32)


def locate(lengths: Array, size: int, start: ArrayLike = 0) -> tuple[Array, Array]:
    """Lays runs of these `lengths` end to end, and looks at `size` positions from `start` on.

    Returns:
        [size] the run that each is in, or else the last, and [size] how far in.
    """
    ends = running_sum(lengths)
    marks = jnp.zeros(size, jnp.int32).at[jnp.maximum(ends[:-1] - start, 0)].add(1, mode="drop")
    run = running_sum(marks)
    return run, start + jnp.arange(size) - at(ends - lengths, run)


def nth_bit(words: Array, ranks: Array, width: int = 32) -> Array:
    """[K] the place of the set bit of each rank [K], or `width - 1` if there are too few."""
    below = (np.uint32(2) << np.arange(width - 1, dtype=np.uint32)) - 1
    # A binary search here makes XLA compile for many minutes, in some programs.
    return jnp.sum(count_bits(words & below[:, None]) <= ranks, axis=0)


def set_bits(words: Array, size: int, start: ArrayLike = 0) -> tuple[Array, Array, Array]:
    """For `size` of the set bits from the `start`-th on: its word, its place, and if it exists."""
    word, rank = locate(count_bits(words), size, start)
    return word, nth_bit(at(words, word), rank), jnp.arange(size) + start < count_bits(words).sum()


def true_indices(mask: Array, size: int) -> tuple[Array, Array]:
    """`jnp.flatnonzero`, padded with `len(mask)`, and whether some did not fit.

    It counts bits, 32 entries at a time, so that its cost goes with `size`.
    """
    words = bits_of(jnp.pad(mask, (0, -len(mask) % 32)).reshape(-1, 32))
    word, bit, exists = set_bits(words, size)
    return jnp.where(exists, 32 * word + bit, len(mask)), count_bits(words).sum() > size


def squeeze(rows: Sequence[Array], size: int) -> tuple[Array, Array, Array]:
    """[size] the entries that are not `ABSENT`, [size] their indices, and if some did not fit."""
    entries = jnp.concatenate([*rows, jnp.array([ABSENT])])
    indices, overflows = true_indices(entries[:-1] != ABSENT, size)
    return at(entries, indices), indices, overflows


def at(table: ArrayLike, *indices: ArrayLike) -> Array:
    """`table[indices]` for a NumPy table too, with no check: they must be from 0 to the last."""
    return jnp.asarray(table).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put_at(values: ArrayLike, index: ArrayLike, new: ArrayLike, where: ArrayLike = True) -> Array:
    """`values` with `new` at `index`, if `where`."""
    row = jnp.asarray(values)
    kept = jnp.where(where, index, len(row))
    return row.at[kept].set(new, mode="drop", wrap_negative_indices=False)


def pick(mask: ArrayLike, noise: Array) -> Array:
    """One of the true indices along the last axis, evenly, given independent `noise` from 0 up."""
    return jnp.argmax(jnp.where(mask, noise, -1), axis=-1)


def pick_several(mask: Array, count: ArrayLike, noise: Array) -> Array:
    """A mask of `count` of the true indices, or of all if there are fewer."""
    order = jnp.arange(len(mask))
    is_ahead = jnp.where(noise == noise[:, None], order < order[:, None], noise > noise[:, None])
    return mask & (jnp.sum(is_ahead & mask, axis=1) < count)
