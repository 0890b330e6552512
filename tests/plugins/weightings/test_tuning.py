import attrs
import numpy as np
import pytest

import quantour as qt
from quantour_plugins.weightings.held_out import HeldOutScore


def wave(n=1500, p=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, p))
    return X, np.column_stack([3 * np.sin(6 * X[:, 0]), X[:, 0]]) + rng.normal(size=(n, 2)) / 2


def test_idle_columns_are_ignored_dummies_included():
    X, Y = wave()
    X[:, 2] = X[:, 2] > 0.5
    bandwidth = qt.Epanechnikov().fit(X, Y).bandwidth_
    assert 0.02 < bandwidth[0] < 0.15
    assert (bandwidth[1:] > 2).all()


def test_a_linear_effect_keeps_its_slope_and_an_idle_column_loses_it():
    X, Y = wave()
    Y[:, 1] += 5 * X[:, 2]
    fitted = qt.LocalQuantile(degree=1).fit(X, Y).weighting_
    assert fitted.columns_.tolist() == [0, 2]
    assert fitted.bandwidth_[2] > 3 * fitted.bandwidth_[0]


def test_bandwidths_follow_the_units_and_the_order_of_the_data():
    X, Y = wave(7000, 2)
    Y[:, 1] += 4 * X[:, 1]
    expected = qt.Epanechnikov().fit(X, Y).bandwidth_ * [1e-6, 1e6]
    moved = qt.Epanechnikov().fit((X * [1e-6, 1e6])[::-1, ::-1], Y[::-1] * [1e6, 1] + 1e9)
    assert moved.bandwidth_[::-1] == pytest.approx(expected, rel=1e-4)


def test_local_linear_fits_and_unequal_weights_get_wider_windows():
    X, Y = wave(p=1)

    def k(degree, weights=None):
        model = qt.LocalQuantile(weighting="knn", degree=degree)
        return model.fit(X, Y, sample_weight=weights).weighting_.k_

    assert k(1) > 1.3 * k(0)
    assert k(0, np.random.default_rng(0).lognormal(size=len(X))) > 1.3 * k(0)


def test_a_column_that_is_mostly_zero_gets_a_positive_bandwidth():
    X, Y = wave(p=1)
    assert 0 < qt.Epanechnikov().fit(X * (X > 0.95), Y).bandwidth_[0] < np.inf


def test_the_gradient_of_the_score_matches_finite_differences():
    X, Y = wave(200, 2)
    score = HeldOutScore.of(qt.LocalTask(qt.Sample(X, Y, 1 + X[:, 1], ()), degree=1))
    windows, change = np.random.default_rng(0).random((2, 5, 200))
    rows = np.arange(5)
    slopes = score.evaluate(windows, rows)[1] @ score.products.T
    above, below = (score.evaluate(windows + h * change, rows)[0] for h in (1e-5, -1e-5))
    assert (slopes * change).sum(axis=1) == pytest.approx((above - below) / 2e-5, rel=1e-3)


@pytest.mark.parametrize("weighting", [qt.Epanechnikov(), qt.GaussianKernel(), qt.KNearest()])
def test_windows_widen_in_gaps_and_far_away(weighting):
    X, Y = wave(p=1)
    X[X > 0.5] += 10
    fitted = weighting.fit(X, Y)
    assert np.diff(fitted.weights(X, [[5.0], [1e3]]).indptr).min() >= fitted.min_rows_ > 30
    assert attrs.evolve(fitted, min_rows_=len(X)).widened() is None


def test_a_forest_chooses_the_same_for_every_seed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    Y = np.sin(X[:, :2]) + rng.normal(size=(600, 2))
    fits = [qt.ForestWeights(n_trees=5, random_state=seed).fit(X, Y) for seed in range(6)]
    assert len({(fit.leaf_size_, *fit.columns_) for fit in fits}) == 1
    assert len({fit.rows_.tobytes() for fit in fits}) == 6
