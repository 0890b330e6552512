"""Parametric regression: one shape, a centre that is linear in x, and a size that varies.

The convex fit makes κ quadratic in x. Where the spread varies a lot, the wide rows rule that fit,
and the narrow ones are left with empty or badly covered regions. So each level's fit is examined.
If it fails, it is made again with rows weighted by their inverse spread, and κ then comes from a
quantile regression of the logarithm of the rows' squared distances, which cannot be negative.
"""

from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import ConvexFit, fit_convex
from quantour_plugins.estimators.elliptical.sizes import SizeCurve

MOST_CURVED, ROWS_PER_PRODUCT = 12, 30
BINS, TOLERATED_ERRORS, TOLERATED_SPREAD = 8, 3.5, 30
MOST_LEVERAGE = 0.25


class RegressionFit(NamedTuple):
    """The (L, m, m) shapes, the (L, 1 + p, m) centres over (1, x - origin), and the sizes."""

    matrix: qt.Array
    center: qt.Array
    size: SizeCurve
    solution: qt.Solution


def fit_regression(
    sample: qt.Sample, levels: qt.Vector, system: qt.ConstraintSystem, solver: object
) -> RegressionFit:
    """Fit every level, mending those at which the convex form covers the rows unevenly."""
    X, m = sample.X, sample.Y.shape[1]
    mean, covariance = qt.weighted_moments((X, sample.Y), sample.weights)
    origin, transform = mean[:-m], qt.whitener(covariance[:-m, :-m])
    cross = transform @ covariance[:-m, -m:]
    trend = transform.T @ cross
    residuals = attrs.evolve(sample, Y=_detrended(sample, origin, trend))
    determined = qt.dependent_columns(covariance)[-m:]
    if determined.any():  # Nearly equal covariates blur that test, but their whitened forms do not.
        white = ((X - origin) @ transform.T, sample.Y)
        determined = qt.dependent_columns(qt.weighted_moments(white, sample.weights)[1])[-m:]
    if determined.any():
        name = sample.names[determined.argmax()]
        raise ValueError(f"Y column {name!r} is collinear with X and the other responses; drop it.")
    n_curved = p = len(transform)
    if p > MOST_CURVED or qt.effective_size(sample.weights) < ROWS_PER_PRODUCT * p * (p + 1) / 2:
        # Too many products for the rows: keep those of the directions in which the centre moves.
        n_curved, transform = min(p, m), np.linalg.svd(cross @ _whiten(residuals).T).U.T @ transform
    # With b free, taking out the trend changes nothing but the rounding.
    detrend = not system.cones_on_b()

    def convex(weights: qt.Vector, levels: qt.Vector) -> ConvexFit:
        data = attrs.evolve(residuals if detrend else sample, weights=weights / weights.mean())
        fit = fit_convex(data, levels, system, solver, (origin, transform, n_curved))
        slopes = transform.T @ fit.center[:, 1:] + detrend * trend
        return fit._replace(center=np.concatenate([fit.center[:, :1], slopes], axis=1))

    fit = convex(sample.weights, levels)
    size = SizeCurve.of(sample, origin, transform, fit.kappa)
    bins = [_bins(column, sample.weights) for column in X.T]
    for i, level in enumerate(levels):
        kappa = _at_level(size, i)(X)[0]
        inside = _distances(sample, origin, fit, i) <= kappa * (1 + 1e-9)
        size.logged[i] = not _evenly_covered(sample, inside, kappa, level, bins)
        size.limits[i, 0] = kappa.min()
    if size.logged.any():
        terms, ordinary = size.terms(X), _ordinary(sample, origin, transform)
        spread = _spread(residuals, terms)
        spread = spread.clip(spread[ordinary].min(), spread[ordinary].max())
        mended = convex(sample.weights / spread, levels[size.logged])
        fit = fit.replacing(size.logged, mended)
        for i in np.flatnonzero(size.logged).tolist():
            logs = _logarithm(_distances(sample, origin, fit, i))
            spline = qt.quantile_regression(terms, logs, sample.weights, levels[[i]], solver)[0][0]
            fitted = (spline[0] + terms @ spline[1:])[ordinary]
            size.spline[i], size.limits[i] = spline, np.exp([fitted.min(), fitted.max() + 1])
    return RegressionFit(fit.matrix, fit.center, size, fit.solution)


def _whiten(sample: qt.Sample) -> qt.Matrix:
    return qt.whitener(sample.moments[1])


def _at_level(size: SizeCurve, i: int) -> SizeCurve:
    fields = ("quadratic", "logged", "spline", "limits")
    return attrs.evolve(size, **{name: getattr(size, name)[[i]] for name in fields})


def _distances(sample: qt.Sample, origin: qt.Vector, fit: ConvexFit, i: int) -> qt.Vector:
    offsets = _detrended(sample, origin, fit.center[i, 1:])
    return _forms(offsets, fit.center[i, 0], fit.matrix[i])


def _detrended(sample: qt.Sample, origin: qt.Vector, slopes: qt.Matrix) -> qt.Matrix:
    residuals = sample.Y.copy()
    for rows, block in qt.column_blocks(sample.X):
        residuals[rows] -= (block - origin[:, None]).T @ slopes
    return residuals


def _forms(table: qt.Matrix, center: qt.Vector, matrix: qt.Matrix) -> qt.Vector:
    """Return (row - center)' matrix (row - center) for each row."""
    forms = np.empty(len(table))
    for rows, block in qt.column_blocks(table):
        block -= center[:, None]
        np.einsum("in,in->n", matrix @ block, block, out=forms[rows])
    return forms


def _logarithm(distances: qt.Vector) -> qt.Vector:
    return np.log(distances.clip(0) + 1e-12 * distances.mean())


def _ordinary(sample: qt.Sample, origin: qt.Vector, transform: qt.Matrix) -> qt.Mask:
    """Mark the rows of low leverage. The others draw the centre to them, and so show no spread."""
    leverage = (1 + _forms(sample.X, origin, transform.T @ transform)) * sample.weights
    return leverage <= max(MOST_LEVERAGE * len(leverage), leverage.mean())


def _spread(residuals: qt.Sample, terms: qt.Matrix) -> qt.Vector:
    """Estimate each row's squared spread, by least squares on the logarithm."""
    root = _whiten(residuals)
    logs = _logarithm(_forms(residuals.Y, residuals.moments[0], root.T @ root))
    mean, covariance = qt.weighted_moments((terms, logs[:, None]), residuals.weights)
    transform = qt.whitener(covariance[:-1, :-1])
    slopes = transform.T @ transform @ covariance[:-1, -1]
    return np.exp(terms @ slopes - mean[:-1] @ slopes)


def _bins(values: qt.Vector, weights: qt.Vector) -> qt.Indices:
    some = slice(None, None, 1 + len(values) // 20_000)
    edges = qt.weighted_quantile(values[some], weights[some], np.arange(1, BINS) / BINS)
    return (np.ascontiguousarray(values) > edges[:, None]).sum(axis=0, dtype=np.int8)


def _evenly_covered(
    sample: qt.Sample, inside: qt.Mask, kappa: qt.Vector, level: float, bins: list[qt.Indices]
) -> bool:
    """Tell whether κ stays well above 0, and coverage near the level along κ and each covariate."""
    weights = sample.weights
    if kappa.min() * TOLERATED_SPREAD <= np.average(kappa, weights=weights):
        return False
    misses, squares = weights * (inside - level), weights**2
    for labels in [_bins(kappa, weights), *bins]:
        error = np.sqrt(level * (1 - level) * np.bincount(labels, squares))
        allowed = np.maximum(TOLERATED_ERRORS * error, 0.01 * np.bincount(labels, weights))
        if (np.abs(np.bincount(labels, misses)) > allowed).any():
            return False
    return True
