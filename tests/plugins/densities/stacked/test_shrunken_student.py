import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour.mixtures import RowStudents, banded


def autoregression(m):
    return 0.8 ** np.abs(np.subtract.outer(range(m), range(m)))


def draw(covariance, n, seed=0):
    normals = np.random.default_rng(seed).normal(size=(n, len(covariance)))
    return normals @ np.linalg.cholesky(covariance).T


def size_over_truth(region, covariance):
    m = len(covariance)
    truth = qt.Ellipsoid(np.zeros(m), np.linalg.inv(covariance), stats.chi2.ppf(0.9, m))
    return np.exp((np.mean(region.log_volume()) - truth.log_volume()) / m)


def test_students_agree_with_scipy_and_with_bayes_rule():
    scatter, location, scale = autoregression(4), np.arange(4.0)[None], np.array([[1, 2, 3, 0.5]])
    rows, Y = RowStudents(location, scale, scatter, 5.0), draw(np.eye(4), 6)[None]
    peer = stats.multivariate_t(location[0], scatter * scale * scale.T, df=5)
    np.testing.assert_allclose(rows.log_density(Y)[0], peer.logpdf(Y[0]))
    point, given = Y[:, :1], [3, 1]
    rest = rows.condition(given, point[:, 0, given]).log_density(point[..., [0, 2]])
    evidence = rows.marginal(given).log_density(point[..., given])
    np.testing.assert_allclose(rest + evidence, rows.log_density(point))


def test_a_banded_covariance_keeps_the_band_and_has_a_banded_inverse():
    covariance = np.cov(draw(autoregression(7), 20).T)
    near, found = np.abs(np.subtract.outer(range(7), range(7))) <= 2, banded(covariance, 2)
    np.testing.assert_allclose(found[near], covariance[near])
    np.testing.assert_allclose(np.linalg.inv(found)[~near], 0, atol=1e-10)


@pytest.mark.parametrize(("m", "n"), [(100, 300), (200, 120)])
@pytest.mark.parametrize("density", ["gibbs", "stacked"])
def test_many_responses_of_an_autoregression(m, n, density):
    covariance = autoregression(m)
    Y, new = 100 + draw(covariance, n), 100 + draw(covariance, 2000, 1)
    model = qt.SuperlevelQuantile(density=density).fit(Y)
    assert 0.85 < model.predict_region().contains(new).mean() < 0.96
    assert size_over_truth(model.predict_region(), covariance) < 1.05
    calibrated = qt.Conformal(qt.SuperlevelQuantile(density=density)).fit(Y)
    assert size_over_truth(calibrated.predict_region(), covariance) < 1.08


def test_factors_and_heavy_tails_are_found():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(60, 3))
    Y = draw(loadings @ loadings.T + np.eye(60), 3300) / np.sqrt(rng.chisquare(4, (3300, 1)) / 4)
    model = qt.SuperlevelQuantile(level=0.99).fit(Y[:300])
    assert model.density_.structure_.startswith("3 factor") and 3 < model.density_.freedom_ < 6
    assert model.predict_region().contains(Y[300:]).mean() > 0.975


def test_location_and_scale_follow_covariates():
    X = np.random.default_rng(1).uniform(-1, 1, (400, 3))
    Y = 5 * X[:, :1] + np.exp(X[:, 1:2]) * draw(autoregression(40), 400)
    region = qt.SuperlevelQuantile().fit(X, Y).predict_region([[0.5, -0.5, 0], [-0.5, 0.5, 0]])
    np.testing.assert_allclose(np.mean(region.bounds(), axis=(0, 2)), [2.5, -2.5], atol=0.2)
    np.testing.assert_allclose(np.diff(region.log_volume()) / 40, 1, atol=0.1)


def test_the_closed_forms_agree_with_draws_and_serve_rows_with_gaps(tmp_path):
    F = 50 + draw(np.eye(30), 300, 1)
    qt.save(qt.Around().fit(F, F + draw(autoregression(30), 300)), tmp_path / "model.qtr")
    model = qt.load(tmp_path / "model.qtr")
    draws, X = model.sample(F[:1], 4000)[0], F[[0] * 4000]
    region = model.predict_region(F[:1])[0]
    inside = region.contains(draws)
    assert abs(inside.mean() - 0.9) < 0.015
    volume = np.mean(inside / np.exp(model.log_density(X, draws)))
    assert abs(np.log(volume) - region.log_volume()) < 0.2
    assert np.array_equal(model.centile(X, draws) <= 0.9, inside)
    draws[:, 3:] = np.nan
    assert stats.kstest(model.centile(X, draws), "uniform").pvalue > 0.01


def test_a_band_around_many_responses():
    F, errors = draw(np.eye(60), 1300, 1), draw(autoregression(60), 1300)
    model = qt.Band(qt.Around()).fit(F[:300], (F + errors)[:300])
    with qt.ignore_extrapolation():
        assert abs(model.predict_region(F[300:]).contains((F + errors)[300:]).mean() - 0.9) < 0.04


@pytest.mark.parametrize("model", [qt.SuperlevelQuantile(), qt.Conformal(qt.Around()), qt.Online()])
def test_more_than_200_responses_are_refused(model):
    Y = draw(np.eye(201), 100)
    with pytest.raises(ValueError, match="limit is 200"):
        model.fit(Y[::-1], Y)


@pytest.mark.parametrize("around", [False, True])
def test_many_responses_on_a_log_scale(around):
    F = np.random.default_rng(1).uniform(1, 9, (2300, 60))
    errors = 0.2 * draw(autoregression(60), 2300)
    model = qt.SuperlevelQuantile(transform="log")
    model, X = (qt.Around(estimator=model), F) if around else (model, F[:, :1])
    Y = (F if around else 1) * np.exp(errors)
    model.fit(X[:300], Y[:300])
    with qt.ignore_extrapolation():
        region, centiles = model.predict_region(X[300:]), model.centile(X[300:], Y[300:])
    assert np.array_equal(centiles <= 0.9, region.contains(Y[300:]))
    assert abs(np.mean(centiles <= 0.9) - 0.9) < 0.05
    lower, upper = region[:3].bounds()
    reach = 2 * 0.2 * stats.chi2.ppf(0.9, 60) ** 0.5
    assert np.median(np.log(upper / lower)) == pytest.approx(reach, rel=0.15)
    assert np.isfinite(region[:3].log_volume()).all()


def test_a_global_threshold_refuses_many_responses():
    with pytest.raises(ValueError, match="no regions for 40 responses"):
        qt.SuperlevelQuantile(level_set="global").fit(draw(np.eye(40), 300))
