"""Geweke's test: drawing data and sweeping in turn must leave the prior as it is."""

import numpy as np
import pytest
from scipy import stats

from quantour_plugins.densities.gibbs import MixturePrior, conditionals, sweep
from quantour_plugins.densities.gibbs.latent import draw_latent, draw_truncated
from quantour_plugins.densities.gibbs.state import Draws, Latent, Rows, Scratch, State

M, K, G, N = 3, 2, 2, 6
X = np.random.default_rng(0).normal(size=(N, G)) * 0.5 + 0.3
LIMIT = 4.5

SHARED = {
    "concentration_shape": 2.0,
    "concentration_rate": 1.5,
    "shrinkage_shape": 2.0,
    "shrinkage_rate": 4.0,
    "data_range": 1.3,
    "center_variance": 0.4,
    "slope_variance": 0.3,
    "degrees": 6.0,
}
PRIORS = {
    "learnt": MixturePrior(**SHARED, slope_spread=0.3, mean_scale=5.0, scale_degrees=8.0),
    "fixed": MixturePrior(**SHARED, slope_spread=None, center=[1, -0.5], scale=[[5, 2], [2, 3]]),
}


def wishart_factors(rng, degrees, scales):
    normals = rng.normal(size=(*scales.shape[:-1], int(degrees)))
    return np.linalg.cholesky(scales) @ normals


def draw_prior(prior, rng, size):
    """Draw states forwards, sharing no code with the sampler."""
    rho = rng.gamma(prior.concentration_shape, 1 / (prior.concentration_rate * M), (size, M))
    logs = stats.loggamma.rvs(rho, random_state=rng)
    shrinkage = rng.gamma(prior.shrinkage_shape, 1 / prior.shrinkage_rate, (size, K))
    center = rng.normal(prior.center, prior.center_variance**0.5, (size, K))
    means = rng.normal(center[:, None], prior.data_range * shrinkage[:, None] ** 0.5, (size, M, K))
    slope_center, variances = np.zeros((size, K, G)), np.full((size, G), prior.slope_variance)
    if prior.slope_spread:
        slope_center = rng.normal(0, prior.slope_variance**0.5, (size, K, G))
        variances = prior.slope_spread**2 / rng.exponential(size=(size, G))
    slopes = rng.normal(slope_center[:, None], variances[:, None, None] ** 0.5, (size, M, K, G))
    scale = np.tile(prior.scale or np.eye(K) * prior.mean_scale, (size, 1, 1))
    if not prior.scale:
        factors = wishart_factors(rng, prior.scale_degrees, scale / prior.scale_degrees)
        scale = factors @ factors.mT
    factors = wishart_factors(rng, prior.degrees, np.linalg.inv(scale)[:, None].repeat(M, 1))
    roots = np.tril(np.linalg.inv(np.linalg.cholesky(np.linalg.inv(factors @ factors.mT))))
    logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return State(logs, means, slopes, roots, rho, shrinkage, center, slope_center, variances, scale)


def draw_data(states, rng):
    size = len(states.means)
    labels = (states.log_weights[:, None] + rng.gumbel(size=(size, N, M))).argmax(axis=-1)
    own = np.arange(size)[:, None], labels
    noise = np.linalg.solve(states.roots[own], rng.normal(size=(size, N, K, 1)))
    return states.means[own] + (states.slopes[own] @ X[..., None] + noise)[..., 0]


def features(states, Y):
    """Bounded functions of the parameters, alone, in pairs and with the data."""
    residuals = Y[:, :, None] - states.means[:, None] - np.einsum("smkg,ng->snmk", states.slopes, X)
    distances = (np.einsum("smjk,snmk->snmj", states.roots, residuals) ** 2).sum(axis=-1)
    peaks = states.log_weights + np.log(np.diagonal(states.roots, 0, 2, 3)).sum(axis=-1)
    by_component = [
        np.exp(states.log_weights),
        states.log_weights * states.concentrations,
        states.means,
        states.means - states.center[:, None],
        states.slopes,
        states.slopes - states.slope_center[:, None],
        states.roots,
        states.roots @ states.scale[:, None] @ states.roots.mT / 6,
        np.log(states.concentrations),
    ]
    shared = [states.shrinkage, states.center, states.slope_center, states.slope_variances]
    fit = np.logaddexp.reduce(peaks[:, None] - distances / 2, axis=-1).mean(axis=1) / 3
    parts = [*by_component, *(a[:, None] for a in (*shared, states.scale / 5, fit))]
    columns = [(np.tanh(a) ** power).mean(axis=1) for a in parts for power in (1, 2)]
    return np.column_stack([column.reshape(len(Y), -1) for column in columns])


def largest_z(prior, size, run=sweep.run_sweeps, believed=None, n_rounds=4, n_sweeps=4):
    """Run many short chains from the prior: their ends are independent, so the z-test is exact."""
    rng = np.random.default_rng(1)
    states = State(*map(np.ascontiguousarray, draw_prior(prior, rng, size)))
    hyperparameters = (believed or prior).hyperparameters(np.ones(K))
    rows = Rows.empty(N, 1 + G + K)
    rows.blocks[0, : 1 + G, :N] = [np.ones(N), *X.T]
    read_only = Rows(rows.blocks.view(), N)
    read_only.blocks.flags.writeable = False
    chains = [State(*arrays) for arrays in zip(*states, strict=True)]
    unkept = Scratch.empty(chains[0]), np.full(n_sweeps, -1), Draws.empty(0, chains[0])
    for _ in range(n_rounds):
        Y = draw_data(states, rng)
        for state, y in zip(chains, Y, strict=True):
            rows.blocks[0, 1 + G :, :N] = y.T
            run(rng, read_only, hyperparameters, state, *unkept)
    Y = np.array(getattr(run, "completed", Y)[-size:])
    forward = draw_prior(prior, rng, 3 * size)
    after, before = features(states, Y), features(forward, draw_data(forward, rng))
    error = np.sqrt(after.var(axis=0) / len(after) + before.var(axis=0) / len(before))
    return np.max(np.abs(after.mean(axis=0) - before.mean(axis=0)) / (error + 1e-9))


@pytest.mark.parametrize("name", PRIORS)
def test_the_sampler_keeps_the_joint_distribution(name):
    assert largest_z(PRIORS[name], 8000) < LIMIT


def test_a_metropolis_step_without_its_jacobian_is_caught():
    # Leaving out the Jacobian is the same as lowering the shape by 1 in that step alone.
    believed = PRIORS["learnt"].with_params(concentration_shape=1.0)
    assert largest_z(PRIORS["learnt"], 1000, believed=believed) > LIMIT


def doubled(statistics):
    return statistics._replace(products=2 * statistics.products)


BROKEN = {
    "draw_weights": lambda state, sums: (state._replace(concentrations=np.ones(M)), sums),
    "draw_means": lambda state, sums, prior: (state._replace(center=np.zeros(K)), sums, prior),
    "draw_shrinkage": lambda state, prior: (state, prior._replace(shrinkage_rate=2.0)),
    "draw_center": lambda state, prior: (state, prior._replace(center_precision=0.0)),
    "draw_slope_pooling": lambda state, sums, prior: (
        state,
        sums,
        prior._replace(slope_spread=0.5),
    ),
    "draw_slopes": lambda state, sums: (state._replace(slope_center=np.zeros((K, G))), sums),
    "draw_scale": lambda state, sums, prior: (state, sums, prior._replace(degrees=4.0)),
    "draw_covariances": lambda state, sums, prior: (state, doubled(sums), prior),
}


@pytest.mark.parametrize("name", [None, *BROKEN])
def test_only_a_broken_conditional_is_caught(name, monkeypatch):
    prior = PRIORS["learnt"].hyperparameters(np.ones(K))

    def allocate(rng, rows, state, scratch, scored):
        """Allocations are slow uncompiled, but a compiled sweep of a copy begins with them."""
        copy, unkept = State(*map(np.array, state)), (np.full(1, -1), Draws.empty(0, state))
        sweep.run_sweeps(rng, rows, prior, copy, scratch, *unkept)

    run = sweep.run_sweeps.py_func
    largest_z(PRIORS["learnt"], 2)  # Compile before anything is replaced.
    monkeypatch.setattr(sweep, "draw_allocations", allocate)
    if name:
        right = getattr(conditionals, name)
        monkeypatch.setattr(conditionals, name, lambda rng, *args: right(rng, *BROKEN[name](*args)))
    z = largest_z(PRIORS["learnt"], 500, run, n_rounds=3, n_sweeps=2)
    assert (z > LIMIT) == bool(name), z


def with_censoring(limits):
    """Return sweeps that see only which side of a limit the first response is on."""

    def run(rng, rows, prior, state, scratch, slots, draws):
        own = Rows.empty(N, 1 + G + K)
        own.blocks[:] = rows.blocks
        low = own.blocks[0, 1 + G, :N] < 0.3
        lower, upper = np.where(low, -np.inf, limits[0]), np.where(low, limits[1], np.inf)
        # Every third row lacks its second response too.
        cells = [(i, 0, lower[i], upper[i]) for i in range(N)]
        cells += [(i, 1, -np.inf, np.inf) for i in range(0, N, 3)]
        latent = Latent(*map(np.array, zip(*sorted(cells), strict=True)))
        view = Rows(own.blocks.view(), N)
        view.blocks.flags.writeable = False
        for slot in slots[:, None]:
            draw_latent(rng, own.blocks, latent, state)
            sweep.run_sweeps(rng, view, prior, state, scratch, slot, draws)
        run.completed.append(own.blocks[0, 1 + G :, :N].T.copy())

    run.completed = []
    return run


def test_the_sampler_keeps_the_joint_distribution_with_censoring():
    assert largest_z(PRIORS["learnt"], 3000, with_censoring([0.3, 0.3]), n_rounds=2) < LIMIT


def test_latent_values_drawn_past_their_limit_are_caught():
    assert largest_z(PRIORS["learnt"], 1000, with_censoring([2.0, 2.0]), n_rounds=2) > LIMIT


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (-1, 0.4), (0.2, 5), (6, np.inf), (-9, -8.9)])
def test_truncated_normal_draws(ends):
    rng = np.random.default_rng(0)
    draws = [draw_truncated(rng, *map(float, ends)) for _ in range(4000)]
    assert stats.kstest(draws, stats.truncnorm(*ends).cdf).pvalue > 1e-3
