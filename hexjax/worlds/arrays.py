"""Lists of fixed size: a long row of candidates, mostly absent, is squeezed to a short one."""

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


def running_sum(counts: Array) -> Array:
    """`jnp.cumsum` of numbers below 256, as a product, which is several times quicker on a CPU."""
    return (counts.astype(jnp.float32) @ np.tri(len(counts), dtype=np.float32).T).astype(jnp.int32)


def locate(lengths: Array, positions: Array) -> tuple[Array, Array]:
    """With runs of these `lengths` end to end, the run that each position is in, and how far in."""
    ends = running_sum(lengths)
    if positions.ndim:
        marks = jnp.zeros(len(positions), jnp.int32).at[ends[:-1]].add(1, mode="drop")
        run = running_sum(marks)
    else:
        run = jnp.sum(ends[:-1] <= positions)
    return run, positions - at(ends - lengths, run)


def nth_in_word(words: Array, ranks: Array, width: int = 32) -> Array:
    """The place of the set bit of each rank, or `width - 1` if there are too few."""
    below = (np.uint32(2) << np.arange(width - 1, dtype=np.uint32)) - 1
    counts = lax.population_count(words & below.reshape(-1, *[1] * ranks.ndim)).astype(jnp.int32)
    return jnp.sum(counts <= ranks, axis=0)


def nth_bit(words: Array, ranks: Array) -> tuple[Array, Array, Array]:
    """The word and the place of the set bit of each rank, and how many bits are set."""
    counts = lax.population_count(words).astype(jnp.int32)
    word, rank = locate(counts, ranks)
    return word, nth_in_word(at(words, word), rank), counts.sum()


def nth_true(mask: Array, ranks: Array) -> tuple[Array, Array]:
    """`jnp.flatnonzero(mask)[ranks]`, and how many there are. A rank past the last gives any index.

    It counts bits, 32 entries at a time, which is several times quicker than a scatter.
    """
    words = bits_of(jnp.pad(mask, (0, -len(mask) % 32)).reshape(-1, 32))
    word, bit, count = nth_bit(words, ranks)
    return jnp.minimum(32 * word + bit, len(mask) - 1), count


def squeeze(candidates: Array, size: int) -> tuple[Array, Array]:
    """[size] the candidates that are not `ABSENT`, in order, and whether some did not fit."""
    ranks = jnp.arange(size)
    indices, count = nth_true(candidates != ABSENT, ranks)
    return jnp.where(ranks < count, at(candidates, indices), ABSENT), count > size


def at(table: ArrayLike, *indices: ArrayLike) -> Array:
    """`table[indices]` for a NumPy table too, with no check: they must be from 0 to the last."""
    return jnp.asarray(table).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put_at(values: ArrayLike, index: ArrayLike, new: ArrayLike, where: ArrayLike = True) -> Array:
    """`values` with `new` at `index`, if `where`."""
    row = jnp.asarray(values)
    return row.at[jnp.where(where, index, len(row))].set(new, mode="drop", wrap_negative_indices=False)


def pick(mask: ArrayLike, noise: Array) -> Array:
    """One of the true indices along the last axis, evenly, given independent `noise` from 0 up."""
    return jnp.argmax(jnp.where(mask, noise, -1), axis=-1)


def pick_several(mask: Array, count: ArrayLike, noise: Array) -> Array:
    """A mask of `count` of the true indices, or of all if there are fewer."""
    order = jnp.arange(len(mask))
    is_ahead = jnp.where(noise == noise[:, None], order < order[:, None], noise > noise[:, None])
    return mask & (jnp.sum(is_ahead & mask, axis=1) < count)
