import attrs
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour_plugins.densities.additive.basis import AdditiveBasis
from quantour_plugins.densities.additive.curves import Curve, Design

GRID = np.array([(x, group) for group in (0, 1) for x in np.linspace(0.05, 0.85, 6)])
LEVELS = np.array([0.05, 0.5, 0.9])


def additive(**settings):
    return qt.SuperlevelQuantile(density=qt.AdditiveDensity(**settings), transform=None)


def covariates(n, rng):
    return np.c_[rng.random(n), rng.integers(2, size=n)]


def respond(X, errors):
    x, group = X.T
    return np.sin(5 * x) + group * np.cos(4 * x) + 0.3 * np.exp(x) * errors


@attrs.frozen
class PlainNormal(qt.Density):
    """A density that is no mixture, and has no posterior."""

    covariance: qt.Matrix | None = None

    def fit(self, X, Y, sample_weight):
        return PlainNormal(np.cov(Y.T, aweights=sample_weight))

    def log_density(self, X, Y):
        return stats.multivariate_normal(cov=self.covariance).logpdf(Y).reshape(Y.shape[:2])

    def sample(self, X, size, rng):
        return rng.multivariate_normal([0] * len(self.covariance), self.covariance, (len(X), size))


qt.register(PlainNormal)


@pytest.mark.parametrize("residuals", ["auto", "em", PlainNormal()], ids=["auto", "em", "plain"])
def test_it_keeps_the_promises_of_a_density(residuals):
    qt.testing.check_density(qt.AdditiveDensity(residuals, random_state=0))


def test_skewed_centiles_are_recovered_for_each_group_despite_mistyped_rows():
    rng, law = np.random.default_rng(0), stats.gamma(4, -2, 0.5)
    X = covariates(6000, rng)
    y = respond(X, law.rvs(6000, random_state=rng))
    y[:5] += 1000
    found = additive().fit(X, y).predict_quantile(GRID, level=LEVELS)
    np.testing.assert_allclose(found, respond(GRID, law.ppf(LEVELS)[:, None]), atol=0.17)


def test_correlations_follow_a_covariate():
    def correlations(x):
        a, b, one = 0.7 * np.cos(3 * x), 0.3 - 0.5 * x, np.ones_like(x)
        return np.array([[one, a, b], [a, one, 0.3 * one], [b, 0.3 * one, one]]).T

    rng, at = np.random.default_rng(0), np.array([0.1, 0.5, 0.8])
    x = 0.9 * rng.random(5000)
    Y = (np.linalg.cholesky(correlations(x)) @ rng.normal(size=(5000, 3, 1)))[..., 0]
    found = [np.corrcoef(draws.T) for draws in additive().fit(x, Y).sample(at, 20_000)]
    np.testing.assert_allclose(found, correlations(at), atol=0.06)


def test_left_out_values_are_those_of_a_fit_without_the_row():
    rng = np.random.default_rng(0)
    X, weights = covariates(40, rng), rng.uniform(0.5, 1.5, 40)
    y, basis = respond(X, rng.normal(size=40)), AdditiveBasis.of(X)
    columns = basis.columns(X)
    curve = Curve(Design(columns, basis.terms, qt.Sample(X, y[:, None], weights, (0,))), 0.0)
    curve.step(4 * y, 4.0)
    rest = 4 * weights[1:] * columns[1:].T
    without = np.linalg.solve(rest @ columns[1:] + np.diag(curve.penalty), rest @ y[1:])
    assert curve.left_out[0] == pytest.approx(columns[0] @ without)


@pytest.mark.parametrize("rows", ["independent", "weighted", "grouped"])
def test_intervals_cover_the_curves_and_their_effects(rows):
    truth = respond(GRID, stats.norm.ppf(LEVELS)[:, None])
    effects = respond(GRID + np.array([0.1, 0]), stats.norm.ppf(LEVELS)[:, None]) - truth
    covered = []
    for rng in np.random.default_rng(0).spawn(12):
        X, errors, options = covariates(600, rng), rng.normal(size=600), {}
        if rows == "weighted":
            options["sample_weight"] = rng.lognormal(0, 1, 600)
        elif rows == "grouped":
            groups = options["groups"] = np.arange(600) // 5
            X, errors = X[groups], 0.6 * errors + 0.8 * rng.normal(size=120)[groups]
        model = additive().fit(X, respond(X, errors), **options)
        with qt.ignore_extrapolation():
            curves = qt.inference.posterior(
                model, lambda m: m.predict_quantile(GRID, level=LEVELS), 100
            )
            effect = model.marginal_effect(GRID, 0, 0.1, level=LEVELS)
        pairs = zip((curves.interval(0.9), effect.interval(0.9)), (truth, effects), strict=True)
        covered.append([np.mean((low < true) & (true < high)) for (low, high), true in pairs])
    # If the weights or the groups were ignored, they would cover about 0.65.
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.9, atol=0.08)


def test_two_groups_do_not_shorten_an_interval():
    x, y = np.random.default_rng(0).normal(size=(2, 400))
    fits = (additive().fit(x, x + y, groups=np.arange(400) % count) for count in (2, 400))
    few, many = (np.ptp(fit.marginal_effect([0], level=0.5).interval()) for fit in fits)
    assert few == pytest.approx(many, rel=0.2)


def test_an_effect_given_another_response_has_an_interval():
    rng = np.random.default_rng(0)
    x, first = rng.random(1000), rng.normal(size=1000)
    Y = np.c_[x + first, 0.5 * first + 0.3 * rng.normal(size=1000)]
    effect = additive().fit(x, Y).marginal_effect([0.2], 0, 0.6, 1, 0.5, given={0: 0.5})
    lower, upper = effect.interval(0.99)
    assert -0.45 < lower[0] < -0.3 < upper[0] < -0.15


def test_far_from_the_data_the_location_runs_on_and_the_scale_does_not():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    model = additive().fit(x, 10 * x + np.exp(2 * x) * rng.normal(size=2000) / 10)
    with qt.ignore_extrapolation():
        lower, middle, upper = model.predict_quantile([1, 3], level=LEVELS)
    np.testing.assert_allclose(middle, [10, 30], rtol=0.05)
    assert upper[1] - lower[1] == pytest.approx(upper[0] - lower[0])


def test_what_it_cannot_do_is_refused():
    Y = np.random.default_rng(0).normal(size=(100, 13))
    with pytest.raises(ValueError, match="13 responses.*up to 12"):
        additive().fit(Y)
    with pytest.raises(ValueError, match="PlainNormal is not"):
        additive(residuals=PlainNormal()).fit(Y[:, :2]).predict_region(outputs=[0]).volume()


def test_kernels_of_residuals_count_as_rows():
    Y = np.random.default_rng(0).normal(size=(100, 2))
    assert additive(residuals="kde").fit(Y).density_.holds_rows
    assert not additive().fit(Y).density_.holds_rows
