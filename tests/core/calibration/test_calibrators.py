import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from tests.core.balls import BallQuantile

RNG = np.random.default_rng(0)
FITTED = BallQuantile().fit(np.array([-1.0, 0, 1]))


@pytest.mark.parametrize(("n", "level"), [(29, 0.9), (59, 0.95), (120, 0.9), (400, 0.5)])
def test_the_tolerance_rank_is_the_least_that_gives_the_confidence(n, level):
    Y = RNG.normal(size=n)
    model = qt.Conformal(FITTED, prefit=True, level=level, confidence=0.95).fit(Y)
    k = model.predict_region().contains(Y).sum()
    assert stats.beta.sf(level, k, n + 1 - k) >= 0.95 > stats.beta.sf(level, k - 1, n + 2 - k)


def test_tolerance_regions_have_their_confidence():
    model = qt.Conformal(FITTED, prefit=True, confidence=0.8)
    ends = [model.fit(RNG.normal(size=150)).predict_region().bounds()[1] for _ in range(500)]
    assert 0.77 < np.mean(2 * stats.norm.cdf(ends) - 1 >= 0.9) < 0.9


def test_a_tolerance_centile_is_the_least_level_that_holds_the_row():
    Y = RNG.normal(size=(400, 2))
    model = qt.Conformal(qt.SuperlevelQuantile(density="em"), confidence=0.9).fit(Y)
    for level in 0.3, 0.9:
        inside = model.predict_region(level=level).contains(Y)
        np.testing.assert_array_equal(model.centile(Y) <= level, inside)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"sample_weight": np.arange(1, 201)}, "no guarantee with sample_weight"),
        ({}, {"groups": np.arange(200) // 2}, "no guarantee with groups"),
        ({"n_folds": 5}, {}, "no guarantee with n_folds"),
        ({"level": 0.95}, {}, "at least 59 calibration rows, but there are 50"),
        ({"confidence": 95}, {}, "confidence must be"),
    ],
)
def test_what_has_no_confidence_is_refused(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        qt.Conformal(BallQuantile(), **{"confidence": 0.95} | settings).fit(
            RNG.normal(size=200), **arguments
        )


def test_a_strangers_calibrator_needs_only_a_rank():
    @attrs.frozen
    class Half(qt.Calibrator):
        def rank(self, size, levels):
            return size * levels / 2

    Y = RNG.normal(size=100)
    model = qt.Conformal(FITTED, prefit=True, level=0.5, calibrator=Half()).fit(Y)
    assert model.predict_region().contains(Y).sum() == 25


def test_calibration_passes_on_a_strangers_methods():
    class Talkative(BallQuantile):
        def radii(self, X=None):
            return self.radius_

    model = qt.Conformal(qt.Conformal(Talkative())).fit(RNG.normal(size=200))
    assert model.radii() is model.estimator_.estimator_.radius_
    assert not hasattr(model, "centile")
