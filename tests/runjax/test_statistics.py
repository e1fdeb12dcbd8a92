import pytest

from runjax.statistics import half_interval, mean, percent


def test_student_intervals_of_nested_records():
    rows = [{"a": {"b": value}, "c": None} for value in (0.1, 0.2, None, 0.3)]
    assert mean(rows) == {"a": {"b": pytest.approx(0.2)}, "c": None}
    # The tables give t = 4.303 for two degrees of freedom.
    assert half_interval(rows)["a"]["b"] == pytest.approx(4.303 * 0.1 / 3**0.5, rel=1e-3)
    assert half_interval([0.5]) is None
    assert [percent(0.721, 0.004), percent(1), percent(None)] == ["72.1 ± 0.4", "100.0", "-"]
