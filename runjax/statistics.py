"""Means and confidence intervals over seeds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

_RESAMPLES = 10_000


def mean(values: Sequence[Any]) -> Any:
    """The mean of numbers, or of each entry of like dictionaries. None is left out."""
    return _over_seeds(lambda known: float(known.mean()) if len(known) else None, values)


def half_interval(values: Sequence[Any]) -> Any:
    """Half the width of the 95% Student interval of `mean`; None for fewer than two numbers."""

    def half_width(known: np.ndarray) -> float | None:
        if len(known) < 2:
            return None
        return float(stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / len(known) ** 0.5)

    return _over_seeds(half_width, values)


def bootstrap_interval(groups: Sequence[Sequence[float]]) -> tuple[float, float] | None:
    """The 95% percentile interval of the mean of the groups' means, each resampled by itself.

    It is the same on every call, and None if any group has fewer than two numbers.
    """
    if min(map(len, groups), default=0) < 2:
        return None
    dice = np.random.default_rng(0)
    means = [dice.choice(group, (_RESAMPLES, len(group))).mean(axis=1) for group in groups]
    low, high = np.percentile(np.mean(means, axis=0), [2.5, 97.5])
    return float(low), float(high)


def percent(value: float | None, half_width: float | None = None) -> str:
    """Such as "72.1 ± 0.4"."""
    if value is None:
        return "-"
    return f"{100 * value:.1f}" + ("" if half_width is None else f" ± {100 * half_width:.1f}")


def _over_seeds(reduce: Callable[[np.ndarray], float | None], values: Sequence[Any]) -> Any:
    known = [value for value in values if value is not None]
    if known and isinstance(known[0], Mapping):
        return {name: _over_seeds(reduce, [each[name] for each in known]) for name in known[0]}
    return reduce(np.array(known, float))
