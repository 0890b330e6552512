import numpy as np
import pytest
import sklearn
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

import quantour as qt
from benchmarks.rivals import tukey_depths

RNG = np.random.default_rng(0)
X = RNG.random((301, 2))
Y = X @ [[1, 2], [0, -1]] + (1 + X[:, :1]) * RNG.normal(size=(301, 2)) @ [[1, 0.6], [0, 0.8]]
WEIGHTS = RNG.uniform(0.5, 2, 301)


def peer(features, y, level):
    model = QuantileRegressor(quantile=level, alpha=0)
    return model.fit(features, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_box_sides_are_linear_quantile_regressions(solver):
    box = qt.BoxQuantile(level=0.8, solver=solver).fit(X, Y, WEIGHTS).predict_region(X)
    for side, level in ((box.lower, 0.05), (box.upper, 0.95)):
        np.testing.assert_allclose(side.T, [peer(X, y, level).predict(X) for y in Y.T], atol=1e-4)


def test_conditional_faces_regress_on_the_other_response():
    points = np.random.default_rng(1).normal(size=Y.shape) * 2
    expected = np.ones(len(Y), dtype=bool)
    for j in range(2):
        fits = [peer(np.c_[X, Y[:, 1 - j]], Y[:, j], level) for level in (0.05, 0.95)]
        lower, upper = (fit.predict(np.c_[X, points[:, 1 - j]]) for fit in fits)
        expected &= (lower <= points[:, j]) & (points[:, j] <= upper)
    region = qt.ConditionalQuantile(level=0.8).fit(X, Y, WEIGHTS).predict_region(X)
    assert (region.contains(points) == expected).all()


@pytest.mark.parametrize("cls", [qt.BoxQuantile, qt.ConditionalQuantile])
def test_training_coverage_is_at_least_the_level(cls):
    levels = np.array([0.99, 0.2, 0.8])
    region = cls(level=levels).fit(X, Y + 1e9).predict_region(X)
    assert (region.contains(Y + 1e9).mean(axis=1) >= levels).all()


@pytest.mark.parametrize("m", [1, 2, 3, 5])
def test_each_directional_half_space_holds_the_level(m):
    points = np.random.default_rng(m).exponential(size=(400, m))
    region = qt.DirectionalQuantile(level=0.9).fit(points).predict_region()
    shares = (points @ region.normals.T <= region.offsets).mean(axis=0)
    assert (shares >= 0.9).all()
    assert (shares <= 0.9 + (m + 1) / 400).all()
    assert 0 < region.volume() < np.inf


def test_directional_regions_are_tukey_depth_regions():
    data, points = Y[:83], np.random.default_rng(2).normal(size=(1500, 2)) + 0.5
    levels = np.array([0.975, 0.875, 0.675])
    region = qt.DirectionalQuantile(level=levels, n_directions=720).fit(data).predict_region()
    assert (region.contains(points) == (tukey_depths(data, points) >= 1 - levels[:, None])).all()


def test_a_directional_region_below_one_half_is_empty_until_calibrated():
    model = qt.DirectionalQuantile(level=0.4)
    assert model.fit(Y).predict_region().volume() == 0
    region = qt.Conformal(estimator=model, random_state=0).fit(Y).predict_region()
    assert region.contains(Y).mean() == pytest.approx(0.4, abs=0.12)


def test_crossing_quantiles_leave_no_box_empty():
    rng = np.random.default_rng(3)
    x = rng.exponential(size=300)
    y = rng.normal(size=300) * np.exp(-2 * x)
    upper, lower = (QuantileRegressor(quantile=t, alpha=0).fit(x[:, None], y) for t in (0.6, 0.4))
    assert (upper.predict(x[:, None]) < lower.predict(x[:, None]) + 1e-9).any()
    assert (qt.BoxQuantile(level=0.2).fit(x, y).predict_region(x).volume() > 0).all()


@pytest.mark.parametrize(
    "regressor",
    [
        HistGradientBoostingRegressor(max_iter=40, min_samples_leaf=50),
        GradientBoostingRegressor(n_estimators=40, min_samples_leaf=50),
        make_pipeline(SplineTransformer(), QuantileRegressor(alpha=0)),
    ],
)
def test_a_regressor_bends_the_box(regressor):
    rng = np.random.default_rng(4)
    x = rng.uniform(-1, 1, 800)
    y = 100 + 4 * x**2 + rng.normal(size=800) / 2
    model = qt.BoxQuantile(level=[0.5, 0.8], regressor=regressor)
    box = model.fit(x, y, sample_weight=rng.uniform(1, 2, 800)).predict_region(x)
    assert box.contains(y).mean(axis=1) == pytest.approx([0.5, 0.8], abs=0.06)
    assert box.volume().mean(axis=1) == pytest.approx([0.67, 1.28], rel=0.3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (qt.BoxQuantile(regressor=Ridge()), "must predict quantiles"),
        (qt.DirectionalQuantile(n_directions=3), "n_directions .* from 4"),
        (qt.LocalQuantile(estimator=qt.BoxQuantile(regressor=Ridge())), "no use for a regressor"),
    ],
)
def test_wrong_settings(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize("local", [False, True])
def test_faces_that_open_into_a_cone_are_fenced_in(local):
    rng = np.random.default_rng(5)
    x, skewed = rng.random(600), np.exp(rng.normal(size=(600, 1)) + rng.normal(size=(600, 2)) / 3)
    model = qt.ConditionalQuantile(level=0.9)
    model = qt.LocalQuantile(estimator=model, weighting=qt.KNearest(500)) if local else model
    region = model.fit(x, skewed).predict_region(x)
    faces = qt.Polytope(region.normals[0, :4], region.offsets[0, :4])
    assert faces.volume() == np.inf > region.volume().max()
    assert region.contains(skewed).mean() >= 0.89


@pytest.mark.parametrize("model", [qt.DirectionalQuantile(), qt.ConditionalQuantile(level=0.5)])
def test_crossing_faces_leave_no_polytope_empty(model):
    rng = np.random.default_rng(3)
    x = rng.exponential(size=500)
    points = rng.normal(size=(500, 2)) * np.exp(-2 * x[:, None])
    region = model.fit(x, points).predict_region(x)
    assert (region.volume() > 0).all()
    # Linear faces would have offsets that are linear in x.
    line = np.polyfit(x[x < 1], region.offsets[x < 1], 1)
    assert not np.allclose(region.offsets, np.polyval(line, x[:, None]), atol=1e-3)
    np.testing.assert_allclose(region.offsets[x < 1], np.polyval(line, x[x < 1, None]), atol=1e-9)


def test_local_directions_follow_the_noise_and_not_the_trend():
    rng = np.random.default_rng(6)
    x, noise = rng.random(3000), rng.normal(size=(3000, 2))
    model = qt.LocalQuantile(estimator="directional", weighting=qt.Epanechnikov(0.5), degree=1)
    flat, steep = (
        model.fit(x, noise + slope * x[:, None]).predict_region([0.5]).volume()
        for slope in (0, 500)
    )
    assert steep == pytest.approx(flat, rel=1e-4)
    assert flat == pytest.approx(np.pi * 1.2816**2, rel=0.08)


@pytest.mark.parametrize("request_", [None, False, True])
def test_weights_reach_a_pipeline_when_they_are_routed(request_):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=request_)
        regressor = make_pipeline(scaler, QuantileRegressor(alpha=0))
        model = qt.BoxQuantile(level=0.8, regressor=regressor).fit(X, Y, WEIGHTS)
        lower = model.predict_region(X).lower
    np.testing.assert_allclose(lower.T, [peer(X, y, 0.05).predict(X) for y in Y.T], atol=1e-4)
    mean = np.average(X, axis=0, weights=WEIGHTS if request_ else None)
    np.testing.assert_allclose(model.regressors_[0][0].mean_, mean)
