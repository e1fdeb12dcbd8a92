"""Lists of fixed size: a long row of candidates, mostly absent, is squeezed to a short one."""

import jax.numpy as jnp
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


def nth_true(mask: Array, ranks: Array) -> tuple[Array, Array]:
    """`jnp.flatnonzero(mask)[ranks]`, and how many there are. A rank past the last gives any index.

    It counts bits, 32 entries at a time, which is several times quicker than a scatter.
    """
    groups = jnp.pad(mask, (0, -len(mask) % 32)).reshape(-1, 32)
    words = jnp.sum(groups.astype(jnp.uint32) << jnp.arange(32, dtype=jnp.uint32), axis=1)
    counts = lax.population_count(words).astype(jnp.int32)
    group, rank = locate(counts, ranks)
    word, bit = at(words, group), jnp.zeros_like(rank)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count(word >> bit.astype(jnp.uint32) & (1 << width) - 1)
        is_above = rank >= below.astype(jnp.int32)
        rank, bit = rank - is_above * below.astype(jnp.int32), bit + is_above * width
    return jnp.minimum(32 * group + bit, len(mask) - 1), counts.sum()


def locate(lengths: Array, positions: Array) -> tuple[Array, Array]:
    """With runs of these `lengths` end to end, the run that each position is in, and how far in."""
    ends = jnp.cumsum(lengths)
    run = jnp.sum(ends[:-1] <= positions[..., None], axis=-1)
    return run, positions - at(ends - lengths, run)


def squeeze(candidates: Array, size: int) -> tuple[Array, Array]:
    """[size] the candidates that are not `ABSENT`, in order, and whether some did not fit."""
    ranks = jnp.arange(size)
    indices, count = nth_true(candidates != ABSENT, ranks)
    return jnp.where(ranks < count, at(candidates, indices), ABSENT), count > size


def at(table: ArrayLike, *indices: ArrayLike) -> Array:
    """`table[indices]` for a NumPy table too, with no check: they must be from 0 to the last."""
    return jnp.asarray(table).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def pick(mask: ArrayLike, noise: Array) -> Array:
    """One of the true indices along the last axis, evenly, given independent `noise` from 0 up."""
    return jnp.argmax(jnp.where(mask, noise, -1), axis=-1)


def pick_several(mask: Array, count: ArrayLike, noise: Array) -> Array:
    """A mask of `count` of the true indices, or of all if there are fewer."""
    order = jnp.arange(len(mask))
    is_ahead = jnp.where(noise == noise[:, None], order < order[:, None], noise > noise[:, None])
    return mask & (jnp.sum(is_ahead & mask, axis=1) < count)
