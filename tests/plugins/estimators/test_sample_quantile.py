"""A level beyond the rows is never passed over in silence."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone

import quantour as qt

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(200, 1))
Y = RNG.normal(size=(200, 2)) + X
GLOBAL = [
    qt.EllipticalQuantile(),
    qt.EllipticalQuantile(robust=True),
    qt.BoxQuantile(),
    qt.ConditionalQuantile(),
    qt.DirectionalQuantile(n_directions=8),
    qt.TransportQuantile(),
    qt.Transformed(qt.EllipticalQuantile(), transform="asinh"),
]
LOCAL = [
    qt.LocalQuantile(),
    qt.LocalQuantile(weighting=qt.KNearest(80), degree=1),
    qt.LocalQuantile(estimator="box", weighting=qt.Epanechnikov(0.3)),
]


def fit(model, level, x, y=Y, **options):
    """Return the fit, and what it warned of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = clone(model).set_params(level=level).fit(x, y, **options)
    return model, [str(each.message) for each in caught]


@pytest.mark.parametrize("x", [None, X], ids=["alone", "covariate"])
@pytest.mark.parametrize("model", GLOBAL + LOCAL, ids=repr)
def test_a_far_level_names_the_furthest_and_that_has_rows_outside(model, x, tmp_path):
    fitted, (message,) = fit(model, [0.5, 0.9999], x)
    furthest = fitted.furthest_level()
    assert "level 0.9999" in message and f"up to {furthest}." in message
    qt.save(fitted, tmp_path / "model.qtr")
    assert f"support levels up to {furthest}" in qt.load(tmp_path / "model.qtr").summary()
    fitted, messages = fit(model, furthest, x)
    assert not messages and furthest > 0.8 and "support" not in fitted.summary()
    # An adaptive local fit is sized on rows that are left out of their windows.
    assert not fitted.predict_region(x).contains(Y).all() or fitted.expansions_.any()


@pytest.mark.parametrize("model", GLOBAL, ids=repr)
def test_no_level_holds_every_row_in_silence(model):
    for level in 0.97, 0.98, 0.99, 0.995:
        fitted, messages = fit(model, level, X)
        assert messages or not fitted.predict_region(X).contains(Y).all()


def test_uneven_weights_count_as_fewer_rows():
    assert not fit(qt.TransportQuantile(), 0.99, None)[1]
    assert fit(qt.TransportQuantile(), 0.99, None, sample_weight=np.exp(6 * X[:, 0]))[1]


def test_calibration_has_its_own_limit():
    wide = RNG.normal(size=(200, 20))
    assert fit(qt.BoxQuantile(), 0.9, None, wide)[1]
    assert not fit(qt.Conformal(qt.BoxQuantile()), 0.9, None, wide)[1]
