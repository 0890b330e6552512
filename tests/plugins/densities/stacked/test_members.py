import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour_plugins.densities.stacked import (
    BoostedDensity,
    NeighbourDensity,
    NetworkDensity,
    ShrunkenMixture,
)
from quantour_plugins.densities.stacked.folds import make_folds

MEMBERS = [NetworkDensity(), NeighbourDensity(), BoostedDensity(), ShrunkenMixture(8)]
each_member = pytest.mark.parametrize("member", MEMBERS, ids=lambda m: type(m).__name__)


def curved(n, seed):
    """Rows in odd units, and their true log density."""
    rng = np.random.default_rng(seed)
    x, noise = rng.uniform(-2, 2, (n, 1)), rng.standard_normal((n, 2))
    scale = 0.25 * np.exp(0.4 * x) * [1, 1000]
    Y = np.hstack([np.sin(2 * x), 1000 * x**2]) + 1e5 + scale * noise
    return 50 * x + 1e4, Y, (stats.norm.logpdf(noise) - np.log(scale)).sum(axis=1)


@each_member
def test_comes_close_to_the_true_density(member):
    X, Y, _ = curved(1200, 0)
    X_new, Y_new, truth = curved(2000, 1)
    found = member.fit(X, Y, np.ones(1200)).log_density(X_new, Y_new[:, None])[:, 0]
    assert -0.01 < (truth - found).mean() < 0.15


@each_member
def test_held_out_scores_do_not_flatter_a_fit_to_noise(member):
    rng = np.random.default_rng(0)
    sample = qt.Sample(rng.normal(size=(300, 12)), rng.normal(size=(300, 2)), np.ones(300), (0, 1))
    scores = member.cross_fit(sample, make_folds(sample.units, 0), 0)[1]
    assert scores.mean() < stats.norm.logpdf(sample.Y).sum(axis=1).mean() + 0.02


@each_member
def test_weights_move_the_mass(member):
    rng = np.random.default_rng(0)
    side = rng.choice([-1, 1], (1000, 1))
    X, Y = rng.standard_normal((1000, 1)), 4 * side + rng.standard_normal((1000, 1))
    weights = np.where(side[:, 0] > 0, 1.6, 0.4)
    draws = member.fit(X, Y, weights / weights.mean()).sample(X[:200], 100, rng)
    assert (draws > 0).mean() == pytest.approx(
        weights[side[:, 0] > 0].sum() / weights.sum(), abs=0.05
    )


@each_member
def test_works_without_covariates(member):
    X, Y = np.empty((500, 0)), np.random.default_rng(0).standard_normal((1000, 2))
    found = member.fit(X, Y[:500], np.ones(500)).log_density(X, Y[500:, None]).mean()
    assert found > -2 * stats.norm.entropy() - 0.15


def test_neighbours_learn_a_hundred_categories_that_a_smooth_fit_cannot():
    rng = np.random.default_rng(0)
    places, effects = rng.standard_normal((100, 3)), rng.standard_normal((100, 2))
    group = rng.integers(100, size=2000)
    X, Y = places[group], effects[group] + 0.1 * rng.standard_normal((2000, 2))
    rows = qt.Sample(X[:1500], Y[:1500], np.ones(1500), (0, 1), groups=np.arange(1500))
    density = NeighbourDensity().fit_sample(rows)
    best = -2 * stats.norm(scale=0.1).entropy()
    assert np.median(density.log_density(X[1500:], Y[1500:, None])) > best - 0.3


def test_a_sparse_network_ignores_idle_covariates():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2500, 40))
    Y = np.sin(2 * X[:, :1]) * X[:, 1:2] + 0.3 * rng.standard_normal((2500, 1))
    density = NetworkDensity(sparsity=2).fit(X[:1500], Y[:1500], np.ones(1500))
    found = density.log_density(X[1500:], Y[1500:, None]).mean()
    assert found > -stats.norm(scale=0.3).entropy() - 0.25


def test_boosting_finds_each_responses_own_steps_and_kinks():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2500, 8))
    signal = (X[:, :4] > 0) + np.abs(X[:, 4:])
    Y = signal + 0.3 * rng.standard_normal((2500, 4))
    density = BoostedDensity().fit(X[:1500], Y[:1500], np.ones(1500))
    error = density.sample(X[1500:], 400, rng).mean(axis=1) - signal[1500:]
    assert np.abs(error).mean() < 0.13


@pytest.mark.parametrize(
    ("member", "name"),
    [
        (NetworkDensity(width=0), "width"),
        (NeighbourDensity(0), "n_neighbors"),
        (NeighbourDensity(97), "n_neighbors"),
        (ShrunkenMixture(2.5), "n_components"),
    ],
)
def test_bad_settings_are_named(member, name):
    with pytest.raises(ValueError, match=name):
        member.fit(*curved(50, 0)[:2], np.ones(50))


@each_member
def test_a_saved_member_predicts_the_same(member, tmp_path):
    X, Y, _ = curved(100, 0)
    fitted = member.fit(X, Y, np.ones(100))
    qt.save(fitted, tmp_path / "member.qtr")
    found = qt.load(tmp_path / "member.qtr").log_density(X, Y[:, None])
    np.testing.assert_array_equal(found, fitted.log_density(X, Y[:, None]))
