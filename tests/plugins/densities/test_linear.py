import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def linear(**settings):
    return qt.SuperlevelQuantile(density="linear", **settings)


def experiment(n, p, m, rng):
    """Return rows that invite selection, transforms, limits and the spreading of ties."""
    X = rng.lognormal(size=(n, p))
    return X, rng.lognormal(X[:, :1] / 5, 1, (n, m)).round()


def closed_form(X, Y, x):
    design, row = np.c_[np.ones(len(X)), X], np.r_[1, x]
    slopes = np.linalg.lstsq(design, Y)[0]
    errors, freedom = Y - design @ slopes, len(Y) - len(row) - Y.shape[1] + 1
    leverage = row @ np.linalg.solve(design.T @ design, row)
    return stats.multivariate_t(row @ slopes, (1 + leverage) * errors.T @ errors / freedom, freedom)


def test_it_keeps_the_promises_of_a_density():
    qt.testing.check_density(qt.LinearDensity(), n_covariates=2)


@pytest.mark.parametrize(("n", "p", "m"), [(20, 12, 2), (200, 1, 3), (15, 2, 1), (30, 2, 14)])
def test_it_is_the_closed_form_on_the_columns_as_given(n, p, m):
    X, Y = experiment(n, p, m, np.random.default_rng(0))
    # Replicates that happen to agree are evidence.
    X[1:3], Y[1:3] = X[0], Y[0]
    model, truth = linear().fit(X, Y), closed_form(X, Y, X[4])
    points = truth.rvs(200, random_state=0).reshape(-1, m)
    rows, gaps = X[[4] * 200], points - truth.loc
    np.testing.assert_allclose(model.log_density(rows, points), truth.logpdf(points))
    centiles = stats.f(m, truth.df).cdf((gaps @ np.linalg.inv(truth.shape) * gaps).sum(axis=1) / m)
    np.testing.assert_allclose(model.centile(rows, points), centiles)
    np.testing.assert_array_equal(model.predict_region(rows).contains(points), centiles <= 0.9)
    first = stats.t(truth.df, truth.loc[0], truth.shape[0, 0] ** 0.5)
    assert model.predict_quantile(X[4:5], 0, 0.01) == pytest.approx(first.ppf(0.01))
    assert model.probability(X[4:5], upper={0: 2}) == pytest.approx(first.cdf(2))


def test_every_block_keeps_its_dummy():
    rng = np.random.default_rng(0)
    blocks = pd.DataFrame({"block": [*"abcdefghijkl"] * 2})
    Y, dummies = rng.normal(size=(24, 2)), pd.get_dummies(blocks, drop_first=True).to_numpy(float)
    found = linear().fit(blocks, Y).log_density(blocks[3:4], Y[3:4])
    assert found == pytest.approx(closed_form(dummies, Y, dummies[3]).logpdf(Y[3]))


def test_regions_cover_exactly_at_twenty_rows():
    """A new row's centile is uniform, over repeated experiments."""
    centiles = []
    for rng in np.random.default_rng(0).spawn(600):
        X = rng.normal(size=(21, 4))
        Y = X[:, :3] + rng.normal(size=(21, 3)).cumsum(axis=1)
        centiles.append(linear().fit(X[1:], Y[1:]).centile(X[:1], Y[:1])[0])
    assert stats.kstest(centiles, "uniform").pvalue > 0.05


def test_a_conditional_is_the_joint_over_the_marginal():
    X, Y = experiment(20, 2, 3, np.random.default_rng(0))
    truth, density = closed_form(X, Y, X[0]), qt.LinearDensity().fit(X, Y, np.ones(20))
    given = stats.t(truth.df, truth.loc[1], truth.shape[1, 1] ** 0.5).logpdf(Y[0, 1])
    found = density.condition([1]).log_density(np.c_[X, Y[:, 1]][:1], Y[:1, None, ::2])
    assert found.item() == pytest.approx(truth.logpdf(Y[0]) - given)


def test_an_effect_has_the_interval_of_least_squares():
    rng = np.random.default_rng(0)
    x, y = rng.random(15), rng.normal(size=15)
    line, effect = stats.linregress(x, y), linear().fit(x, y).marginal_effect([0], level=0.5)
    assert effect.mean == pytest.approx(line.slope)
    ends = stats.t(13, line.slope, line.stderr).interval(0.9)
    np.testing.assert_allclose(np.ravel(effect.interval(0.9)), ends, atol=0.1 * line.stderr)


def test_stated_transforms_and_limits_are_kept():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(20, 1)), rng.lognormal(size=(20, 2))
    found = linear(transform="log").fit(X, Y).log_density(X[:1], Y[:1])
    logs = np.log(Y)
    assert found == pytest.approx(closed_form(X, logs, X[0]).logpdf(logs[0]) - logs[0].sum())
    lower = linear(support={0: (0, None)}, level=0.99).fit(X, Y).predict_region(X[:1]).bounds()[0]
    assert lower[0, 1] < lower[0, 0] == 0


def test_a_fit_that_leaves_no_error_is_refused():
    X, Y = experiment(20, 2, 2, np.random.default_rng(0))
    with pytest.raises(ValueError, match="exact linear function"):
        linear().fit(X, np.c_[Y, X @ [1, 2]])
    with pytest.raises(ValueError, match="count as"):
        linear().fit(X, Y, sample_weight=np.r_[1000, np.ones(19)])


def test_censored_responses_are_imputed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = x + rng.normal(size=400)
    model = linear().fit(x, qt.Censored(np.where(y < -0.5, -np.inf, y), y.clip(-0.5)))
    assert model.predict_quantile([0, 1], level=0.5) == pytest.approx([0, 1], abs=0.2)
