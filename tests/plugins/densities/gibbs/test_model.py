import pickle

import joblib
import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour.mixtures import FixedMixture
from quantour_plugins.densities.gibbs import GibbsMixture, MixturePrior, chains, run

SHORT = {"n_burn": 200, "n_draws": 100, "thin": 2}


def fit(Y, X=None, weights=None, **settings):
    X = np.empty((len(Y), 0)) if X is None else X
    weights = np.ones(len(Y)) if weights is None else weights
    return GibbsMixture(**{"random_state": 0} | settings).fit(X, Y, weights)


def log_density(density, Y, X=None):
    X = np.empty((len(Y), 0)) if X is None else X
    return density.log_density(X, Y[:, None])[:, 0]


def two_clusters(n=400, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)) + 8 * rng.integers(2, size=(n, 1))


@pytest.mark.parametrize(("distance", "spread"), [(300, 1), (5, 1e-3), (0, 1e-3), (300, 1e-3)])
@pytest.mark.parametrize("width", [1, 3])
def test_far_and_tight_clusters_get_their_own_size(distance, spread, width):
    rng = np.random.default_rng(0)
    tight = rng.random((4000, 1)) < 0.3
    Y = rng.normal(size=(4000, width)) * np.where(tight, spread, 1) + distance * tight
    truth = np.logaddexp(
        np.log(0.7) + stats.norm.logpdf(Y).sum(axis=1),
        np.log(0.3) + stats.norm.logpdf(Y, distance, spread).sum(axis=1),
    )
    errors = log_density(fit(Y[:2000]), Y[2000:]) - truth[2000:]
    for cluster in (tight[2000:, 0], ~tight[2000:, 0]):
        assert abs(errors[cluster].mean()) < 0.12
    assert errors.mean() > -0.02


@pytest.mark.parametrize("covariates", ["auto", "joint", "linear"])
@pytest.mark.parametrize("prior", ["default", "paper"])
def test_regression_is_recovered(covariates, prior):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(3, 2, 3000), rng.integers(2, size=3000)])
    noise = rng.normal(size=(3000, 2)) @ [[1, 0.8], [0, 0.6]]
    Y = X @ [[1, -0.5], [2, 1]] + noise + 4
    truth = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]]).logpdf(noise)
    density = fit(Y[:2000], X[:2000], covariates=covariates, prior=prior, **SHORT)
    assert abs((log_density(density, Y[2000:], X[2000:]) - truth[2000:]).mean()) < 0.1


def test_units_do_not_matter():
    Y, X = two_clusters(), np.random.default_rng(1).normal(size=(400, 1))
    moved_X, moved_Y = X * 1e6, Y * [1e-6, 1] + [0, 1e9]
    plain = log_density(fit(Y, X, covariates="linear"), Y, X)
    moved = log_density(fit(moved_Y, moved_X, covariates="linear"), moved_Y, moved_X)
    assert np.abs(moved + np.log(1e-6) - plain).mean() < 0.02


def test_ties_make_no_spikes():
    rng = np.random.default_rng(0)
    X = np.round(3 * rng.normal(size=(3000, 1)))
    density = fit(np.round(X / 3 + rng.normal(size=(3000, 1))), X, **SHORT)
    points = np.linspace(-2, 2, 17)[:, None]
    values = log_density(density, points, np.zeros_like(points))
    np.testing.assert_allclose(values, stats.norm(0, 1.08).logpdf(points[:, 0]), atol=0.25)


def test_a_point_mass_and_an_exact_relation_leave_the_rest_alone():
    Y = np.random.default_rng(0).normal(size=(3000, 2))
    Y[:600], Y[600:1200, 1] = 0, Y[600:1200, 0]
    point = np.array([[1.0, -1.0]])
    expected = np.log(0.6) + stats.norm.logpdf(point).sum()
    assert log_density(fit(Y), point)[0] == pytest.approx(expected, abs=0.15)


def test_weights_tilt_the_fit_and_count_as_kish_n():
    Y = np.random.default_rng(0).normal(size=(4000, 1))
    weights = np.exp(Y[:, 0])
    draws = fit(Y, weights=1e12 * weights, n_components=1).draws_
    mean, variance = qt.weighted_moments(Y, weights)
    error = np.sqrt(variance.item() / qt.effective_size(weights))
    assert draws.intercepts.mean() == pytest.approx(mean.item(), abs=error / 4)
    assert draws.intercepts.std() == pytest.approx(error, rel=0.1)


def test_weights_set_the_shares_of_clusters():
    Y = two_clusters(2000)
    weights = np.where(Y[:, 0] > 4, 4.0, 1.0)
    draws = fit(Y, weights=weights).draws_
    shares = (draws.weights * (draws.intercepts[..., 0] > 4)).sum(axis=1)
    assert shares.mean() == pytest.approx(np.average(Y[:, 0] > 4, weights=weights), abs=0.01)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_and_slices_do_not_change_the_draws(backend, monkeypatch):
    Y = two_clusters()
    with joblib.parallel_config(backend="sequential"):
        expected = fit(Y, **SHORT).draws_
    monkeypatch.setattr(chains, "SLICE_WORK", 1e6)
    with joblib.parallel_config(backend=backend, n_jobs=2, max_nbytes=100):
        draws = fit(Y, **SHORT).draws_
    np.testing.assert_array_equal(draws.covariances, expected.covariances)
    assert not np.array_equal(fit(Y, **SHORT, random_state=1).draws_.weights, expected.weights)


def test_explicit_lengths_are_run_exactly():
    density = fit(two_clusters(), n_components=4, n_burn=0, n_draws=3, thin=2, n_chains=3)
    diagnostics = density.diagnostics_
    assert density.draws_.weights.shape == (9, 4)
    assert (diagnostics.n_burn, diagnostics.thin, diagnostics.converged) == (0, 2, False)
    assert "disagree" in density.summary()


def ring(n, count, seed=0):
    """Return unit normals around `count` points of a wide circle, and their true log density."""
    rng = np.random.default_rng(seed)
    angles, noise = 2 * np.pi * rng.integers(count, size=n) / count, rng.normal(size=(n, 2))
    Y = 4 * count * np.column_stack([np.cos(angles), np.sin(angles)]) + noise
    return Y, stats.norm.logpdf(noise).sum(axis=1) - np.log(count)


@pytest.mark.parametrize(("count", "allowed"), [(3, 10), (16, 20), (24, 30)])
def test_the_default_allows_as_many_components_as_there_are_clusters(count, allowed):
    Y, truth = ring(3000, count)
    density = fit(Y[:2000])
    assert density.draws_.weights.shape[1] == allowed
    assert (log_density(density, Y[2000:]) - truth[2000:]).mean() > -0.08


@pytest.mark.parametrize(("n_chains", "n_stuck"), [(4, 1), (4, 2), (4, 3), (2, 1)])
def test_trapped_chains_are_left_out(n_chains, n_stuck, monkeypatch):
    def start(*args, good=run.start_chains):
        """Leave some chains with one component for two clusters."""
        started = good(*args)
        for chain in started[:n_stuck]:
            logs = chain.state.log_weights
            logs[logs < logs.max()] = -1e9
        return started

    monkeypatch.setattr(run, "start_chains", start)
    density = fit(two_clusters(), n_chains=n_chains, prior=MixturePrior(concentration_rate=1e9))
    assert density.diagnostics_.used.tolist() == [c >= n_stuck for c in range(n_chains)]
    assert density.diagnostics_.r_hat < 1.1
    assert f"{n_stuck} of the chains stayed in worse modes" in density.summary()
    assert len(density.draws_.weights) == density.diagnostics_.log_likelihood.size
    assert log_density(density, np.array([[4.0, 4.0]]))[0] < -10


def test_chains_in_many_modes_are_averaged_and_beat_each_alone():
    Y, _ = ring(2000, 23)
    density = fit(Y[:1000], n_components=6, n_chains=4)
    assert density.diagnostics_.used.all()
    assert "the density averages them" in density.summary()
    draws, length = density.draws_, density.diagnostics_.log_likelihood.shape[1]
    alone = [FixedMixture(draws_=draws.take(slice(c * length, (c + 1) * length))) for c in range(4)]
    best = max(log_density(chain, Y[1000:]).mean() for chain in alone)
    assert log_density(density, Y[1000:]).mean() > best + 0.02


def test_only_a_default_run_extends_itself_and_only_if_the_chains_disagree():
    easy, hard = two_clusters(), ring(400, 23)[0]
    runs = fit(easy, n_components=6), fit(hard, n_components=6), fit(hard, n_components=6, thin=1)
    lengths = [(density.diagnostics_.n_burn, density.diagnostics_.thin) for density in runs]
    assert lengths == [(500, 4), (1500, 8), (500, 1)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"thin": 1.5}, "thin"),
        ({"n_burn": -1}, "n_burn"),
        ({"n_draws": 10**9}, "lower n_draws"),
        ({"prior": "flat"}, "'default', 'paper'"),
        ({"covariates": "both"}, "covariates"),
        ({"prior": MixturePrior(degrees=1)}, "at least 2"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(two_clusters(), **settings)


def test_bad_data_and_priors_are_refused():
    Y = two_clusters()
    for bad, message in [(Y[:3], "3 distinct rows"), (Y * [1, 0], "constant"), (Y * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            fit(bad)
    with pytest.raises(ValueError, match="weight"):
        fit(Y, weights=Y[:, 0])
    with pytest.raises(ValueError, match="positive"):
        MixturePrior(scale=-1)
    with pytest.raises(ValueError, match="not fitted"):
        GibbsMixture().summary()


def test_diagnostics_pickle_plot_and_export():
    from matplotlib.figure import Figure

    density = pickle.loads(pickle.dumps(fit(two_clusters(), **SHORT)))
    traces = density.diagnostics_.log_likelihood
    axes = density.plot_diagnostics(Figure().subplots(1, 3))
    np.testing.assert_array_equal(axes[0].lines[1].get_ydata(), traces[1])
    pytest.importorskip("arviz")
    np.testing.assert_array_equal(density.to_arviz().posterior["total_log_likelihood"], traces)


@pytest.mark.parametrize("truth", [stats.cauchy(), stats.lognorm(1.5)])
def test_heavy_tails_and_skewness_converge(truth):
    Y = truth.rvs((6000, 1), random_state=0)
    errors = log_density(fit(Y[:3000]), Y[3000:]) - truth.logpdf(Y[3000:, 0])
    assert np.isfinite(errors).all()
    assert abs(np.median(errors)) < 0.05


@pytest.mark.parametrize("covariates", ["joint", "linear"])
def test_a_constant_covariate_changes_nothing(covariates):
    Y, X = two_clusters(), np.full((400, 1), 7.0)
    values = log_density(fit(Y, X, covariates=covariates), Y, X)
    assert np.abs(values - log_density(fit(Y), Y)).mean() < 0.1


def test_auto_keeps_the_nonlinear_covariate_of_many_joint():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 20))
    joint = fit(X[:, [13]] ** 2 + rng.normal(size=(600, 1)) / 3, X, **SHORT).draws_.joint
    assert 13 in joint
    assert len(joint) == 6


def test_copied_rows_are_not_new_evidence():
    Y, new = np.random.default_rng(0).normal(size=(2, 100, 2))
    copied = log_density(fit(np.tile(Y, (10, 1))), new)
    assert np.abs(copied - log_density(fit(Y), new)).mean() < 0.05


def test_the_estimators_summary_says_when_chains_disagree():
    density = qt.GibbsMixture(n_burn=0, n_draws=8, thin=1, random_state=0)
    model = qt.SuperlevelQuantile(density=density).fit(two_clusters())
    assert not model.density_.diagnostics_.converged
    assert "The chains disagree" in model.summary()
