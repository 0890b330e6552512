import numpy as np
import pandas as pd
import pytest
from quantour_shift import CovariateShift

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def draw(n, rng, shift=0.0):
    """Moving a standard normal by `shift` multiplies its density by exp(shift × age)."""
    X = pd.DataFrame({"noise": rng.normal(size=n), "age": rng.normal(shift, size=n)})
    return X, rng.normal(size=(n, 2)) * np.exp(X[["age"]].to_numpy() / 2)


def test_it_keeps_the_promises_of_a_calibrator():
    qt.testing.check_calibrator(CovariateShift(tilt=0.5))


def test_it_covers_shifted_rows_and_the_plain_rule_does_not():
    rng = np.random.default_rng(0)
    X, Y = draw(500, rng)
    blind = qt.EllipticalQuantile().fit(X, rng.normal(size=Y.shape))

    def coverage(calibrator):
        model = qt.Conformal(blind, prefit=True, calibrator=calibrator).fit(*draw(300, rng))
        X, Y = draw(300, rng, shift=1)
        return model.predict_region(X[["age", "noise"]]).contains(Y).mean()

    assert np.mean([coverage(None) for _ in range(20)]) < 0.75
    assert 0.885 < np.mean([coverage(CovariateShift("age", 1)) for _ in range(100)]) < 0.93


def test_without_a_shift_it_is_split_conformal_prediction():
    X, Y = draw(402, np.random.default_rng(0))
    plain, shifted = (
        qt.Conformal(qt.EllipticalQuantile(), calibrator=rule).fit(X, Y).predict_region(X).volume()
        for rule in (None, CovariateShift("age", 0))
    )
    np.testing.assert_allclose(shifted, plain)
