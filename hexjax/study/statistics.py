"""Estimates from answers that share raters and items, and so are not independent."""

import collections
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy


class Judgement(NamedTuple):
    rater: str
    item: int
    value: int


class Inference(NamedTuple):
    """A mean, its 95% interval and a two-sided p-value. None where the answers are too few."""

    mean: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def clustered_variance(observations: Sequence[Judgement]) -> float:
    """Of the mean: V(raters) + V(items) - V(answers), and never less than any of the three.

    V sums the residuals within each of G groups, and is G / (G - 1) * sum(sums^2) / n^2.
    """
    raters, items, values = zip(*observations, strict=True)
    residuals = np.array(values) - np.mean(values)

    def within(groups: Iterable[Hashable]) -> float:
        sums = np.bincount(np.unique(list(groups), return_inverse=True)[1], residuals)
        return float(len(sums) / (len(sums) - 1) * (sums**2).sum() / len(values) ** 2)

    by_rater, by_item, alone = within(raters), within(items), within(range(len(values)))
    return max(by_rater + by_item - alone, by_rater, by_item, alone)


def _groups(observations: Sequence[Judgement]) -> int:
    """Raters or items, whichever are fewer."""
    raters, items, _ = zip(*observations, strict=True)
    return min(len(set(raters)), len(set(items)))


def rate(observations: Sequence[Judgement]) -> Inference:
    """Of values 0 and 1: Wilson's interval and score test of 1/2, at the effective sample size."""
    share, groups = float(np.mean([each.value for each in observations])), _groups(observations)
    if groups < 2:
        return Inference(share)
    variance = clustered_variance(observations)
    # Unanimous answers cannot show how dependent they are, so the worst is assumed.
    size = share * (1 - share) / variance if variance else groups
    spread = float(scipy.stats.t.ppf(0.975, groups - 1)) ** 2 / size
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    p_value = 2 * scipy.stats.t.sf(abs(share - 0.5) * 2 * math.sqrt(size), groups - 1)
    return Inference(share, max(centre - half, 0.0), min(centre + half, 1.0), float(p_value))


def mean(observations: Sequence[Judgement], lowest: float, highest: float) -> Inference:
    """Student's interval, cut to the scale, and test of 0; a sign test if all values are equal."""
    centre, groups = float(np.mean([each.value for each in observations])), _groups(observations)
    if groups < 2:
        return Inference(centre)
    error = math.sqrt(clustered_variance(observations))
    if not error:
        return Inference(centre, p_value=2 * 0.5**groups if centre else 1.0)
    half = float(scipy.stats.t.ppf(0.975, groups - 1)) * error
    p_value = float(2 * scipy.stats.t.sf(abs(centre) / error, groups - 1))
    return Inference(centre, max(centre - half, lowest), min(centre + half, highest), p_value)


def by_item(observations: Iterable[Judgement]) -> dict[int, list[int]]:
    values = collections.defaultdict(list)
    for each in observations:
        values[each.item].append(each.value)
    return values


def fleiss_kappa(observations: Iterable[Judgement]) -> float | None:
    """Every item weighs the same, whatever its number of raters.

    Agreement is the share of an item's pairs of raters who agree, so it needs two. None if no item
    has two, or if every answer is the same.
    """
    items = list(by_item(observations).values())
    categories = sorted({value for values in items for value in values})
    counts = np.array([[values.count(category) for category in categories] for values in items])
    if len(categories) < 2 or (raters := counts.sum(axis=1)).max() < 2:
        return None
    agreeing, pairs = (counts * (counts - 1)).sum(axis=1), raters * (raters - 1)
    observed = np.mean(agreeing[pairs > 0] / pairs[pairs > 0])
    chance = ((counts / raters[:, None]).mean(axis=0) ** 2).sum()
    return float((observed - chance) / (1 - chance))


def spearman(
    first: Iterable[Judgement], second: Iterable[Judgement]
) -> tuple[int, float | None, float | None]:
    """Between the items' mean answers to two questions: the number of items, rho and p."""
    ones, others = by_item(first), by_item(second)
    shared = sorted(ones.keys() & others.keys())
    x, y = ([np.mean(values[item]) for item in shared] for values in (ones, others))
    if len(shared) < 3 or len(set(x)) < 2 or len(set(y)) < 2:
        return len(shared), None, None
    rho, p_value = scipy.stats.spearmanr(x, y)
    # The t approximation gives 0 for a perfect order, which one shuffle in n! matches each way.
    return len(shared), float(rho), max(float(p_value), 2 / math.factorial(len(shared)))
