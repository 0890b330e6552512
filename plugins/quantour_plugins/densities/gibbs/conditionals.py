"""One function for each full conditional. Each overwrites its own part of the state."""

import math

import numpy as np
from numpy.random import Generator

from quantour.kernels import in_order, short_loops
from quantour_plugins.densities.gibbs.state import Hyperparameters, State, Statistics
from quantour_plugins.densities.gibbs.variates import (
    add_square,
    draw_gig,
    draw_log_gamma,
    draw_normal,
    draw_wishart_root,
)

# A share of each sum of squares that is added to it, so that rows in an exact linear relation
# still give a covariance that can be factorised.
RIDGE = 1e-10


@in_order
def draw_weights(rng: Generator, state: State, statistics: Statistics) -> None:
    """κ ~ Dirichlet(ρ + N)."""
    short_loops()
    logs, top, mass = state.log_weights, -math.inf, 0.0
    for m in range(len(logs)):
        logs[m] = draw_log_gamma(rng, state.concentrations[m] + statistics.products[m, 0, 0])
        top = max(top, logs[m])
    for m in range(len(logs)):
        mass += math.exp(logs[m] - top)
    for m in range(len(logs)):
        logs[m] -= top + math.log(mass)


@in_order
def draw_concentrations(rng: Generator, state: State, prior: Hyperparameters) -> None:
    """Move all log ρ_m by one Metropolis step on Dirichlet(κ; ρ) Π Gamma(ρ_m; a₁, a₂M)."""
    short_loops()
    current, size = state.concentrations, len(state.concentrations)
    stride = 2.4 / math.sqrt(size * (prior.concentration_shape + 1))
    proposal, log_ratio, old_sum, new_sum = np.empty(size), 0.0, 0.0, 0.0
    for m in range(size):
        jump = stride * rng.standard_normal()
        proposal[m] = current[m] * math.exp(jump)
        # The Jacobian of the logarithm turns the prior's power a₁ - 1 into a₁.
        log_ratio += prior.concentration_shape * jump
        rate = prior.concentration_rate * size - state.log_weights[m]
        log_ratio -= rate * (proposal[m] - current[m])
        log_ratio -= math.lgamma(proposal[m]) - math.lgamma(current[m])
        old_sum, new_sum = old_sum + current[m], new_sum + proposal[m]
    if math.log(1 - rng.random()) < log_ratio + math.lgamma(new_sum) - math.lgamma(old_sum):
        for m in range(size):
            current[m] = proposal[m]


@in_order
def draw_means(
    rng: Generator, state: State, statistics: Statistics, prior: Hyperparameters
) -> None:
    """μ_m ~ N(P⁻¹h, P⁻¹), with P = V₀⁻¹ + N_m Σ_m⁻¹ and h = V₀⁻¹v₀ + Σ_m⁻¹ Σ(y - B_m x)."""
    short_loops()
    n_components, n_modelled, n_regressors = state.slopes.shape
    origins, products = statistics
    precision, shift = np.empty((n_modelled, n_modelled)), np.empty(n_modelled)
    for m in range(n_components):
        precision.fill(0.0)
        shift.fill(0.0)
        add_square(state.roots[m], precision)
        for k in range(n_modelled):
            residual = products[m, 0, 1 + n_regressors + k]
            for g in range(n_regressors):
                residual -= state.slopes[m, k, g] * products[m, 0, 1 + g]
            for j in range(n_modelled):
                shift[j] += precision[k, j] * residual
                precision[k, j] *= products[m, 0, 0]
            variance = prior.ranges[k] * prior.ranges[k] * state.shrinkage[k]
            precision[k, k] += 1 / variance
            shift[k] += (state.center[k] - origins[m, k]) / variance
        draw_normal(rng, precision, shift)
        for k in range(n_modelled):
            state.means[m, k] = origins[m, k] + shift[k]


@in_order
def draw_shrinkage(rng: Generator, state: State, prior: Hyperparameters) -> None:
    """λ_k ~ GIG(b₁ - M/2, 2b₂, Σ(μ_mk - v₀k)² / R_k²)."""
    short_loops()
    n_components, n_modelled = state.means.shape
    power = prior.shrinkage_shape - n_components / 2
    for k in range(n_modelled):
        spread = 0.0
        for m in range(n_components):
            gap = (state.means[m, k] - state.center[k]) / prior.ranges[k]
            spread += gap * gap
        state.shrinkage[k] = draw_gig(rng, power, 2 * prior.shrinkage_rate, spread)


@in_order
def draw_center(rng: Generator, state: State, prior: Hyperparameters) -> None:
    """v₀ ~ N(Σμ_m / M, V₀ / M) with V₀ = diag(R²λ), drawn towards its prior's mean, if any."""
    short_loops()
    n_components, n_modelled = state.means.shape
    for k in range(n_modelled):
        variance = prior.ranges[k] * prior.ranges[k] * state.shrinkage[k]
        shift = prior.center_precision * prior.center[k]
        for m in range(n_components):
            shift += state.means[m, k] / variance
        precision = prior.center_precision + n_components / variance
        state.center[k] = shift / precision + rng.standard_normal() / math.sqrt(precision)


@in_order
def draw_slopes(rng: Generator, state: State, statistics: Statistics) -> None:
    """vec B_m ~ N, with precision Σ_m⁻¹ ⊗ X'X + I ⊗ C₀⁻¹.

    Along the eigenvectors of Σ_m⁻¹ this falls into K independent regressions of G unknowns.
    """
    short_loops()
    n_components, n_modelled, n_regressors = state.slopes.shape
    origins, products = statistics
    noise = np.empty((n_modelled, n_modelled))
    precision, shift = np.empty((n_regressors, n_regressors)), np.empty(n_regressors)
    for m in range(n_components):
        if products[m, 0, 0] == 0:
            for k in range(n_modelled):
                for g in range(n_regressors):
                    gap = math.sqrt(state.slope_variances[g]) * rng.standard_normal()
                    state.slopes[m, k, g] = state.slope_center[k, g] + gap
            continue
        noise.fill(0.0)
        add_square(state.roots[m], noise)
        values, vectors = np.linalg.eigh(noise)
        state.slopes[m].fill(0.0)
        for axis in range(n_modelled):
            value = max(values[axis], 0.0)
            for g in range(n_regressors):
                pull, shift[g] = 1 / state.slope_variances[g], 0.0
                for k in range(n_modelled):
                    moment = products[m, 1 + g, 1 + n_regressors + k]
                    moment -= products[m, 1 + g, 0] * (state.means[m, k] - origins[m, k])
                    shift[g] += vectors[k, axis] * (
                        value * moment + pull * state.slope_center[k, g]
                    )
                for h in range(g + 1):
                    precision[g, h] = value * products[m, 1 + g, 1 + h]
                precision[g, g] += pull
            draw_normal(rng, precision, shift)
            for k in range(n_modelled):
                for g in range(n_regressors):
                    state.slopes[m, k, g] += vectors[k, axis] * shift[g]


@in_order
def draw_slope_pooling(
    rng: Generator, state: State, statistics: Statistics, prior: Hyperparameters
) -> None:
    """Draw the slopes' common mean c₀, and then their variances C₀ around it.

    Empty components are integrated out, so their slopes must be drawn next.
    """
    short_loops()
    n_components, n_modelled, n_regressors = state.slopes.shape
    for g in range(n_regressors):
        shape, rate = 1.0, prior.slope_spread * prior.slope_spread
        for k in range(n_modelled):
            precision, shift = 1 / prior.slope_variance, 0.0
            for m in range(n_components):
                if statistics.products[m, 0, 0] > 0:
                    precision += 1 / state.slope_variances[g]
                    shift += state.slopes[m, k, g] / state.slope_variances[g]
            center = shift / precision + rng.standard_normal() / math.sqrt(precision)
            state.slope_center[k, g] = center
            for m in range(n_components):
                if statistics.products[m, 0, 0] > 0:
                    gap = state.slopes[m, k, g] - center
                    shape, rate = shape + 0.5, rate + gap * gap / 2
        state.slope_variances[g] = rate / rng.standard_gamma(shape)


@in_order
def draw_covariances(
    rng: Generator, state: State, statistics: Statistics, prior: Hyperparameters
) -> None:
    """Σ_m ~ InverseWishart(s₀ + N_m, S₀ + Σrr'), with residuals r = y - μ_m - B_m x."""
    short_loops()
    n_components, n_modelled, n_regressors = state.slopes.shape
    origins, products = statistics
    first, width = 1 + n_regressors, products.shape[1]
    scatter = np.empty((n_modelled, n_modelled))
    coefficients, moments = np.empty((n_modelled, first)), np.empty(width)
    for m in range(n_components):
        for k in range(n_modelled):
            coefficients[k, 0] = state.means[m, k] - origins[m, k]
            for g in range(n_regressors):
                coefficients[k, 1 + g] = state.slopes[m, k, g]
            for a in range(width):
                moment = products[m, first + k, a]
                for b in range(first):
                    moment -= coefficients[k, b] * products[m, a, b]
                moments[a] = moment
            for j in range(k + 1):
                moment = moments[first + j]
                for b in range(first):
                    moment -= coefficients[j, b] * moments[b]
                scatter[k, j] = state.scale[k, j] + moment
            scatter[k, k] += RIDGE * products[m, first + k, first + k]
        draw_wishart_root(rng, prior.degrees + products[m, 0, 0], scatter, state.roots[m])


@in_order
def draw_scale(
    rng: Generator, state: State, statistics: Statistics, prior: Hyperparameters
) -> None:
    """S₀ ~ Wishart(g₀ + Σs₀, (g₀ E[S₀]⁻¹ + ΣΣ_m⁻¹)⁻¹), summing over occupied components.

    Empty ones would only hold S₀ back. They are integrated out, so their Σ_m must be drawn next.
    """
    short_loops()
    n_components, n_modelled = state.means.shape
    degrees, rate = prior.scale_degrees, np.zeros((n_modelled, n_modelled))
    for k in range(n_modelled):
        rate[k, k] = prior.scale_degrees / prior.scale[k, k]
    for m in range(n_components):
        if statistics.products[m, 0, 0] > 0:
            degrees += prior.degrees
            add_square(state.roots[m], rate)
    root = np.empty((n_modelled, n_modelled))
    draw_wishart_root(rng, degrees, rate, root)
    state.scale.fill(0.0)
    add_square(root, state.scale)
