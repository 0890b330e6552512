"""Ellipsoids from moments, for tables on which the convex fit is unstable.

The centre and the shape are Huber's M-estimates, and the logarithm of the size is a least-squares
fit that is shrunk towards a constant. Radii are quantiles of cross-validated distances.
"""

from typing import NamedTuple

import numpy as np

import quantour as qt

STEPS, FOLDS = 6, 10
# The share of the rows that keep their whole weight, and the floor under a distance's logarithm.
UNTRIMMED, FLOOR = 0.9, 0.2


class Moments(NamedTuple):
    """The (1 + p, m) centre over (1, x), the shape of determinant 1, and the slopes of log size."""

    center: qt.Matrix
    matrix: qt.Matrix
    slopes: qt.Vector

    def distances(self, X: qt.Matrix, Y: qt.Matrix) -> qt.Vector:
        """Return each row's squared distance from its centre."""
        residuals = Y - self.center[0] - X @ self.center[1:]
        return np.einsum("ij,ij->i", residuals @ self.matrix, residuals)


def fit_moments(
    sample: qt.Sample, X: qt.Matrix, terms: qt.Matrix, levels: qt.Vector
) -> tuple[Moments, qt.Vector]:
    """Fit on the centred covariates `X` and the size's `terms`; return also the squared radii."""
    Y, weights, slopes = sample.Y, sample.weights, np.zeros(terms.shape[1])
    trimmed = weights
    for _ in range(STEPS):
        distances = _moments(X, Y, trimmed, slopes).distances(X, Y)
        slopes = slopes + _size_slopes(terms, distances / _sizes(terms, slopes), weights)
        sizes = _sizes(terms, slopes)
        ratios = distances / sizes
        bound = max(qt.weighted_quantile(ratios, weights, UNTRIMMED), FLOOR * ratios.mean())
        trimmed = weights / sizes * bound / np.maximum(ratios, bound)
    # Dealt by their distances, the folds are alike, and do not depend on the order of the rows.
    units = sample.units if sample.units.any() else np.arange(len(Y))
    folds = np.bincount(units, ratios).argsort().argsort()[units] % FOLDS
    for fold in np.unique(folds):
        out = folds == fold
        ratios[out] = _moments(X, Y, trimmed * ~out, slopes).distances(X[out], Y[out]) / sizes[out]
    wanted = (levels * (1 + 1 / qt.effective_size(weights))).clip(max=1)
    return _moments(X, Y, trimmed, slopes), qt.weighted_quantile(ratios, weights, wanted)


def _moments(X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector, slopes: qt.Vector) -> Moments:
    mean, trend = _regress(X, Y, weights)
    residuals = Y - mean - X @ trend
    covariance = qt.weighted_moments(residuals, weights)[1]
    # A fold may hold the only rows that give the residuals some direction.
    covariance += 1e-12 * np.diag(Y.var(axis=0)) * (len(qt.whitener(covariance)) < Y.shape[1])
    root = qt.whitener(covariance)
    root /= np.exp(np.log(root.diagonal()).mean())
    return Moments(np.vstack([mean, trend]), root.T @ root, slopes)


def _regress(X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector) -> tuple[qt.Vector, qt.Matrix]:
    """Return the intercept and the slopes."""
    (mean, covariance), p = qt.weighted_moments((X, Y), weights), X.shape[1]
    transform = qt.whitener(covariance[:p, :p])
    slopes = transform.T @ (transform @ covariance[:p, p:])
    return mean[p:] - mean[:p] @ slopes, slopes


def _sizes(terms: qt.Matrix, slopes: qt.Vector) -> qt.Vector:
    return np.exp(terms @ slopes)


def _size_slopes(terms: qt.Matrix, ratios: qt.Vector, weights: qt.Vector) -> qt.Vector:
    """Regress the logarithm, and shrink the slopes by the share that may be noise."""
    typical = max(qt.weighted_quantile(ratios, weights, 0.5), 1e-6 * ratios.mean())
    logs = np.log(ratios + FLOOR * typical)[:, None]
    slopes = _regress(terms, logs, weights)[1]
    explained, total = qt.weighted_moments((terms @ slopes, logs), weights)[1].diagonal()
    k, n = np.count_nonzero(slopes), qt.effective_size(weights)
    noise = 2 * k * (total - explained) / max(n - k - 1, 1)
    return slopes[:, 0] * max(0, 1 - noise / max(explained, 1e-300))
