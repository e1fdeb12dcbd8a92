"""Means and confidence intervals over seeds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy  # its parts are slow to import, and load on first use

_DRAWS = 10_000


def mean(values: Sequence[Any]) -> Any:
    """The mean of numbers, or of each entry of like dictionaries. None is left out."""
    return _over_seeds(lambda known: float(known.mean()) if len(known) else None, values)


def half_interval(values: Sequence[Any]) -> Any:
    """Half the width of the 95% Student interval of `mean`; None for fewer than two numbers."""

    def half_width(known: np.ndarray) -> float | None:
        if len(known) < 2:
            return None
        quantile = scipy.special.stdtrit(len(known) - 1, 0.975)
        return float(quantile * known.std(ddof=1) / len(known) ** 0.5)

    return _over_seeds(half_width, values)


def mean_interval(
    groups: Sequence[Sequence[float]], least: float, most: float
) -> tuple[float, float] | None:
    """A 95% interval of the mean of the groups' means; None if a group has under two numbers.

    It is Gaffke's (2005), for numbers of any distribution from `least` to `most`: a Bayesian
    bootstrap in which one more number is the worst, or the best, that there could have been.
    Student's interval is too narrow when some seeds reach a level that none of these did.
    """
    if min(map(len, groups), default=0) < 2:
        return None
    rng, means = np.random.default_rng(0), []
    for group in groups:
        extended = [[*sorted(group), end] for end in (min(least, *group), max(most, *group))]
        means.append(extended @ rng.dirichlet(np.ones(len(group) + 1), _DRAWS).T)
    low, high = np.mean(means, axis=0)
    return float(np.quantile(low, 0.025)), float(np.quantile(high, 0.975))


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
