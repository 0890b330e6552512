import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1500, 1))
Y = pd.DataFrame(
    np.exp(X + RNG.normal(size=(1500, 2)) @ [[0.8, 0.3], [0, 0.5]]), columns=["a", "b"]
)


@pytest.mark.parametrize("m", [1, 2, 4, 9])
def test_the_volume_of_an_ellipsoid_of_logarithms_has_a_closed_form(m):
    Z = np.random.default_rng(m).normal(3, 0.7, (2000, m))
    region = qt.Transformed(qt.EllipticalQuantile()).fit(np.exp(Z)).predict_region()
    inner = region.region
    size = np.sqrt(inner.kappa * np.linalg.inv(inner.matrix).sum())
    mean = special.hyp0f1(m / 2 + 1, size**2 / 4) * np.exp(inner.center.sum())
    assert region.volume() == pytest.approx(inner.volume() * mean, rel=0.04)


@pytest.mark.parametrize("inner", [qt.EllipticalQuantile(), qt.BoxQuantile(), qt.LocalQuantile()])
def test_regions_are_those_of_the_logarithms(inner):
    region = qt.Transformed(inner).fit(X, Y).predict_region(X[:40])
    logs = inner.fit(X, np.log(Y)).predict_region(X[:40])
    np.testing.assert_allclose(region.margin(Y[:40]), logs.margin(np.log(Y[:40])), atol=1e-6)
    np.testing.assert_allclose(region.bounds(), np.exp(logs.bounds()), rtol=1e-6)
    assert not region[0].expand(1e6).contains([[0, 1], [-1, 1]]).any()
    assert np.abs(region[0].margin(region[0].boundary()[0])).max() < 0.01


def test_a_densitys_answers_come_in_the_users_units():
    model = qt.Transformed(qt.SuperlevelQuantile(density="em"), transform={"a": "log"}).fit(X, Y)
    model.set_params(transform="log").fit(X, Y)
    truth = stats.multivariate_normal(cov=[[0.64, 0.24], [0.24, 0.34]])
    expected = truth.logpdf(np.log(Y) - X) - np.log(Y).sum(axis=1)
    assert np.abs(model.log_density(X, Y) - expected).mean() < 0.12
    assert model.predict_quantile([0.0], "a", level=0.8413) == pytest.approx(np.exp(0.8), rel=0.07)
    given = model.predict_quantile([0.0], "b", level=0.5, given={"a": np.e})
    assert given == pytest.approx(np.exp(0.375), rel=0.1)
    assert np.median(model.sample([0.5], 4000, outputs="b")) == pytest.approx(np.exp(0.5), rel=0.07)
    assert model.predict_region([0.0], outputs=["b"]).bounds()[0] > 0
    assert model.centile([0.0], [[-1.0, 1.0]]) == 1
    assert not hasattr(qt.Transformed(qt.BoxQuantile()), "centile")


def test_calibration_may_come_first_or_last_and_be_saved(tmp_path):
    pipeline = make_pipeline(StandardScaler(), qt.EllipticalQuantile())
    models = [qt.Conformal(qt.Transformed()), qt.Transformed(qt.Conformal("elliptical"))]
    for model in [*models, qt.Conformal(qt.Transformed(pipeline))]:
        inside = model.fit(X[:900], Y[:900]).predict_region(X[900:]).contains(Y[900:])
        assert inside.mean() == pytest.approx(0.9, abs=0.05)
    for model in models:
        qt.save(model, tmp_path / "m.qtr")
        found, expected = (m.predict_region(X[:3]) for m in (qt.load(tmp_path / "m.qtr"), model))
        np.testing.assert_array_equal(found.volume(), expected.volume())


def test_a_value_that_the_transform_cannot_take_is_refused():
    with pytest.raises(ValueError, match=r"'b' has 0 at row 0.*asinh"):
        qt.Transformed().fit(Y.assign(b=Y.b - Y.b[0]).abs())
