"""The loop over sweeps, compiled whole."""

import numpy as np
from numpy.random import Generator

import quantour as qt
from quantour_plugins.densities.gibbs.allocation import allocate
from quantour_plugins.densities.gibbs.conditionals import (
    draw_center,
    draw_concentrations,
    draw_covariances,
    draw_means,
    draw_scale,
    draw_shrinkage,
    draw_slope_pooling,
    draw_slopes,
    draw_weights,
)
from quantour_plugins.densities.gibbs.state import Draws, Hyperparameters, Rows, State, Statistics
from quantour_plugins.densities.gibbs.variates import exact


@exact
def run_sweeps(
    rng: Generator,
    rows: Rows,
    prior: Hyperparameters,
    state: State,
    n_sweeps: int,
    kept: qt.Indices,
    draws: Draws,
) -> None:
    """Advance `state` by `n_sweeps`, and write those numbered in `kept`, rising, to `draws`."""
    n_components, n_modelled, n_regressors = state.slopes.shape
    width = 1 + n_regressors + n_modelled
    statistics = Statistics(
        np.empty((n_components, n_modelled)), np.empty((n_components, width, width))
    )
    probes, slot = np.empty(draws.probes.shape[1]), 0
    for sweep in range(n_sweeps):
        log_likelihood = allocate(rng, rows, state, statistics, probes)
        if slot < len(kept) and sweep == kept[slot]:
            _copy(state.log_weights, draws.log_weights[slot])
            _copy(state.means, draws.means[slot])
            _copy(state.slopes, draws.slopes[slot])
            _copy(state.roots, draws.roots[slot])
            _copy(probes, draws.probes[slot])
            draws.log_likelihood[slot], draws.n_occupied[slot] = log_likelihood, 0
            for m in range(n_components):
                draws.n_occupied[slot] += statistics.products[m, 0, 0] > 0
            slot += 1

        draw_weights(rng, state, statistics)
        draw_concentrations(rng, state, prior)
        draw_means(rng, state, statistics, prior)
        draw_shrinkage(rng, state, prior)
        draw_center(rng, state, prior)
        if n_regressors > 0:
            if prior.slope_spread > 0:
                draw_slope_pooling(rng, state, statistics, prior)
            draw_slopes(rng, state, statistics)
        if prior.scale_degrees > 0:
            draw_scale(rng, state, statistics, prior)
        draw_covariances(rng, state, statistics, prior)


@exact
def _copy(source: qt.Array, target: qt.Array) -> None:
    # Assigning to a slice would compile Numba's broadcasting and its error messages.
    for i in range(source.size):
        target.flat[i] = source.flat[i]
