"""Reading a fit: its summary, the paper's b, c and duals, and the plot along τ."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import quantour as qt

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (2500, 1))
Y = RNG.normal(size=(2500, 2)) @ [[1, 5], [0, 10]] + X * [2, 0] + [3, 40]
WEIGHTS = RNG.integers(0, 4, 2500).astype(float)


def residuals(region, Y):
    return ((Y[:, None] @ region.matrix)[:, 0] * Y).sum(axis=1) + (Y * region.b).sum(1) - region.c


def assert_stationary(v, weights, level, region, Y):
    """Check the paper's conditions (9) to (15), and return the multiplier L."""
    r, w = residuals(region, Y), weights / weights[weights > 0].mean()
    off = np.abs(r) > 1e-4
    assert v[off] == pytest.approx((w * (level - (r < 0)))[off], abs=1e-4)
    assert np.r_[v.sum(), v @ Y] == pytest.approx(0, abs=1e-5)
    assert (v * Y.T) @ Y @ region.matrix / (v @ r) == pytest.approx(np.eye(2) / 2, abs=1e-4)
    return v @ r / w.sum()


def test_duals_meet_the_papers_conditions():
    model = qt.EllipticalQuantile(level=[0.3, 0.9]).fit(Y, sample_weight=WEIGHTS)
    duals = model.row_duals(Y, sample_weight=WEIGHTS)
    for i, region in enumerate(model.predict_region()):
        multiplier = assert_stationary(duals[i], WEIGHTS, model.level[i], region, Y)
        assert multiplier == pytest.approx(model.solution_.multipliers["c2"][i])


def test_local_duals_meet_them_in_each_window():
    model = qt.LocalQuantile(weighting=qt.Epanechnikov(0.4)).fit(X, Y)
    at = np.array([[-0.5], [0.2]])
    windows = model.weighting_.weights(X, at).toarray()
    for v, w, region in zip(model.row_duals(at), windows, model.predict_region(at), strict=True):
        assert_stationary(v, w, 0.9, region, Y)


def test_regression_duals_are_orthogonal_to_the_covariates_too():
    model, local = qt.EllipticalQuantile().fit(X, Y), qt.LocalQuantile(degree=1).fit(X, Y)
    v, r = model.row_duals(X, Y), residuals(model.predict_region(X), Y)
    assert v[np.abs(r) > 1e-4] == pytest.approx(0.9 - (r[np.abs(r) > 1e-4] < 0), abs=1e-4)
    for duals in v, local.row_duals([[0.0]])[0]:
        assert duals @ np.c_[X, Y, X * Y, X**2] == pytest.approx(0, abs=1e-5)
    assert np.isnan(model.fit(X[:20], Y[:20]).row_duals(X[:20], Y[:20])).all()


def test_the_summary_names_centre_matrix_and_slopes():
    days = pd.date_range("2020-01-01", periods=2500)
    table = pd.DataFrame({"x": X[:, 0], "sex": ["f", "m"] * 1250, "day": days})
    shifts = np.c_[20 * (table["sex"] == "m"), 300 * (days.day_of_week == 2)]
    model = qt.EllipticalQuantile().fit(table, pd.DataFrame(Y + shifts, columns=["u", "v"]))
    lines = (line.strip().rsplit(maxsplit=2) for line in model.summary().splitlines())
    shown = {line[0]: line[1:] for line in lines}
    expected = {
        "centre at mean x": (Y + shifts).mean(axis=0),
        "slope: x": [2, 0],
        "slope: sex = m": [20, 0],
        "slope: day = Wed": [0, 300],
        "matrix: u": [12.5, -0.5],
    }
    for name, values in expected.items():
        assert np.array(shown[name], dtype=float) == pytest.approx(values, rel=0.01, abs=1.9)


def test_the_plot_follows_the_levels():
    model = qt.EllipticalQuantile(level=[0.9, 0.1, 0.5]).fit(Y)
    region, order = model.predict_region(), [1, 2, 0]
    axes = qt.plots.plot_levels(model)
    for ax, values in zip(axes, [*region.center.T, region.volume(), model.objective_], strict=True):
        assert ax.lines[0].get_xydata() == pytest.approx(np.c_[region.level, values][order])
    plt.close("all")
    with pytest.raises(ValueError, match="several levels"):
        qt.plots.plot_levels(qt.EllipticalQuantile().fit(Y))
