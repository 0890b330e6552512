"""Compiled loops that merge each row's components into the few that differ."""

import numpy as np

from quantour.arrays import Array, Indices, Matrix
from quantour.kernels import short_loops
from quantour.runtime.compiled import compiled


@compiled
def merge(
    labels: Indices,
    weights: Matrix,
    means: Array,
    covariances: Array,
    totals: Matrix,
    centres: Array,
    spreads: Array,
) -> None:
    """Add the weight, mean and covariance of each of K groups to arrays of zeros.

    A group without weight gets the identity.
    """
    short_loops()
    k, M, m = means.shape
    for r in range(k):
        for c in range(M):
            g, weight = labels[r, c], weights[r, c]
            totals[r, g] += weight
            for i in range(m):
                centres[r, g, i] += weight * means[r, c, i]
        for g in range(totals.shape[1]):
            for i in range(m):
                centres[r, g, i] /= totals[r, g] + 1e-300
                spreads[r, g, i, i] = totals[r, g] == 0
        for c in range(M):
            g = labels[r, c]
            share = weights[r, c] / (totals[r, g] + 1e-300)
            for i in range(m):
                gap = means[r, c, i] - centres[r, g, i]
                for j in range(m):
                    square = gap * (means[r, c, j] - centres[r, g, j])
                    spreads[r, g, i, j] += share * (covariances[r, c, i, j] + square)


@compiled
def label(
    importance: Matrix,
    log_scales: Matrix,
    means: Array,
    covariances: Array,
    whiteners: Array,
    whole: tuple[Matrix, Array, Array],
    most: int,
    labels: Indices,
) -> None:
    """Give each component the number of its nearest seed, by Kullback-Leibler divergence.

    The first seed is the `whole` mixture as one Gaussian: its log scale, mean and whitener. Each
    further one is the component whose divergence times its `importance` is largest, while that is
    above 1. A log scale is the whitener's log determinant.
    """
    k, M, m = means.shape
    least, divergences = np.empty(M), np.empty(M)
    for r in range(k):
        seed, (scale, mean, W) = 0, whole
        for g in range(most):
            for c in range(M):
                divergences[c] = log_scales[r, c] - scale[r, seed] - m / 2
            for i in range(m):
                for j in range(i + 1):
                    precision = 0.0
                    for t in range(i, m):
                        precision += W[r, t, i, seed] * W[r, t, j, seed]
                    precision *= 0.5 if i == j else 1.0
                    a, b = mean[r, seed, i], mean[r, seed, j]
                    for c in range(M):
                        square = (means[r, c, i] - a) * (means[r, c, j] - b)
                        divergences[c] += precision * (covariances[r, c, i, j] + square)
            worst = 1.0
            for c in range(M):
                if not g or divergences[c] < least[c]:
                    least[c], labels[r, c] = divergences[c], g
                if least[c] * importance[r, c] > worst:
                    worst, seed = least[c] * importance[r, c], c
            if worst == 1:
                break
            scale, mean, W = log_scales, means, whiteners
