import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import quantour as qt
from quantour.plots.coverage import plot_coverage, plot_rolling_coverage
from tests.core.balls import BallQuantile


def test_the_points_are_the_coverage_in_each_bin_or_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": np.arange(400), "kind": np.tile(["$a$", "b"], 200)})
    Y = rng.normal(size=(400, 2)) * np.tile([1, 3], 200)[:, None]
    model = BallQuantile(level=[0.5, 0.9]).fit(X, Y)
    inside = model.predict_region(X).contains(Y)

    ax = plot_coverage(model, X, Y, "age", n_bins=4, ax=Figure().add_subplot())
    assert ax.get_xlabel() == "age"
    assert ax.containers[1][0].get_xdata().tolist() == [49, 149, 249, 349]
    assert list(ax.containers[1][0].get_ydata()) == pytest.approx(inside[1].reshape(4, -1).mean(1))

    ax = plot_coverage(model, X, Y, "kind", ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$a\$", "b"]
    assert list(ax.containers[0][0].get_ydata()) == pytest.approx(inside[0].reshape(-1, 2).mean(0))


def test_rolling_coverage_is_dated_by_the_outcomes_if_the_regions_are_only_numbered():
    days, ones = pd.date_range("2024-01-01", periods=9), np.ones((9, 1))
    region = qt.Box(-ones, ones, level=0.9, n_rows=9, row_labels=pd.RangeIndex(2, 11))
    ax = plot_rolling_coverage(region, pd.DataFrame(ones, days), 3, Figure().add_subplot())
    assert (ax.lines[-1].get_xdata() == days).all()
