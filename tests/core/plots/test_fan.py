import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import quantour as qt


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def drawn(ax, label):
    return next(artist for artist in ax.get_children() if artist.get_label() == label)


def test_a_fan_marks_where_the_outcome_left_it():
    upper = np.array([[1.0], [2]]) * np.ones(12)
    outcome = [0, 1.5, 3, np.nan, -9, *[0] * 7]
    ax = qt.Box(np.full(12, -np.inf), upper, level=[0.5, 0.9]).plot([outcome])
    assert drawn(ax, "beyond the limits").get_offsets().tolist() == [[2, 3]]
    heights = drawn(ax, "90%").get_paths()[0].vertices[:, 1]
    assert set(heights) == {2, ax.get_ylim()[0]} and ax.get_ylim()[0] < -9


def test_each_series_and_each_of_the_last_rows_has_a_panel():
    table = pd.DataFrame(np.ones((30, 2)), pd.date_range("2024-01-01", periods=30), ["a", "$b$"])
    Y = qt.windows(table, horizon=3, lags=1)[1]
    # The outcome is within the ball's bounds, but not in the ball.
    balls = qt.Ellipsoid(np.zeros(Y.shape), np.eye(6), 2, names=tuple(Y), row_labels=Y.index)
    axes = qt.plots.plot_fan(balls, Y)
    assert axes.shape == (8, 2) and axes[0, 1].get_ylabel() == r"\$b\$"
    assert axes[-1, 0].get_title("left") == "2024-01-28: outside the region"


def test_rolling_coverage():
    Y = pd.Series([0, 5, 0, np.nan, 0, 0, 5], pd.date_range("2024-01-01", periods=7))
    ax = qt.plots.plot_rolling_coverage(qt.Box([-1], [1], level=0.9), Y, window=2)
    line = drawn(ax, "level 90%: 66.7% in all")
    np.testing.assert_array_equal(line.get_ydata(), [np.nan, 0.5, 0.5, 1, 1, 0.5])
    assert line.get_xdata()[-1] == Y.index[-1]
    with pytest.raises(ValueError, match="time order"):
        qt.plots.plot_rolling_coverage(qt.Box([-1], [1]), Y[::-1], window=2)
