"""From the relevance of steps to the best and worst chunk, and the scores of such a ranking.

A tie is never broken: each score is the expectation over a fair draw among the tied chunks.
"""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import scipy
from flax import struct
from jax import Array

# Shared votes are fractions, so equal totals may differ by rounding.
_TIE_TOLERANCE = 1e-6


class Ranking(struct.PyTreeNode):
    """Chunks that tie share a place: take expectations over `best`, or draw from it."""

    best: Array  # [C], sums to 1 over the most relevant chunks
    worst: Array  # [C], sums to 1 over the least relevant
    ranks: Array  # [C], 0 for the most relevant; a tie gets the mean of its places


def chunk_relevance(relevance: Array, chunk_ids: Array, chunks: int) -> Array:
    """Sums [..., T] relevance into [..., chunks] by [..., T] chunk ids; -1 is in no chunk."""
    chex.assert_axis_dimension(jnp.asarray(chunk_ids), -1, relevance.shape[-1])
    belongs = jnp.asarray(chunk_ids)[..., None, :] == jnp.arange(chunks)[:, None]
    return jnp.where(belongs, relevance[..., None, :], 0).sum(axis=-1)


def rank(relevance: Array, mask: Array | None = None) -> Ranking:
    """Ranks [..., C] relevance, with no regard to position.

    Args:
        mask: [..., C], True for the chunks that exist. The others are neither best nor worst, and
            rank after all that do.
    """
    relevance = jnp.asarray(relevance, float)
    if relevance.ndim > 1:
        masks = None if mask is None else jnp.broadcast_to(jnp.asarray(mask), relevance.shape)
        return jax.vmap(rank)(relevance, masks)
    is_real = jnp.ones(len(relevance), bool) if mask is None else jnp.asarray(mask, bool)
    chex.assert_equal_shape([relevance, is_real])
    tied = jnp.isclose(relevance[:, None], relevance, rtol=_TIE_TOLERANCE, atol=0) & is_real
    tied &= tied.T
    beaten_by = (relevance[:, None] < relevance) & is_real & ~tied
    beats = (relevance[:, None] > relevance) & is_real & ~tied

    def shared(holders: Array) -> Array:
        return (holders & is_real) / jnp.maximum((holders & is_real).sum(), 1)

    ranks = beaten_by.sum(axis=1) + (tied.sum(axis=1) - 1) / 2
    return Ranking(
        best=shared(~beaten_by.any(axis=1)),
        worst=shared(~beats.any(axis=1)),
        ranks=jnp.where(is_real, ranks, is_real.sum()),
    )


def among_top(relevance: np.ndarray, has_chunk: np.ndarray, k: np.ndarray | int = 1) -> np.ndarray:
    """[E, C], the chance that each chunk is among the k most relevant of its example.

    Args:
        relevance: [E, C].
        has_chunk: [E, C], False for padding.
        k: one number, or [E].
    """
    order = np.where(has_chunk, -relevance, np.inf)
    first, last = (scipy.stats.rankdata(order, method, axis=1) for method in ("min", "max"))
    return has_chunk * np.clip((np.reshape(k, (-1, 1)) - first + 1) / (last - first + 1), 0, 1)


def hits(
    relevance: np.ndarray, has_chunk: np.ndarray, is_hit: np.ndarray, k: np.ndarray | int = 1
) -> np.ndarray:
    """[E], the share of the k most relevant chunks for which the [E, C] `is_hit` is True."""
    chosen = among_top(relevance, has_chunk, k)
    return (chosen * is_hit).sum(axis=1) / chosen.sum(axis=1)


def mean_where(values: np.ndarray, counted: np.ndarray) -> float | None:
    """The mean of the [E] values that are counted, or None if none is."""
    return float(values[counted].mean()) if counted.any() else None
