"""The loop over sweeps, compiled whole."""

from numpy.random import Generator

import quantour as qt
from quantour.kernels import in_order, short_loops, unowned
from quantour_plugins.densities.gibbs import conditionals
from quantour_plugins.densities.gibbs.allocation import draw_allocations
from quantour_plugins.densities.gibbs.state import (
    Draws,
    Hyperparameters,
    Rows,
    Scratch,
    State,
    Statistics,
)


@in_order
def run_sweeps(
    rng: Generator,
    rows: Rows,
    prior: Hyperparameters,
    state: State,
    scratch: Scratch,
    slots: qt.Indices,
    draws: Draws,
) -> None:
    """Advance `state` by a sweep for each slot, and write it there in `draws` unless that is -1."""
    short_loops()
    rng, rows, prior, state, scratch, draws = unowned((rng, rows, prior, state, scratch, draws))
    statistics = scratch.statistics
    for slot in slots:
        log_likelihood = draw_allocations(rng, rows, state, scratch, slot >= 0)
        if slot >= 0:
            _keep(state, statistics, log_likelihood, draws, slot)
        conditionals.draw_weights(rng, state, statistics)
        conditionals.draw_concentrations(rng, state, prior)
        conditionals.draw_means(rng, state, statistics, prior)
        conditionals.draw_shrinkage(rng, state, prior)
        conditionals.draw_center(rng, state, prior)
        if state.slopes.size:
            if prior.slope_spread > 0:
                conditionals.draw_slope_pooling(rng, state, statistics, prior)
            conditionals.draw_slopes(rng, state, statistics)
        if prior.scale_degrees > 0:
            conditionals.draw_scale(rng, state, statistics, prior)
        conditionals.draw_covariances(rng, state, statistics, prior)


@in_order
def _keep(
    state: State, statistics: Statistics, log_likelihood: float, draws: Draws, slot: int
) -> None:
    short_loops()
    # Assigning to slices would compile Numba's broadcasting and its error messages.
    n_components, n_modelled, n_regressors = state.slopes.shape
    draws.log_likelihood[slot] = log_likelihood
    for m in range(n_components):
        draws.counts[slot, m] = statistics.products[m, 0, 0]
        draws.log_weights[slot, m] = state.log_weights[m]
        for k in range(n_modelled):
            draws.means[slot, m, k] = state.means[m, k]
            for g in range(n_regressors):
                draws.slopes[slot, m, k, g] = state.slopes[m, k, g]
            for j in range(n_modelled):
                draws.roots[slot, m, k, j] = state.roots[m, k, j]
