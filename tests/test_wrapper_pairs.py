"""Each wrapper around each other one works, or says why not."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(20, 30, (440, 2)), columns=["f", "g"])
Y = pd.DataFrame(X.to_numpy() * RNG.lognormal(0, 0.1, X.shape), columns=["u", "v"])
OLD, NEW = slice(400), slice(400, None)
DENSITY = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), level=0.7)
WRAPPERS = {
    "conformal": qt.Conformal,
    "transformed": lambda inner: qt.Transformed(inner, transform="asinh"),
    "local": lambda inner: qt.LocalQuantile(estimator=inner, weighting=qt.KNearest(150)),
    "around": lambda inner: qt.Around(estimator=inner),
    "band": qt.Band,
    "online": qt.Online,
}
REFUSALS = {(outer, "online"): "outermost" for outer in WRAPPERS} | {
    ("local", "online"): r"Online\(estimator=LocalQuantile",
    ("local", "around"): r"Around\(estimator=LocalQuantile",
    ("around", "around"): "no predictor of its own",
    ("transformed", "around"): "'u' are in its own units",
    ("band", "conformal"): r"Conformal\(Band",
}


@pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(WRAPPERS, repeat=2)))
def test_a_pair_covers_and_survives_a_file_or_is_refused(outer, inner, tmp_path):
    model = WRAPPERS[outer](WRAPPERS[inner](DENSITY))
    if (outer, inner) in REFUSALS:
        with pytest.raises(ValueError, match=REFUSALS[outer, inner]):
            model.fit(X[OLD], Y[OLD])
        return
    margins = model.fit(X[OLD], Y[OLD]).predict_region(X[NEW]).margin(Y[NEW])
    assert 0.5 <= np.mean(margins <= 0) <= 0.9
    qt.save(model, tmp_path / "model.qtr", keep_rows=True)
    region = qt.load(tmp_path / "model.qtr").predict_region(X[-3:])
    np.testing.assert_allclose(region.margin(Y[-3:]), margins[-3:], atol=1e-6)
    np.testing.assert_array_equal(model.centile(X[-9:], Y[-9:]) <= 0.7, margins[-9:] <= 0)


def test_transformed_takes_predictions_on_its_own_scale():
    model = qt.Transformed(qt.Around(np.log, estimator="elliptical")).fit(X[OLD], Y[OLD])
    lower, upper = model.predict_region(X[:1]).bounds()
    np.testing.assert_allclose([X[:1] / lower, upper / X[:1]], np.exp(0.215), rtol=0.04)


@pytest.mark.parametrize(
    "inner",
    [
        qt.Around(estimator=DENSITY),
        qt.Around(["f", "g"], estimator="elliptical"),
        qt.Band(qt.Around(estimator=DENSITY)),
        make_pipeline(StandardScaler(), qt.EllipticalQuantile()),
    ],
)
def test_calibration_rows_are_no_extrapolation(inner):
    model = qt.Conformal(inner, calibration_size=0.8).fit(X, Y)
    with warnings.catch_warnings(action="error"):
        assert not model.predict_region(X).extrapolated.any()
    with pytest.warns(qt.ExtrapolationWarning):
        assert model.predict_region(X[:1] + 20).extrapolated.all()
