import numpy as np
import pytest
from scipy import special, stats

from quantour_plugins.densities.gibbs import MixturePrior, convergence
from quantour_plugins.densities.gibbs.state import Draws, Rows, Scratch, State
from quantour_plugins.densities.gibbs.sweep import run_sweeps
from quantour_plugins.densities.gibbs.variates import draw_gig, draw_log_gamma


@pytest.mark.parametrize(
    ("p", "a", "b"), [(-2, 1, 0.1), (-4.5, 1, 1e-3), (0, 1, 0.01), (0.5, 2, 3), (3, 50, 400)]
)
def test_gig_matches_scipy(p, a, b):
    rng = np.random.default_rng(0)
    draws = [draw_gig(rng, float(p), float(a), float(b)) for _ in range(5000)]
    peer = stats.geninvgauss(p, np.sqrt(a * b), scale=np.sqrt(b / a)).rvs(20_000, random_state=1)
    assert stats.ks_2samp(draws, peer).pvalue > 1e-3


def test_gig_without_spread_is_a_gamma_or_at_least_positive():
    rng = np.random.default_rng(0)
    draws = [draw_gig(rng, 1.5, 2.0, 0.0) for _ in range(2000)]
    assert stats.kstest(draws, stats.gamma(1.5).cdf).pvalue > 1e-3
    assert all(0 < draw_gig(rng, p, 1.0, 0.0) < np.inf for p in (-2.0, 0.0))


def test_log_gamma_does_not_underflow():
    rng = np.random.default_rng(0)
    draws = [draw_log_gamma(rng, 1e-3) for _ in range(2000)]
    assert stats.kstest(draws, stats.loggamma(1e-3).cdf).pvalue > 1e-3


@pytest.mark.parametrize("spread", [1.0, 0.1, 1e-6])
def test_allocation_matches_the_direct_formulas(spread):
    rng = np.random.default_rng(0)
    n, M, K, G = 777, 4, 3, 2
    w, X = rng.exponential(size=n), rng.normal(size=(n, G))
    Y, means = 5 + spread * rng.normal(size=(n, K)), 5 + spread * rng.normal(size=(M, K))
    slopes, weights = spread * rng.normal(size=(M, K, G)) / 3, np.array([0.5, 0.0, 0.2, 0.3])
    roots = (np.tril(rng.normal(size=(M, K, K)), -1) / 3 + np.eye(K)) / spread
    log_weights = np.log(np.maximum(weights, 1e-300))
    unused = (np.ones(M), np.ones(K), np.ones(K), np.ones((K, G)), np.ones(G), np.eye(K))
    state, rows = State(log_weights, means, slopes, roots, *unused), Rows.empty(n, 1 + G + K)
    for j, column in enumerate([w, *X.T, *Y.T]):
        rows.fill(j, column)
    rows.blocks.flags.writeable = False
    normals = [stats.multivariate_normal(cov=np.linalg.inv(W.T @ W)) for W in roots]
    logs = [log_weights[m] + normals[m].logpdf(Y - means[m] - X @ slopes[m].T) for m in range(M)]
    expected, odds = special.logsumexp(logs, axis=0), special.softmax(logs, axis=0)

    prior = MixturePrior().hyperparameters(np.ones(K))
    scratch, draws, products = Scratch.empty(state), Draws.empty(1, state), []
    sums = scratch.statistics
    for _ in range(500):
        run_sweeps(rng, rows, prior, State(*map(np.array, state)), scratch, np.zeros(1, int), draws)
        products.append(sums.products.copy())
    assert draws.log_likelihood[0] == pytest.approx(w @ expected, abs=1e-3)
    found = draws.log_density(np.hstack([X, Y]))[0] - K * np.log(2 * np.pi) / 2
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert scratch.tight.all() == (spread < 0.1) == scratch.tight.any()
    assert sums.products[:, 0, 0].sum() == pytest.approx(w.sum())
    for m in range(M):
        u = np.column_stack([np.ones(n), X, Y - means[m]])
        terms = w[:, None, None] * u[:, :, None] * u[:, None]
        error = np.sqrt(np.tensordot(odds[m] * (1 - odds[m]), terms**2, 1) / len(products))
        gap = np.mean(products, axis=0)[m] - np.tensordot(odds[m], terms, 1)
        assert (np.abs(gap) <= 4.5 * error).all()


def test_r_hat_and_effective_size_match_arviz():
    arviz = pytest.importorskip("arviz")
    traces = np.random.default_rng(0).normal(size=(4, 3, 600))
    for t in range(1, 600):
        traces[1:, :, t] += 0.7 * traces[1:, :, t - 1]
    traces[2, 0] += 1
    traces[3, 0] *= 3
    np.testing.assert_allclose(convergence.r_hat(traces), [arviz.rhat(t) for t in traces], 1e-3)
    expected = [arviz.ess(t) for t in traces]
    np.testing.assert_allclose(convergence.effective_draws(traces), expected, rtol=0.1)
