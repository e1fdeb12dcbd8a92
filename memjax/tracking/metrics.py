"""Scoring explanations, on the host. Axes: E examples, C chunks.

A tie is never broken: each score is the expectation over a fair draw among the tied chunks.
"""

import numpy as np
from scipy import stats


def among_top(relevance: np.ndarray, has_chunk: np.ndarray, k: np.ndarray | int = 1) -> np.ndarray:
    """[E, C], the chance that each chunk is among the k most relevant of its example.

    Args:
        relevance: [E, C].
        has_chunk: [E, C], False for padding.
        k: one number, or [E].
    """
    order = np.where(has_chunk, -relevance, np.inf)
    first, last = (stats.rankdata(order, method, axis=1) for method in ("min", "max"))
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
