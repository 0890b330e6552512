"""Regions, quantiles and draws keep to the values that are possible."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
each_way = pytest.mark.parametrize("level_set", ["auto", "grid"])


def em(**settings):
    return qt.SuperlevelQuantile(density="em", **settings)


def zero_inflated(n, seed, shares=(0.25, 0.35, 0.7)):
    rng = np.random.default_rng(seed)
    shape = (n, len(shares))
    return rng.normal(size=(n, 1)), rng.uniform(0, 100, shape) * (rng.random(shape) < shares)


def test_limits_are_learnt_from_signs_shares_and_piles():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5, 300))
    Y = {"free": z[0], "loss": -np.exp(z[1]), "cost": 500 * np.exp(z[2])}
    Y |= {"share": stats.norm.cdf(z[3]), "capped": (200 * z[4]).clip(max=150)}
    lower, upper = em().fit(Y).limits_.ends
    assert lower.tolist() == [-np.inf, -np.inf, 0, 0, -np.inf]
    assert upper.tolist() == [np.inf, 0, np.inf, 1, 150]


@each_way
def test_positive_responses_stay_positive(level_set):
    Y = np.random.default_rng(1).gamma(1.2, size=(600, 2))
    model = em(level=0.95, level_set=level_set).fit(Y)
    region = model.predict_region()
    assert region.bounds()[0].tolist() == [0, 0]
    assert min(curve.min() for curve in region.boundary()) == 0
    assert region.contains([[1e-9, 0.3], [-1e-9, 0.3]]).tolist() == [True, False]
    assert model.sample(size=5000).min() >= 0
    assert model.predict_quantile(output=0, level=1e-6) >= 0
    assert model.log_density([[-0.01, 1]]) == -np.inf
    assert em(level=0.95, support=None).fit(Y).predict_region().bounds()[0].min() < 0


@each_way
@pytest.mark.parametrize("piled", [False, True])
def test_volume_bounds_and_probability_agree_with_brute_force(level_set, piled):
    rng = np.random.default_rng(0)
    Y = rng.normal([1, 0.5], 1, (3000, 2))
    Y = Y.clip(0) if piled else np.abs(Y)
    model = em(level=0.8, level_set=level_set).fit(Y)
    region, points = model.predict_region(), stats.qmc.Sobol(2, rng=0).random(2**15) * 7 - 1
    inside = points[region.contains(points)]
    assert region.volume() == pytest.approx(49 * len(inside) / len(points), rel=0.03)
    lower, upper = region.bounds()
    assert (lower <= inside.min(axis=0)).all()
    assert (upper >= inside.max(axis=0)).all()
    assert region.contains(Y).mean() == pytest.approx(0.8, abs=0.035)


@pytest.mark.parametrize("density", ["em", "stacked"])
def test_exact_zeros_grow_no_needles(density):
    (X, Y), (X_new, Y_new) = zero_inflated(400, 0), zero_inflated(1000, 1)
    region = qt.Conformal(qt.SuperlevelQuantile(density=density)).fit(X, Y).predict_region(X_new)
    assert np.median(region[:50].bounds()[1], axis=0).max() < 130
    assert region.contains(Y_new).mean() > 0.83


def test_a_ceiling_is_inside_and_is_the_bound():
    Y = np.minimum(np.random.default_rng(1).normal(95, 10, (400, 2)), 100)
    model = qt.Conformal(em()).fit(Y)
    region = model.predict_region()
    assert region.contains([[100, 100]]).all()
    assert region.bounds()[1].tolist() == [100, 100]
    assert region.bounds()[0].min() > 60
    assert (model.sample(size=4000) == 100).mean() == pytest.approx((Y == 100).mean(), abs=0.04)


@each_way
def test_a_response_that_is_nearly_always_zero_leaves_no_region_empty(level_set):
    Y = zero_inflated(600, 0, shares=[0.04])[1]
    region = qt.Conformal(em(level=[0.1, 0.5, 0.9], level_set=level_set)).fit(Y).predict_region()
    assert region.contains([0]).all()
    assert np.isfinite(region.log_volume()).all()
    assert region.bounds()[1].max() < 20


def test_the_guarantee_holds_with_piles():
    Y_new = zero_inflated(3000, 99, shares=[0.5, 0.3])[1]
    fits = (qt.Conformal(em()).fit(zero_inflated(200, s, [0.5, 0.3])[1]) for s in range(25))
    assert 0.88 < np.mean([fit.predict_region().contains(Y_new).mean() for fit in fits]) < 0.93


def test_calibration_rows_beyond_a_limit_are_misses():
    rng = np.random.default_rng(0)
    fitted, new = em().fit(rng.uniform(0, 5, (200, 1))), np.linspace(-1, 5, 49)
    region = qt.Conformal(fitted, prefit=True, level=0.6).fit(new).predict_region()
    assert region.bounds()[0] >= 0 and region.contains(new).sum() == 30
    assert "without bounds" in qt.Conformal(fitted, prefit=True).fit(new).summary()


def test_a_region_follows_a_trend_beyond_the_data():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1000, 1))
    Y = 4 * x + rng.normal(size=(1000, 2))
    free, limited = (em(support=s).fit(x, Y).predict_region([2.0]).bounds() for s in (None, "auto"))
    assert (limited[1] > Y.max() + 2).all()
    np.testing.assert_allclose(limited, free, atol=0.05)


def test_a_region_is_a_level_set_from_few_rows():
    model = qt.SuperlevelQuantile(level=0.95).fit(np.random.default_rng(3).normal(size=(30, 2)))
    assert np.ptp(model.log_density(np.vstack(model.predict_region().boundary()))) < 0.1


def test_far_quantiles_of_skewed_values_stay_near_the_data():
    y = np.random.default_rng(0).lognormal(0, 1.2, 150)
    for density in "gibbs", "em":
        far = qt.SuperlevelQuantile(density=density).fit(y).predict_quantile(level=1 - 1e-6)
        assert y.max() < far < 10 * y.max()


def test_values_that_merely_lie_under_100_have_no_ceiling():
    pulses = np.random.default_rng(1).normal(70, 8, 150).round()
    assert em().fit(pulses).limits_.ends[:, 0].tolist() == [0, np.inf]


def test_one_of_many_columns_may_end_near_100_by_chance():
    # The tail would put about four rows beyond 100, which is evidence in one column, not in eight.
    near = 100 + 20 * np.log(20 / np.arange(20.5, 400))
    others = np.random.default_rng(0).lognormal(size=(len(near), 7))
    assert em().fit(near).limits_.ends[1, 0] == 100
    model = em().fit(np.column_stack([near, others]))
    assert "0 <= each response\n" in model.summary()


def test_a_guessed_limit_yields_where_a_row_lies_beyond_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(5, 20, 400)
    model = em(transform=None, covariate_transform=None).fit(x, x + rng.normal(size=400))
    lower, upper = model.predict_region([1.0, -6.0]).bounds()
    assert lower[0, 0] == 0
    np.testing.assert_allclose([lower[1, 0], upper[1, 0]], [-7.64, -4.36], atol=0.5)
    np.testing.assert_allclose(model.predict_quantile([-6.0], level=0.5), -6, atol=0.5)


def test_shares_that_sum_to_one_when_rounded_are_refused_as_exact_ones_are():
    shares = np.random.default_rng(0).dirichlet([2, 3, 4], 300).round(3)
    with pytest.raises(ValueError, match="sum"):
        em().fit(shares)


def test_a_point_mass_counts_wholly_in_probabilities_and_centiles():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(2000) < 0.4, 2.0, rng.normal(2, 3, 2000))
    model = qt.SuperlevelQuantile().fit({"y": y})
    assert model.probability(upper={"y": 2}) == pytest.approx(0.7, abs=0.04)
    assert model.probability(lower={"y": 2}, upper={"y": 2}) == pytest.approx(0.4, abs=0.04)
    assert model.explain({"y": [2.0]})["y_centile"][0] == pytest.approx(0.7, abs=0.04)
    assert (model.sample(size=4000) == 2).mean() == pytest.approx(0.4, abs=0.04)


def test_counts_simulated_with_the_models_seed_are_covered():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 1))
    Y = rng.poisson(np.exp(0.5 * X), (500, 2))
    assert em().fit(X, Y).predict_region(X).contains(Y).mean() > 0.85


@pytest.mark.parametrize(
    ("support", "message"),
    [
        ({"a": (0, 1)}, "'a' has 2, outside its support"),
        ({"a": (3, 1)}, "greater upper limit"),
        ({"z": (0, 1)}, "'z'"),
        ("positive", "support must be"),
    ],
)
def test_a_wrong_support_is_refused(support, message):
    with pytest.raises(ValueError, match=message):
        em(support=support).fit(pd.DataFrame({"a": [2, 0.5, 0.1, 0.7]}))


@pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
def test_small_values_are_not_taken_for_percentages():
    x = np.linspace(0, 1, 300)
    y = 10 + 30 * x + np.random.default_rng(0).normal(size=300)
    model = qt.SuperlevelQuantile(density="em", transform=None, covariate_transform=None).fit(x, y)
    assert model.predict_quantile([4], level=0.5) == pytest.approx([130], abs=3)


def test_a_pile_is_covered_before_the_outskirts_of_a_thin_ridge():
    rng = np.random.default_rng(0)
    limit = rng.normal(size=3000)
    Y = np.column_stack([np.maximum(limit + 0.5 + 0.03 * rng.normal(size=3000), 0), limit])
    inside = em().fit(Y[:1000]).predict_region().contains(Y[1000:])
    on_pile = Y[1000:, 0] == 0
    assert inside[on_pile].mean() > 0.95 and 0.87 < inside.mean() < 0.93
