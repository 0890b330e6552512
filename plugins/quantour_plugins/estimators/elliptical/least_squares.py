"""Ellipsoids from moments, for tables on which the convex fit is unstable.

The centre and the shape are Huber's M-estimates, and the logarithm of the size is a least-squares
fit that is shrunk towards a constant. Radii are quantiles of cross-validated distances.
"""

from collections.abc import Iterable

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import Fit
from quantour_plugins.estimators.elliptical.sizes import SizeCurve
from quantour_plugins.estimators.trends import linear_fit

STEPS, FOLDS = 6, 10
# The share of the rows that keep their whole weight, and the floor under a distance's logarithm.
UNTRIMMED, FLOOR = 0.9, 0.2


def fit_least_squares(
    sample: qt.Sample, size: SizeCurve, supported: qt.Mask, levels: qt.Vector, names: Iterable[str]
) -> Fit:
    """Fit with the origin and knots of `size`. The multipliers, under these `names`, are 0."""
    X, Y, weights = sample.X - size.origin, sample.Y, sample.weights
    terms, trimmed, zeros = size.terms(sample.X, supported), weights, np.zeros(len(levels))
    slopes, sizes = np.zeros(terms.shape[1]), np.ones(len(Y))
    for _ in range(STEPS):
        distances = _moments(X, Y, trimmed)[2]
        slopes += _size_slopes(terms, distances / sizes, weights)
        sizes = np.exp(terms @ slopes)
        ratios = distances / sizes
        bound = max(qt.weighted_quantile(ratios, weights, UNTRIMMED), FLOOR * ratios.mean())
        trimmed = weights / sizes * bound / np.maximum(ratios, bound)
    # Dealt by their distances, the folds are alike, and do not depend on the order of the rows.
    units = sample.units if sample.units.any() else np.arange(len(Y))
    folds = np.bincount(units, ratios).argsort().argsort()[units] % FOLDS
    for out in folds == np.unique(folds)[:, None]:
        ratios[out] = _moments(X, Y, trimmed * ~out, out)[2] / sizes[out]
    wanted = (levels * (1 + 1 / qt.effective_size(weights))).clip(max=1)
    radii = qt.weighted_quantile(ratios, weights, wanted)
    size = attrs.evolve(
        size,
        logged=zeros == 0,
        spline=np.c_[np.log(radii.clip(1e-300)), np.tile(slopes, (len(levels), 1))],
        limits=np.outer(radii, [sizes.min(), np.e * sizes.max()]),
    )
    matrix, center, distances = _moments(X, Y, trimmed)
    errors = distances - size(sample.X)
    losses = np.average(errors * (levels[:, None] - (errors < 0)), axis=1, weights=weights)
    numbers = zeros.astype(int), zeros, losses, dict.fromkeys(names, zeros)
    matrix, center = (np.stack([part] * len(levels)) for part in (matrix, center))
    solution = qt.Solution("least squares", "optimal", *numbers)
    return Fit(matrix, center, size, solution, np.full(len(levels), None))


def _moments(
    X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector, rows: qt.Mask | slice = slice(None)
) -> tuple[qt.Matrix, qt.Matrix, qt.Vector]:
    """Return the shape, of determinant 1, the centre over (1, x), and these rows' distances."""
    mean, trend = linear_fit(X, Y, weights)
    residuals = Y - mean - X @ trend
    covariance = qt.weighted_moments(residuals, weights)[1]
    # A fold may hold the only rows that give the residuals some direction.
    if len(root := qt.whitener(covariance)) < Y.shape[1]:
        root = qt.whitener(covariance + 1e-12 * np.diag(Y.var(axis=0)))
    root /= np.exp(np.log(root.diagonal()).mean())
    return root.T @ root, np.vstack([mean, trend]), ((root @ residuals[rows].T) ** 2).sum(axis=0)


def _size_slopes(terms: qt.Matrix, ratios: qt.Vector, weights: qt.Vector) -> qt.Vector:
    """Regress the logarithm, and shrink the slopes by the share that may be noise."""
    typical = max(qt.weighted_quantile(ratios, weights, 0.5), 1e-6 * ratios.mean())
    logs = np.log(ratios + FLOOR * typical)[:, None]
    slopes = linear_fit(terms, logs, weights)[1]
    explained, total = qt.weighted_moments((terms @ slopes, logs), weights)[1].diagonal()
    k, n = np.count_nonzero(slopes), qt.effective_size(weights)
    noise = 2 * k * (total - explained) / max(n - k - 1, 1)
    return slopes[:, 0] * max(0, 1 - noise / max(explained, 1e-300))
