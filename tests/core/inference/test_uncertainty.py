"""Bootstrap and posterior intervals, and their bands."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt
from quantour.inference import Uncertainty, bootstrap, posterior


def linear(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 1))
    return X, X * [2, 0] + rng.normal(size=(n, 2))


def center(model):
    return model.predict_region().center


def test_intervals_cover_the_centre_and_the_volume():
    truth, hits = np.r_[0, 0, np.pi * stats.chi2.ppf(0.5, 2)], []
    for seed in range(50):
        Y = np.random.default_rng(seed).normal(size=(200, 2))
        lower, upper = bootstrap(
            qt.EllipticalQuantile(level=0.5),
            lambda model: np.r_[center(model), model.predict_region().volume()],
            None,
            Y,
            n_resamples=39,
        ).interval(0.8)
        hits.append((lower <= truth) & (truth <= upper))
    assert 0.7 < np.mean(hits) < 0.9


def test_the_error_of_a_normal_quantile_has_its_closed_form():
    Y = np.random.default_rng(0).normal(size=1000)

    def limit(model):
        return model.predict_quantile(level=0.975)

    expected = np.sqrt((1 + 1.96**2 / 2) / 1000)
    resampled = bootstrap(qt.SuperlevelQuantile(density="em"), limit, Y, n_resamples=100)
    fitted = qt.SuperlevelQuantile().fit(Y)
    drawn = posterior(fitted, limit, n_draws=200)
    for result in resampled, drawn:
        assert result.standard_error == pytest.approx(expected, rel=0.25)
        assert result.draws.mean() == pytest.approx(result.estimate, abs=expected / 3)
    assert drawn.draws.shape == (200,)
    assert drawn.estimate == limit(fitted)


def test_groups_copies_and_weights():
    Y, model = np.random.default_rng(0).normal(size=(200, 2)), qt.EllipticalQuantile(level=0.5)
    plain = bootstrap(model, center, Y, n_resamples=30).draws
    assert bootstrap(model, center, Y.repeat(4, 0), n_resamples=30).draws == pytest.approx(plain)
    near = Y.repeat(4, 0) + 1e-7 * np.random.default_rng(1).normal(size=(800, 2))
    grouped = bootstrap(model, center, near, n_resamples=30, groups=1000 + np.arange(800) // 4)
    assert grouped.draws == pytest.approx(plain, abs=1e-4)
    weights = np.r_[np.ones(200), np.zeros(200)]
    weighted = bootstrap(model, center, np.r_[Y, Y + 9], n_resamples=30, sample_weight=weights)
    assert weighted.draws == pytest.approx(plain)
    assert not hasattr(model, "names_")


CHOICES = {
    "least squares": (
        qt.EllipticalQuantile(level=0.7),
        70,
        lambda m: [*m.least_squares_, *m.size_.logged],
    ),
    "knots": (qt.EllipticalQuantile(), 500, lambda m: len(m.size_.knots)),
    "bandwidth": (qt.LocalQuantile(level=0.5), 400, lambda m: m.weighting_.bandwidth_),
    "kernels": (
        qt.SuperlevelQuantile(density="kde"),
        100,
        lambda m: np.hstack([*m.density_.chosen_.values()]),
    ),
    "tolerance": (
        qt.Conformal(qt.Transformed(qt.EllipticalQuantile(), transform="asinh"), confidence=0.9),
        200,
        lambda m: [m.scores_[0].size, *m.estimator_.estimator_.least_squares_],
    ),
    "search": (
        GridSearchCV(
            make_pipeline(StandardScaler(), qt.EllipticalQuantile()),
            {"ellipticalquantile__constraints": ["c2", "spherical", "diagonal"]},
            cv=2,
        ),
        200,
        lambda m: len(m.best_estimator_[-1].constraints),
    ),
}


@pytest.mark.parametrize("name", CHOICES)
def test_choices_stay_fixed_while_regions_vary(name):
    model, n, choice = CHOICES[name]

    def statistic(fit):
        return np.r_[qt.predict_region(fit, [[0.0]]).volume(), np.ravel(choice(fit))]

    result = bootstrap(model, statistic, *linear(n), n_resamples=10)
    assert (result.draws[:, 1:] == result.estimate[1:]).all()
    assert np.ptp(result.draws[:, 0]) > 0.05 * result.estimate[0]


def test_components_stay_although_uneven_weights_would_merge_them():
    Y = np.random.default_rng(0).normal(size=(120, 2)) + [[0, 0], [3.6, 0]] * 60
    model = qt.SuperlevelQuantile(density="em")
    result = bootstrap(model, lambda m: m.density_.draws_.weights.size, Y, n_resamples=15)
    assert {result.estimate, *result.draws} == {2}


def test_a_raw_table_keeps_its_columns_and_threads_change_nothing(tmp_path):
    X, Y = linear(300)
    labels = ["rare"] * 3 + ["a", "b", "c"] * 99
    table = pd.DataFrame({"x": np.where(np.arange(300) % 20, X[:, 0], np.nan), "label": labels})

    def slopes(model):
        qt.save(model, tmp_path / f"{id(model)}.qtr")
        return model.center_

    one, two = (bootstrap("elliptical", slopes, table, Y, 12, n_jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.draws, two.draws)
    assert one.draws.shape == (12, *one.estimate.shape)


def test_wrappers_have_both():
    X, Y = linear(200)
    density = qt.GibbsMixture(n_burn=100, n_draws=20, n_components=2)
    model = qt.Around(lambda X: X * [2, 0], estimator=qt.SuperlevelQuantile(density=density))

    def median(fit):
        return fit.predict_quantile(np.array([[0.5]]), output=0, level=0.5)

    for result in posterior(model.fit(X, Y), median), bootstrap(model, median, X, Y, 8):
        assert np.abs(result.draws - 1).max() < 0.5
        assert result.standard_error > 0.02


def test_intervals_are_order_statistics_and_keep_infinities():
    draws = np.c_[np.arange(1.0, 200), np.full(199, np.inf), np.r_[np.nan, np.ones(198)]]
    np.testing.assert_equal(
        Uncertainty(draws[1], draws).interval(0.9), [[10, np.inf, 1], [190, np.inf, 1]]
    )


def test_resamples_are_recentred_on_the_estimate():
    draws = stats.norm.ppf(np.arange(1, 2000) / 2000, loc=0.4)
    assert Uncertainty(0.0, draws, 10**6).interval() == pytest.approx([-1.96, 1.96], abs=0.02)


def test_the_band_lies_between_the_extreme_contours():
    discs = [qt.Ellipsoid([0, 0], np.eye(2), radius**2) for radius in np.linspace(1, 2, 101)]
    ax = Uncertainty(discs[50], tuple(discs)).plot(probability=0.8)
    radii = np.linalg.norm(ax.collections[-1].get_paths()[0].vertices, axis=1)
    assert np.unique(radii.round(2)).tolist() == [1.1, 1.9]
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda Y: bootstrap("elliptical", "center", Y), "must be a function"),
        (lambda Y: bootstrap("elliptical", lambda m: m.summary(), Y, None, 2), "numbers or a"),
        (lambda Y: bootstrap("elliptical", lambda m: Y[center(m) > Y], Y), "one shape"),
        (lambda Y: bootstrap("elliptical", center, Y, None, 2).interval(95), "probability"),
        (lambda Y: bootstrap("elliptical", center, Y, None, 2).plot(), "returns a region"),
        (lambda Y: bootstrap("box", qt.predict_region, Y, None, 2).interval(), "is a region"),
        (lambda Y: posterior(qt.EllipticalQuantile().fit(Y), center), "no posterior"),
        (lambda Y: bootstrap(qt.Online(qt.EllipticalQuantile()), lambda m: 0, Y), "in time"),
        (lambda Y: posterior(qt.Conformal("superlevel").fit(Y), center), "Conformal has no"),
        (lambda Y: posterior(qt.SuperlevelQuantile(), center), "not fitted"),
        (lambda Y: posterior(qt.SuperlevelQuantile(density="em").fit(Y), center), "gibbs"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(linear(200)[1])


def test_a_posterior_allows_for_groups():
    rng, groups = np.random.default_rng(0), np.arange(1000) // 10
    X = rng.normal(size=100)[groups]
    Y = X + rng.normal(size=100)[groups] + rng.normal(size=1000)
    model = qt.SuperlevelQuantile(density=qt.GibbsMixture(n_components=1), transform=None)
    model.fit(X, Y, groups=groups)
    # That of a mean or a slope: the root of 1 / groups + 1 / rows.
    error = 0.011**0.5
    median = posterior(model, lambda m: m.predict_quantile([0], level=0.5), n_draws=200)
    assert median.standard_error == pytest.approx([error], rel=0.25)
    lower, upper = model.marginal_effect([0], level=0.5).interval(0.95)
    assert upper - lower == pytest.approx([2 * 1.96 * error], rel=0.25)
    with pytest.raises(ValueError, match="use bootstrap with the same groups"):
        posterior(model, lambda m: m.predict_region([0]), n_draws=2)


def test_the_interval_of_a_mean_of_few_groups_covers():
    rng, hits = np.random.default_rng(0), []
    for means in rng.normal(size=(1000, 8)):
        draws = rng.dirichlet(np.ones(8), 500) @ means
        lower, upper = Uncertainty(means.mean(), draws, n_units=8).interval(0.9)
        hits.append(lower < 0 < upper)
    assert np.mean(hits) == pytest.approx(0.9, abs=0.025)


def test_a_bootstrap_counts_its_groups():
    model, Y = qt.EllipticalQuantile(), linear(200)[1]
    assert bootstrap(model, center, Y, n_resamples=2, groups=np.arange(200) % 8).n_units == 8
    with pytest.raises(ValueError, match="whole groups.*there are 1"):
        bootstrap(model, center, Y, groups=np.zeros(200))


def test_a_statistic_of_mixed_shapes_is_named():
    with pytest.raises(ValueError, match="as one array; got a tuple"):
        bootstrap(qt.EllipticalQuantile(), lambda model: (center(model), 1), linear(200)[1])


@pytest.mark.parametrize(
    ("model", "n", "message"),
    [
        (qt.EllipticalQuantile(level=0.95), 399, "400 rows at level 0.95, and these count as 399"),
        (qt.BoxQuantile(level=[0.01, 0.5]), 300, "500 rows"),
        (qt.Transformed(qt.DirectionalQuantile(), transform="asinh"), 150, "200 rows"),
        (make_pipeline(StandardScaler(), qt.TransportQuantile()), 150, "200 rows"),
        (qt.LocalQuantile(weighting=qt.KNearest(60)), 500, "200 rows in a window.*as 60"),
        (qt.Conformal(qt.EllipticalQuantile()), 120, "50 calibration rows.*as 30"),
        (qt.SuperlevelQuantile(density="em"), 30, "100 rows.*posterior"),
    ],
)
def test_too_few_rows_are_refused_with_the_number_needed(model, n, message):
    with pytest.raises(ValueError, match=message):
        bootstrap(model, lambda m: 0, *linear(n), n_resamples=2)


def test_copies_and_uneven_weights_are_not_more_rows():
    Y = linear(400)[1]
    with pytest.raises(ValueError, match="these count as 100"):
        bootstrap("elliptical", center, Y[:100].repeat(4, axis=0))
    with pytest.raises(ValueError, match="these count as 106"):
        bootstrap("elliptical", center, Y, sample_weight=np.where(np.arange(400) < 100, 100, 1))


@pytest.mark.parametrize("undefined", [lambda: np.nan, lambda: 1 / 0])
def test_undefined_resamples_are_reported_and_widen_the_interval(undefined):
    Y = linear(200)[1]
    plain = bootstrap("elliptical", lambda m: center(m)[0], Y, n_resamples=39)
    limit = np.sort(plain.draws)[-4]
    with pytest.warns(UserWarning, match="undefined in 3 of 39 draws"):
        result = bootstrap(
            "elliptical",
            lambda m: undefined() if center(m)[0] > limit else center(m)[0],
            Y,
            None,
            39,
        )
    assert result.n_undefined == 3
    assert result.standard_error == pytest.approx(plain.draws[plain.draws <= limit].std(ddof=1))
    assert result.interval(0.95) == (-np.inf, np.inf)
    (lower, upper), (low, high) = result.interval(0.5), plain.interval(0.5)
    assert -np.inf < lower < low < high <= upper < np.inf
