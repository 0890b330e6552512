import numpy as np
import pytest

import quantour as qt

RNG = np.random.default_rng(0)
X = RNG.integers(2, size=(8000, 1))
Y = RNG.normal(size=(8000, 2)) * (1 + 2 * X)


class Scaled(qt.mixtures.MixtureDensity):
    """The true density, on the standardised columns."""

    def fit(self, X, Y, sample_weight):
        return self

    def components(self, X):
        variances = np.where(X > 0, 9 / 5, 1 / 5)[..., None, None] * np.eye(2)
        return qt.mixtures.RowMixtures(np.ones((len(X), 1)), np.zeros((len(X), 1, 2)), variances)


def model(**settings):
    return qt.SuperlevelQuantile(density=Scaled(), transform=None, level_set="global", **settings)


def test_one_threshold_gives_the_closed_form():
    # A disc of variance v misses 2π v t, so t = 0.1 / (2π · 5), and the misses are 0.02 and 0.18.
    fitted = model().fit(X, Y)
    region, areas = (
        fitted.predict_region([0, 1]),
        -2 * np.pi * np.array([1, 9]) * np.log([0.02, 0.18]),
    )
    np.testing.assert_allclose(region.volume(), areas, rtol=0.05)
    np.testing.assert_allclose(region.bounds()[1][:, 0], np.sqrt(areas / np.pi), rtol=0.04)
    inside = fitted.predict_region(X).contains(Y)
    np.testing.assert_allclose(
        [inside[X[:, 0] == x].mean() for x in (0, 1)], [0.98, 0.82], atol=0.015
    )
    np.testing.assert_array_equal(fitted.centile(X, Y) <= 0.9, inside)
    assert qt.metrics.conditional_error(inside, X, 0.9) == pytest.approx(0.08, abs=0.015)


def test_even_coverage_has_no_conditional_error():
    inside, rows = RNG.random((2, 4000)) < [[0.5], [0.9]], RNG.normal(size=(4000, 3))
    np.testing.assert_allclose(
        qt.metrics.conditional_error(inside, rows, [0.5, 0.9]), 0, atol=0.025
    )


def test_a_row_whose_density_is_low_everywhere_gets_an_empty_region():
    region = qt.Conformal(model(level=0.3)).fit(X, Y).predict_region([0, 1])
    assert region.volume()[0] > 0 == region.volume()[1]
    assert region.bounds()[0][1].tolist() == [np.inf] * 2


def test_it_keeps_the_promises_of_an_estimator():
    qt.testing.check_estimator(qt.SuperlevelQuantile(density="em", level_set="global"))
    with pytest.raises(ValueError, match="joint region alone"):
        model().fit(X, Y).predict_region([0], outputs=[1])
