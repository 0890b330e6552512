import attrs
import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import quantour as qt
from quantour.mixtures import (
    FixedMixture,
    MixtureDraws,
    RowMixtures,
    pool,
    split_covariates,
)
from quantour.mixtures.em import Regression
from quantour.mixtures.tails import contrasts
from quantour.transforms.ties import spread_ties


def random_rows(m, M=3, k=2):
    rng = np.random.default_rng(m)
    roots = rng.normal(size=(k, M, m, m + 2))
    return RowMixtures(rng.dirichlet(np.ones(M), k), rng.normal(size=(k, M, m)), roots @ roots.mT)


def posterior(D):
    """Noisy copies of three components under shuffled labels; x0 is linear and x1 joint."""
    rng = np.random.default_rng(0)
    labels = np.array([rng.permutation(3) for _ in range(D)])
    shapes = [(3, 3), (3, 3, 1), (3, 3, 6)]
    means, slopes, roots = (
        rng.normal(size=shape)[labels] + 0.04 * rng.normal(size=(D, *shape)) for shape in shapes
    )
    weights = rng.dirichlet([300] * 3, D)
    return MixtureDraws(weights, means, slopes, roots @ roots.mT / 3, joint=[1], linear=[0])


def pooled_log_density(draws, regressor, values, columns):
    terms = [
        np.log(draws.weights[at])
        + stats.multivariate_normal.logpdf(
            values,
            (draws.intercepts[at] + draws.slopes[at][:, 0] * regressor)[columns],
            draws.covariances[at][np.ix_(columns, columns)],
        )
        for at in np.ndindex(draws.weights.shape)
    ]
    return logsumexp(terms, axis=0)


@pytest.mark.parametrize("shared", [False, True], ids=["own slopes", "shared slopes"])
@pytest.mark.parametrize(("D", "tolerance"), [(1, 1e-10), (200, 0.02)])
def test_conditioning_is_the_ratio_of_joint_densities(D, tolerance, shared):
    draws, x = posterior(D), np.array([[0.7, -0.4]])
    if shared:
        draws = attrs.evolve(draws, slopes=np.broadcast_to(draws.slopes[0, 0], draws.slopes.shape))
    density = FixedMixture(draws_=draws)
    Y = density.sample(x, 200, np.random.default_rng(1))[0]
    values = np.column_stack([np.full(len(Y), x[0, 1]), Y])

    def log(*columns):
        return pooled_log_density(draws, x[0, 0], values[:, columns], list(columns))

    given = np.column_stack([x.repeat(len(Y), axis=0), Y[:, 1]])
    for ours, expected in [
        (density.log_density(x, Y[None]), log(0, 1, 2) - log(0)),
        (density.marginal([1]).log_density(x, Y[None, :, 1:]), log(0, 2) - log(0)),
        (density.condition([1]).log_density(given, Y[:, None, :1]), log(0, 1, 2) - log(0, 2)),
    ]:
        assert np.abs(ours.ravel() - expected).mean() < tolerance
    assert density.components(x).weights.size <= 64


@pytest.mark.parametrize("m", [2, 4])
def test_merging_keeps_the_peak_of_a_posterior_whose_covariances_vary(m):
    rng, D, levels = np.random.default_rng(0), 3000, np.array([0.2, 0.5, 0.8])
    covariances = stats.invwishart.rvs(30, 30 * np.eye(m), D, rng)[:, None]
    draws = MixtureDraws(np.ones((D, 1)), np.zeros((D, 1, m)), np.zeros((D, 1, m, 0)), covariances)
    whole = (rng.normal(size=(D, 100, m)) @ np.linalg.cholesky(covariances[:, 0]).mT).reshape(-1, m)
    merged = FixedMixture(draws_=draws).at(np.empty((1, 0)))
    own = merged.log_density(merged.sample(300_000, rng))
    inside = np.quantile(own, 1 - levels) <= merged.log_density(whole[None]).T
    np.testing.assert_allclose(inside.mean(axis=0), levels, atol=0.004)


def test_a_light_flat_member_does_not_sharpen_its_group():
    factors = np.array([np.eye(2), [[1, 0], [1, 1e-8]]])
    assert not contrasts(factors, np.array([1, 1e-4]), np.array([0, 2])).any()


def test_far_queries_have_finite_weights():
    weights = FixedMixture(draws_=posterior(50)).components(np.array([[0, 1e4]])).weights
    assert weights.sum() == pytest.approx(1)


def test_posterior_quantiles_are_those_of_each_draw():
    density, X, levels = FixedMixture(draws_=posterior(4)), np.eye(2), np.array([0.3, 0.9])
    each = [draw.at(X).quantile(1, levels, 0) for draw in density.posterior_draws()]
    np.testing.assert_allclose(density.posterior_quantiles(X, 1, levels, 0), each, atol=1e-9)


@pytest.mark.parametrize(("m", "size"), [(1, 1024), (2, 3072), (3, 4096), (10, 8192)])
def test_cubature_ranks_like_independent_draws(m, size):
    rows, shares = random_rows(m, k=4), np.array([0.05, 0.5, 0.8])
    _, logs, masses = rows.cubature(size)
    thresholds = np.quantile(logs, shares, axis=1, weights=masses, method="inverted_cdf")
    drawn = rows.log_density(rows.sample(100_000, np.random.default_rng(0)))
    errors = (drawn < thresholds[..., None]).mean(axis=-1) - shares[:, None]
    assert np.sqrt(np.mean(errors**2)) < 0.005


@pytest.mark.parametrize("m", [1, 2, 3, 4, 9])
def test_cubature_densities_hold_for_a_far_cluster_a_million_times_tighter(m):
    rows = random_rows(m, k=1)
    means = rows.means + np.array([[0], [0], [300]])
    covariances = rows.covariances * np.array([1, 1, 1e-12])[:, None, None]
    points, logs, _ = RowMixtures(rows.weights, means, covariances).cubature(1024)
    parts = map(stats.multivariate_normal, means[0], covariances[0])
    expected = logsumexp([part.logpdf(points[0]) for part in parts], 0, rows.weights.T)
    np.testing.assert_allclose(logs[0], expected, atol=1e-3)


@pytest.mark.parametrize("m", [1, 3])
def test_derivatives_match_finite_differences(m):
    rows, points = random_rows(m), np.random.default_rng(0).normal(size=(10, m))
    owners = np.arange(10) % 2
    differenced = qt.Distributions.derivatives(rows, owners, points)
    for exact, expected in zip(rows.derivatives(owners, points), differenced, strict=True):
        np.testing.assert_allclose(exact, expected, atol=1e-3)


def test_a_covariance_that_rounding_left_singular_is_still_drawn_from():
    rows = RowMixtures(np.ones((1, 1)), np.zeros((1, 1, 2)), np.ones((1, 1, 2, 2)))
    first, second = rows.sample(100, np.random.default_rng(0))[0].T
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_quantiles_invert_the_distribution_function():
    weights, means, scales = np.array([[0.3, 0.7], [0, 300], [1, 1e-3]])
    rows = RowMixtures(weights[None], means[None, :, None], scales[None, :, None, None] ** 2)
    levels = np.array([1e-6, 0.2, 0.31, 0.999])
    reached = stats.norm.cdf(rows.quantile(0, levels).T, means, scales) @ weights
    np.testing.assert_allclose(reached, levels, rtol=1e-7)


@pytest.mark.parametrize("m", [1, 2, 3])
def test_cell_probabilities_match_scipy(m):
    rows, axis = random_rows(m), np.linspace(-6, 6, 25)
    cells = rows.cell_probabilities(0, np.array([axis] * m))
    parts = map(stats.multivariate_normal, rows.means[0], rows.covariances[0])
    boxes = [part.cdf(np.full(m, axis[14]), lower_limit=np.full(m, axis[9])) for part in parts]
    assert cells[(slice(9, 14),) * m].sum() == pytest.approx(rows.weights[0] @ boxes, abs=1e-4)


def test_cells_of_a_thin_slanted_component_match_counted_draws():
    rows = RowMixtures(np.ones((1, 1)), np.zeros((1, 1, 3)), [[0.999 + 0.001 * np.eye(3)]])
    edges = np.linspace([-4, -5, -4.2], [4, 4, 4.5], 17).T
    counts = np.histogramdd(rows.sample(400_000, np.random.default_rng(0))[0], edges)[0]
    np.testing.assert_allclose(rows.cell_probabilities(0, edges), counts / 400_000, atol=0.002)


def test_em_gives_each_far_group_its_own_weighted_least_squares():
    rng = np.random.default_rng(0)
    group, x, weights = (
        rng.integers(2, size=40_000),
        rng.normal(size=(40_000, 1)),
        rng.random(40_000),
    )
    noise = rng.normal(size=(40_000, 2))
    Y = 1e6 + np.where(group[:, None], 100 + x * [1, 2] + 1e-3 * noise, noise - x)
    fit = Regression(Y, x, weights).maximise(
        np.where(np.arange(40_000) < 50, 0, group), 20, 1e-9, 2
    )
    for c in range(2):
        rows = group == c
        slopes, intercepts = np.polyfit(x[rows, 0], Y[rows], 1, w=weights[rows] ** 0.5)
        spread = np.cov(Y[rows] - x[rows] * slopes, rowvar=False, bias=True, aweights=weights[rows])
        np.testing.assert_allclose(fit.draws.intercepts[0, c], intercepts, 0, 1e-6)
        np.testing.assert_allclose(fit.draws.slopes[0, c, :, 0], slopes, 0, 1e-6)
        np.testing.assert_allclose(fit.draws.covariances[0, c], spread, 0, 1e-3 * spread.max())


def test_auto_keeps_the_least_linear_continuous_covariates():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(3, size=1000), rng.normal(size=(1000, 4))])
    Y = 5 * X[:, [1]] + X[:, [2]] ** 2 + np.exp(X[:, [4]]) * rng.normal(size=(1000, 1))
    assert split_covariates(X, Y, "auto") == ((1, 2, 3, 4), (0,))
    assert split_covariates(X, Y, "auto", most=2) == ((2, 4), (0, 1, 3))


def test_ties_are_spread_over_their_step_and_other_values_stay():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 2))
    values[:, 0], values[:1000, 1] = values[:, 0].round(), 0
    moved = spread_ties(values, rng) - values
    assert 0.49 < np.abs(moved[:, 0]).max() <= 0.5
    assert moved[:1000, 1].std() > 0.05
    assert not moved[1000:, 1].any()


def test_a_tie_is_spread_by_its_weight_as_by_its_copies():
    values = np.random.default_rng(0).uniform(size=(4000, 1))
    values[:200], weights = 0.5, np.where(np.arange(4000) < 200, 5.0, 1)
    weighted = spread_ties(values, np.random.default_rng(1), weights)
    copied = spread_ties(values.repeat(weights.astype(int), axis=0), np.random.default_rng(1))
    assert np.ptp(weighted[:200]) == pytest.approx(np.ptp(copied[:1000]), rel=0.05)


@pytest.mark.parametrize("m", [3, 200])
def test_rows_are_conditioned_by_the_textbook_formulas(m):
    rows, given, rest = random_rows(m), [2, 0], [1, *range(3, m)]
    values, at = np.array([[0.3, -1.0], [2.0, 0.5]]), np.array([[-1.0, 0.4, 9.0]] * 2)
    conditional = rows.condition(given, values)
    for r in range(2):
        odds, below = [], []
        for weight, mean, S in zip(
            rows.weights[r], rows.means[r], rows.covariances[r], strict=True
        ):
            known, cross = S[np.ix_(given, given)], S[rest[-1], given]
            slope = np.linalg.solve(known, cross)
            centre = mean[rest[-1]] + slope @ (values[r] - mean[given])
            odds.append(weight * stats.multivariate_normal.pdf(values[r], mean[given], known))
            below.append(
                stats.norm.cdf(at[r], centre, (S[rest[-1], rest[-1]] - slope @ cross) ** 0.5)
            )
        expected = np.average(below, axis=0, weights=odds)
        np.testing.assert_allclose(conditional.cdf(m - 3, at)[r], expected)
        np.testing.assert_allclose(conditional.marginal([m - 3]).cdf(0, at)[r], expected)


def test_giving_nothing_changes_nothing():
    rows = random_rows(3)
    np.testing.assert_allclose(rows.condition([], np.empty((2, 0))).covariances, rows.covariances)


def test_arrays_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="must have the shapes"):
        RowMixtures(np.ones((2, 1)), np.zeros((2, 1, 2)), np.eye(2)[None, None])


class Heavy(qt.Density):
    """Independent Student-t responses around x, which count the points that they are asked for."""

    drawn = 0

    def fit(self, X, Y, sample_weight):
        return self

    def log_density(self, X, Y):
        return stats.t.logpdf(Y - X[:, None], 4).sum(axis=-1)

    def sample(self, X, size, rng):
        self.drawn += len(X) * size
        return X[:, None] + rng.standard_t(4, (len(X), size, 2))


def test_a_pool_of_mixtures_and_a_strangers_density_is_their_average():
    X, shares, levels = np.array([[1.0], [-2.0]]), np.array([0.5, 0.2, 0.3]), [0.01, 0.5, 0.9]
    heavy, normals = Heavy(), [random_rows(2), random_rows(2, M=1)]
    pooled = pool([normals[0], heavy.at(X), normals[1]], np.tile(shares, (2, 1)), shares)
    _, logs, masses = pooled.cubature(4096, 0)
    by_the_pool, heavy.drawn = heavy.drawn, 0
    heavy.at(X).cubature(4096, 0)
    assert by_the_pool < heavy.drawn / 20

    rng, (a, b, c) = np.random.default_rng(0), (200_000 * shares).astype(int)
    draws = np.hstack(
        [normals[0].sample(a, rng), heavy.sample(X, b, rng), normals[1].sample(c, rng)]
    )
    each = normals[0].log_density(draws), heavy.log_density(X, draws), normals[1].log_density(draws)
    drawn = logsumexp(each, 0, shares[:, None, None])
    np.testing.assert_allclose(pooled.take([1]).log_density(draws[1:]), drawn[1:])
    thresholds = np.quantile(logs, levels, axis=1, weights=masses, method="inverted_cdf")
    np.testing.assert_allclose((drawn < thresholds[..., None]).mean(-1).T, [levels] * 2, atol=0.008)
    quantiles = pooled.quantile(1, np.array(levels), 0)
    np.testing.assert_allclose(
        (draws[..., 1:] < quantiles[:, None]).mean(1), [levels] * 2, atol=0.003
    )
    np.testing.assert_allclose(pooled.cdf(1, quantiles), [levels] * 2, atol=1e-4)


def test_a_pool_of_mixtures_is_a_mixture():
    parts, shares = [random_rows(2), random_rows(2, M=1)], np.array([[0.25, 0.75], [1.0, 0.0]])
    expected = np.hstack([parts[0].weights * shares[:, :1], shares[:, 1:]])
    np.testing.assert_allclose(pool(parts, shares, np.ones(2)).weights, expected, atol=1e-12)
