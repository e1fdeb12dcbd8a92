import numpy as np
import pytest
from scipy import stats

from runjax.statistics import half_interval, mean, mean_interval, percent


def test_student_intervals_of_nested_records():
    rows = [{"a": {"b": value}, "c": None} for value in (0.1, 0.2, None, 0.3)]
    assert mean(rows) == {"a": {"b": pytest.approx(0.2)}, "c": None}
    # The tables give t = 4.303 for two degrees of freedom.
    assert half_interval(rows)["a"]["b"] == pytest.approx(4.303 * 0.1 / 3**0.5, rel=1e-3)
    assert half_interval([0.5]) is None
    assert [percent(0.721, 0.004), percent(1), percent(None)] == ["72.1 ± 0.4", "100.0", "-"]


@pytest.mark.parametrize(("wins", "seeds"), [(0, 3), (1, 3), (5, 5), (6, 20)])
def test_for_wins_and_losses_the_interval_is_clopper_and_pearsons(wins, seeds):
    exact = stats.binomtest(wins, seeds).proportion_ci(method="exact")
    scores = [1] * wins + [0] * (seeds - wins)
    assert mean_interval([scores], 0, 1) == pytest.approx(tuple(exact), abs=0.015)


@pytest.mark.parametrize("games", [1, 2])
def test_three_seeds_cover_the_mean_of_scores_on_two_levels(games):
    """Student's interval covers 73% of them for one game."""
    rng = np.random.default_rng(0)
    draws = 10 * (rng.random((200, games, 3)) < 0.3) + rng.random((200, games, 3))
    intervals = [mean_interval(groups, 0, 11) for groups in draws]
    assert np.mean([low <= 3.5 <= high for low, high in intervals]) >= 0.95
