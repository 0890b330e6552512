import numpy as np
from numpy.testing import assert_allclose

import quantour as qt


def test_moments_are_exact_at_a_large_offset():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 9, (70_000, 3)).astype(float), rng.random(70_000)
    mean, covariance = qt.weighted_moments(values + 1e12, weights)
    assert_allclose(mean - 1e12, np.average(values, axis=0, weights=weights), atol=1e-3)
    assert_allclose(covariance, np.cov(values.T, aweights=weights, ddof=0), atol=1e-10)


def test_the_whitener_passes_over_dependent_columns():
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    covariance = np.cov([1e8 * a, 0 * a, b / 1e8, a + b])
    transform = qt.whitener(covariance)
    assert_allclose(transform @ covariance @ transform.T, np.eye(2), atol=1e-12)


def test_columns_of_very_different_sizes_are_independent():
    covariance = np.cov(np.random.default_rng(0).normal(size=(2, 50)) * [[1e-100], [1e100]])
    assert not qt.dependent_columns(covariance).any()


def test_a_quantile_of_equal_weights_is_not_pushed_up_by_rounding():
    values = np.random.default_rng(0).permutation(100) + 1.0
    assert_allclose(qt.weighted_quantile(values, np.ones(100), values / 100), values)
