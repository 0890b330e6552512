"""Gaps, detection limits and whole values, against the truth and against independent fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
TRUE_QUANTILES = np.exp(1 + 0.6 * stats.norm.ppf(LEVELS))


def lab(n, seed):
    rng = np.random.default_rng(seed)
    return np.exp(1 + 0.6 * rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n)), rng


def censored(n, seed):
    """A third of the first response is under a limit, which varies by row."""
    Y, rng = lab(n, seed)
    limits = rng.choice([1.2, 2.0, 3.0], n)
    text = np.where(Y[:, 0] < limits, [f"<{limit}" for limit in limits], Y[:, 0].astype(object))
    return pd.DataFrame({"a": text, "b": Y[:, 1]})


def missing(n, seed):
    """The first response is missing mostly where the second is high."""
    Y, rng = lab(n, seed)
    Y[rng.random(n) < stats.norm.cdf(2.5 * (np.log(Y[:, 1]) - 1.38)), 0] = np.nan
    return pd.DataFrame(Y, columns=["a", "b"])


def normal(**settings):
    density = qt.GibbsMixture(n_components=1, covariates="linear")
    return qt.SuperlevelQuantile(density=density, transform=None, **settings)


@pytest.mark.parametrize("density", ["gibbs", "stacked", "em"])
@pytest.mark.parametrize("make", [censored, missing])
def test_marginal_quantiles_are_recovered(make, density):
    Y = make(1500, 0)
    found = qt.SuperlevelQuantile(density=density).fit(Y).predict_quantile(output="a", level=LEVELS)
    np.testing.assert_allclose(found, TRUE_QUANTILES, rtol=0.1)
    complete_cases = pd.to_numeric(Y["a"], errors="coerce").quantile(LEVELS)
    assert np.abs(complete_cases / TRUE_QUANTILES - 1).max() > 0.15


WRAPPED = {
    "plain": lambda model: model,
    "band": qt.Band,
    "transformed": qt.Transformed,
}


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize("make", [censored, missing])
def test_calibrated_regions_flag_their_share_of_rows_as_they_come(make, name):
    inner = WRAPPED[name](qt.SuperlevelQuantile(density="em"))
    model, new = qt.Conformal(inner, calibration_size=0.7).fit(make(1500, 1)), make(2000, 2)
    inside = model.predict_region().contains(new)
    assert inside.mean() == pytest.approx(0.9, abs=0.03)
    assert ((model.centile(new) <= 0.9) == inside).all()


def test_a_censored_regression_agrees_with_tobit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    y, limit = 1 + 2 * x + 1.5 * rng.normal(size=800), rng.uniform(-1, 1, 800)
    low = y < limit

    def loss(p):
        law = stats.norm(p[0] + p[1] * x, np.exp(p[2]))
        return -np.where(low, law.logcdf(limit), law.logpdf(y)).sum()

    a, b, log_sigma = optimize.minimize(loss, [0, 1, 0]).x
    model = normal().fit(x, qt.Censored(np.where(low, -np.inf, y), np.where(low, limit, y)))
    expected = stats.norm.ppf([[0.2], [0.8]], a + b * np.array([-1, 1]), np.exp(log_sigma))
    np.testing.assert_allclose(
        model.predict_quantile([-1, 1], level=[0.2, 0.8]), expected, atol=0.04
    )


def test_intervals_agree_with_censored_maximum_likelihood():
    y = np.random.default_rng(1).normal(0.3, 2, 600)
    lower, upper = np.where(y > 1, 1, np.floor(y)), np.where(y > 1, np.inf, np.floor(y) + 1)
    lower[::3] = upper[::3] = y[::3]
    mean, deviation = stats.norm.fit(stats.CensoredData.interval_censored(lower, upper))
    found = normal().fit(qt.Censored(lower, upper)).predict_quantile(level=LEVELS)
    np.testing.assert_allclose(found, stats.norm.ppf(LEVELS, mean, deviation), atol=0.04)


@pytest.mark.parametrize("model", [normal(), qt.SuperlevelQuantile()], ids=["one", "default"])
def test_a_binary_response_agrees_with_a_probit(model):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, 600) / 2
    y = 0.3 + 1.8 * x + rng.normal(size=600) > 0
    a, b = optimize.minimize(
        lambda p: -stats.norm.logcdf((2 * y - 1) * (p[0] + p[1] * x)).sum(), [0, 1]
    ).x
    at = np.array([-1.5, -0.5, 0, 0.5, 1.5])
    found = model.fit(x, y).probability(at, lower={0: 1})
    np.testing.assert_allclose(found, stats.norm.cdf(a + b * at), atol=0.04)
    assert set(np.unique(model.sample(at, 200))) == {0, 1}
    assert model.predict_quantile(at, level=0.5).tolist() == [0, 0, 1, 1, 1]
    region = model.predict_region([-1.5, -1.5, 0, 0, 1.5, 1.5])
    assert region.contains([0, 1, 0, 1, 0, 1]).tolist() == [True, False, True, True, False, True]


def test_a_region_beside_a_nearly_certain_outcome_is_centred():
    rng = np.random.default_rng(0)
    x, errors = (
        rng.uniform(-3, 3, 1500),
        rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 1500),
    )
    Y = np.column_stack([1.5 * x + errors[:, 0] > 0, errors[:, 1]])
    region = normal().fit(x, Y).predict_region(np.full(81, -2.8))
    grid = np.linspace(-4, 4, 81)
    inside = grid[region.contains(np.column_stack([0 * grid, grid]))]
    assert inside.mean() == pytest.approx(0, abs=0.25)
    assert 0.85 < np.ptp(stats.norm.cdf(inside)) < 0.99


def test_counts_have_whole_draws_and_quantiles_and_smooth_effects():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1500)
    model = qt.SuperlevelQuantile().fit(x, rng.poisson(2 + 3 * x))
    draws = model.sample([0.5], 20_000).ravel()
    assert (draws == draws.round()).all()
    assert model.predict_quantile([0.5], level=[0.2, 0.45, 0.8]).ravel().tolist() == [2, 3, 5]
    cells = model.probability(np.full(20, 0.5), lower={0: range(20)}, upper={0: range(20)})
    assert cells.sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(cells, stats.poisson.pmf(range(20), 3.5), atol=0.025)
    np.testing.assert_allclose(
        cells, np.bincount(draws.astype(int), minlength=20) / len(draws), atol=0.01
    )
    assert model.marginal_effect([0.5], step=0.1, level=0.5).mean == pytest.approx(0.3, abs=0.12)


def test_a_censored_row_gets_the_least_margin_that_it_allows():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(3, 3)) + 2 * np.eye(3)
    region = qt.Ellipsoid([100, 0, -5], root @ root.T, 2)
    points = region.center + rng.normal(size=(40, 3))
    kinds = rng.integers(3, size=points.shape)
    lower, upper = np.where(kinds == 1, -np.inf, points), np.where(kinds == 2, np.inf, points)
    rows = zip(points, lower, upper, strict=True)
    least = [
        optimize.minimize(lambda y: region.margin(y)[0], y, bounds=np.c_[a, b]).fun
        for y, a, b in rows
    ]
    Y = qt.Censored(lower, upper)
    np.testing.assert_allclose(region.margin(Y), least, atol=0.05)
    np.testing.assert_allclose(region.expand(0.7).margin(Y), region.margin(Y) - 0.7, atol=1e-6)


def test_a_censored_value_can_be_given_explained_and_integrated():
    covariance = [[1, 0.8], [0.8, 1]]
    Y = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20_000)
    model = qt.SuperlevelQuantile(density="em").fit(pd.DataFrame(Y, columns=["a", "b"]))
    beside = Y[Y[:, 0] < -0.5, 1]
    found = model.predict_quantile(output="b", level=LEVELS, given={"a": "< -0,5"})
    np.testing.assert_allclose(found, np.quantile(beside, LEVELS), atol=0.05)
    assert model.predict_region(given={"a": "<-0.5"}).contains(beside).mean() == pytest.approx(
        0.9, abs=0.015
    )
    rows = {"a": ["<-3", "<2", None], "b": [0.0, 0.1, 3.5]}
    account = model.explain(rows)
    assert account["reason"].tolist() == ["a", "b", "b"]
    assert account["direction"][[0, 2]].tolist() == ["low", "high"]
    assert account["centile"][1] < 0.1 < 0.99 < account["centile"][[0, 2]].min()
    expected = stats.norm.logpdf([0.1, 3.5]) + np.array([stats.norm.logcdf(2, 0.08, 0.6), 0])
    np.testing.assert_allclose(model.log_density(rows)[1:], expected, atol=0.15)


def test_text_and_tables_of_limits_are_the_same_thing():
    text = censored(300, 0).set_axis(range(300, 0, -1))
    limits = text["a"].astype(str).str.lstrip("<").astype(float)
    lower = text.assign(a=pd.to_numeric(text["a"], errors="coerce").fillna(-np.inf))
    tables = qt.Censored(lower, text.assign(a=limits))
    one, other = (qt.Conformal(qt.SuperlevelQuantile(density="em")).fit(Y) for Y in (text, tables))
    np.testing.assert_allclose(one.centile(text), other.centile(tables), atol=0.03)
    assert one.predict_region().to_frame(tables).index.equals(text.index)
    assert qt.metrics.evaluate(one, tables)["coverage"].item() > 0.8


def test_predictions_are_wrapped_with_incomplete_outcomes():
    rng = np.random.default_rng(0)
    F = rng.uniform(2, 10, (900, 2))
    Y = (F + rng.normal(size=F.shape)).astype(object)
    Y[:, 0][Y[:, 0] < 4], Y[::5, 1] = "<4", None
    model = qt.Around(estimator=qt.SuperlevelQuantile(density="em", support=None)).fit(F, Y)
    found = model.predict_quantile([[4.0, 5.0]], output=0, level=[0.16, 0.84]).ravel()
    np.testing.assert_allclose(found, [3, 5], atol=0.3)


def test_a_box_takes_limits_only_beyond_its_sides():
    Y = lab(1000, 0)[0]
    clean = qt.BoxQuantile().fit(Y).predict_region().bounds()
    low, high = (np.where(limit > Y, f"<{limit}", Y.astype(object)) for limit in (0.7, 2))
    np.testing.assert_allclose(qt.BoxQuantile().fit(low).predict_region().bounds(), clean, 5e-3)
    with pytest.raises(ValueError, match="censored value at row .* SuperlevelQuantile"):
        qt.BoxQuantile().fit(high)


@pytest.mark.parametrize(
    "model", [qt.EllipticalQuantile(), qt.Conformal("directional"), qt.Online("box")]
)
def test_other_methods_refuse_and_name_one_that_works(model):
    Y = lab(200, 0)[0].astype(object)
    Y[150, 1] = "≥ 5"
    with pytest.raises(ValueError, match="column 1 has a censored value at row 150.*SuperlevelQ"):
        model.fit(Y)


@pytest.mark.parametrize("wrap", [lambda model: model, qt.Conformal])
def test_a_limit_in_a_covariate_counts_as_its_number(wrap):
    Y, _ = lab(300, 0)
    text, number = np.where(Y[:, 0] < 1.5, "<1.5", Y[:, 0].astype(object)), Y[:, 0].clip(1.5)
    one, other = (wrap(qt.EllipticalQuantile()).fit({"x": x}, Y[:, 1]) for x in (text, number))
    found = one.predict_region({"x": ["<1.5", 3]}).bounds()
    np.testing.assert_allclose(found, other.predict_region({"x": [1.5, 3]}).bounds())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qt.Censored([1, 3], [2, 2]), "from 3 to 2 at row 1"),
        (lambda: qt.Censored([1, np.nan], [2, 2]), "An open side is infinite"),
        (lambda: qt.SuperlevelQuantile().fit({"a": [*range(30), "<1,500"]}), "read in two ways"),
        (
            lambda: qt.SuperlevelQuantile().fit({"a": range(30), "b": [None] * 30}),
            "no value at all",
        ),
    ],
)
def test_what_is_no_interval_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
