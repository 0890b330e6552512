"""Parametric regression: one shape, a centre that is linear in x, and a size that varies.

The convex fit makes κ quadratic in x. Where the spread varies a lot, the wide rows rule that fit,
and the narrow ones are left with empty or badly covered regions. So each level's fit is examined.
If it fails, it is made again with rows weighted by their inverse spread, and κ then comes from a
quantile regression of the logarithm of the rows' squared distances, which cannot be negative.

With few rows for its parameters, or where it strays far from the data, the convex fit gives way to
one by least squares.
"""

import copy
from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import ConvexFit, fit_convex, merge
from quantour_plugins.estimators.elliptical.least_squares import fit_moments
from quantour_plugins.estimators.elliptical.sizes import SizeCurve
from quantour_plugins.estimators.leverage import ROWS_PER_PARAMETER, supported_columns

MOST_CURVED, ROWS_PER_PRODUCT = 12, 30
BINS, TOLERATED_ERRORS, TOLERATED_SPREAD = 8, 3.5, 30
MOST_LEVERAGE = 0.25
# The convex fit stays unless its volumes are this many times those of least squares.
TOLERATED_VOLUME = 2
CHECKED_ROWS, MOST_COPIES = 2000, 20


class RegressionFit(NamedTuple):
    """The (L, m, m) shapes, the (L, 1 + p, m) centres over (1, x - origin), and the sizes."""

    matrix: qt.Array
    center: qt.Array
    size: SizeCurve
    solution: qt.Solution
    least_squares: qt.Mask


def has_free_shape(system: qt.ConstraintSystem) -> bool:
    """Tell whether the constraints leave the fit affine equivariant, as least squares is."""
    return not system.cones and "c4" not in system.normalisations.values()


def fit_regression(
    sample: qt.Sample,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: object,
    n_parameters: int,
) -> RegressionFit:
    """Fit every level, mending those at which the convex form, with `n_parameters`, fails."""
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
    # With b free, taking out the trend changes nothing but the rounding.
    detrend = not system.cones_on_b()
    # The convex fit's excess in log volume is about m/2 times its parameters for each row.
    needed = max(m, ROWS_PER_PARAMETER) * n_parameters
    distinct = sample.without_copies() if len(X) < MOST_COPIES * needed else sample
    few_rows, supported = qt.effective_size(distinct.weights) < needed, supported_columns(distinct)
    if few_rows and has_free_shape(system):
        size = SizeCurve.of(distinct, origin, transform[:0], np.zeros((len(levels), 1, 1)))
        return _least_squares(distinct, size, supported, levels, system)
    supported &= not (few_rows and detrend)
    if not supported.all():
        transform = qt.whitener(covariance[:-m, :-m] * np.outer(supported, supported))
        cross = transform @ covariance[:-m, -m:]
    n_curved = p = len(transform)
    if p > MOST_CURVED or qt.effective_size(sample.weights) < ROWS_PER_PRODUCT * p * (p + 1) / 2:
        # Too many products for the rows: keep those of the directions in which the centre moves.
        n_curved, transform = min(p, m), np.linalg.svd(cross @ _whiten(residuals).T).U.T @ transform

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
        terms, ordinary = size.terms(X, supported), _ordinary(sample, origin, transform)
        spread = _spread(residuals, terms)
        spread = spread.clip(spread[ordinary].min(), spread[ordinary].max())
        mended = convex(sample.weights / spread, levels[size.logged])
        fit = fit.replacing(size.logged, mended)
        for i in np.flatnonzero(size.logged).tolist():
            logs = _logarithm(_distances(sample, origin, fit, i))
            spline = qt.quantile_regression(terms, logs, sample.weights, levels[[i]], solver)[0][0]
            fitted = (spline[0] + terms @ spline[1:])[ordinary]
            size.spline[i], size.limits[i] = spline, np.exp([fitted.min(), fitted.max() + 1])
    result = RegressionFit(fit.matrix, fit.center, size, fit.solution, np.zeros(len(levels), bool))
    return _checked(result, distinct, residuals, trend, supported, levels, system)


def _least_squares(
    sample: qt.Sample,
    size: SizeCurve,
    supported: qt.Mask,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
) -> RegressionFit:
    """Fit with the knots of `size`. The solution has no iterations, gap or multipliers."""
    X, zeros = sample.X - size.origin, np.zeros(len(levels))
    size = copy.deepcopy(size)
    terms = size.terms(sample.X, supported)
    fit, radii = fit_moments(sample, X, terms, levels)
    logs = terms @ fit.slopes
    size.logged[:], size.limits[:] = True, np.outer(radii, np.exp([logs.min(), logs.max() + 1]))
    size.spline[:, 0], size.spline[:, 1:] = np.log(radii.clip(1e-300)), fit.slopes
    errors = fit.distances(X, sample.Y) - size(sample.X)
    losses = np.average(errors * (levels[:, None] - (errors < 0)), axis=1, weights=sample.weights)
    multipliers = dict.fromkeys(system.normalisations, zeros)
    solution = qt.Solution(
        "least squares", "optimal", zeros.astype(int), zeros, losses, multipliers
    )
    matrix, center = (np.stack([part] * len(levels)) for part in (fit.matrix, fit.center))
    return RegressionFit(matrix, center, size, solution, size.logged.copy())


def _checked(
    fit: RegressionFit,
    sample: qt.Sample,
    residuals: qt.Sample,
    trend: qt.Matrix,
    supported: qt.Mask,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
) -> RegressionFit:
    """Use least squares at the levels whose centres leave the data, or whose volumes are vast."""
    if not has_free_shape(system):
        return fit
    some, m = slice(None, None, 1 + len(residuals.Y) // CHECKED_ROWS), sample.Y.shape[1]
    X, root, middle = residuals.X[some], _whiten(residuals), residuals.moments[0]
    distances = _forms(residuals.Y[some], middle, root.T @ root)
    offsets = fit.center[:, :1] - middle + (X - fit.size.origin) @ (fit.center[:, 1:] - trend)
    astray = ((offsets @ root.T) ** 2).sum(axis=-1).max(axis=1) > distances.max()
    kappa = fit.size(X).clip(1e-300)

    def vast(other: qt.Matrix) -> qt.Mask:
        excess = m / 2 * (np.log(kappa) - np.log(other.clip(1e-300))).mean(axis=1)
        return excess > np.log(TOLERATED_VOLUME)

    radii = qt.weighted_quantile(distances, residuals.weights[some], levels)
    doubtful = astray | fit.size.logged
    doubtful |= vast(radii[:, None] / np.exp(2 * np.log(root.diagonal()).mean()))
    if not doubtful.any():
        return fit
    other = _least_squares(sample.without_copies(), fit.size, supported, levels, system)
    worse = doubtful & (astray | vast(other.size(X)))
    if worse.all():
        return other
    for name in ("logged", "spline", "limits"):
        getattr(fit.size, name)[worse] = getattr(other.size, name)[worse]
    pairs = (fit.matrix, fit.center, fit.solution), (other.matrix, other.center, other.solution)
    matrix, center, solution = merge(*pairs, worse, worse)
    return RegressionFit(matrix, center, fit.size, solution, worse)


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
