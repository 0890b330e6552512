import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import quantour as qt
from tests.core.balls import BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

RNG = np.random.default_rng(0)
COVARIANCE = 0.2 * np.eye(4) + 0.8
X = RNG.uniform(-1, 1, (6000, 1))
Y = pd.DataFrame(RNG.multivariate_normal(np.zeros(4), COVARIANCE, 6000), columns=list("abcd"))
EM = qt.SuperlevelQuantile(density="em")


class Drawing(BallQuantile):
    """Has draws, and no quantiles."""

    def sample(self, X=None, size=1):
        return np.random.default_rng(0).multivariate_normal(np.zeros(4), COVARIANCE, size)


@pytest.mark.parametrize("estimator", [EM, Drawing()])
def test_limits_are_those_of_the_multivariate_normal(estimator):
    def excess(c):
        return (
            stats.multivariate_normal(cov=COVARIANCE, seed=0).cdf([c] * 4, lower_limit=[-c] * 4)
            - 0.9
        )

    region, limit = (
        qt.Band(estimator).fit(Y).predict_region(),
        optimize.brentq(excess, 1, 3, xtol=1e-3),
    )
    assert isinstance(region, qt.Box)
    np.testing.assert_allclose([-region.lower, region.upper], limit, atol=0.07)


def test_calibrated_bands_cover_are_nested_and_agree_with_their_limits(tmp_path):
    skewed = np.exp(Y + X)
    model = qt.Conformal(qt.Band(EM, sides={"a": "upper", "b": "lower"})).fit(
        X[:3000], skewed[:3000]
    )
    qt.save(model, tmp_path / "m.qtr")
    region = qt.load(tmp_path / "m.qtr").predict_region(X[3000:], level=[0.5, 0.9, 0.99])
    (lower, upper), values = region.bounds(), skewed[3000:].to_numpy()
    inside = region.contains(values)
    np.testing.assert_array_equal(inside, ((lower <= values) & (values <= upper)).all(axis=2))
    np.testing.assert_allclose(inside.mean(axis=1), [0.5, 0.9, 0.99], atol=0.06)
    assert np.isneginf(lower[..., 0]).all()
    assert np.isposinf(upper[..., 1]).all()
    assert lower[..., 1:].min() >= 0
    assert (np.diff(upper[..., 0], axis=0) > 0).all()
    alone = ((lower[1] <= values) & (values <= upper[1])).mean(axis=0)
    assert np.ptp(alone) < 0.03


def test_a_band_judges_the_responses_that_a_row_has():
    model = qt.Band(EM).fit(Y)
    assert model.centile(Y).mean() == pytest.approx(0.5, abs=0.02)
    low, high, blank = model.centile([[0.1, np.nan, 0, 0], [np.nan, 4, 0, 0], [np.nan] * 4])
    assert low < 0.05 < 0.99 < high
    assert np.isnan(blank)


def test_a_band_passes_the_checks_of_any_estimator():
    qt.testing.check_estimator(qt.Band(EM))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (qt.Band("elliptical"), "needs quantiles or draws, which EllipticalQuantile"),
        (qt.Band(EM, sides="above"), "sides must be"),
        (qt.Band(EM, sides={"z": "upper"}), "'z'"),
    ],
)
def test_what_makes_no_band_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(Y)
