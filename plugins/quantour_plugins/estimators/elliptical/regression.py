"""Parametric regression: one shape, a centre that is linear in x, and a size that varies.

The convex fit makes κ quadratic in x. Where the spread varies a lot, the wide rows rule that fit,
and the narrow ones are left with empty or badly covered regions. So each level's fit is examined.
If it fails, it is made again with rows weighted by their inverse spread, and κ then comes from a
quantile regression of the logarithm of the rows' squared distances, which cannot be negative.

With few rows for its parameters, or where it strays far from the data, the convex fit gives way to
one by least squares.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.convex import Fit, fit_convex, merge
from quantour_plugins.estimators.elliptical.least_squares import fit_least_squares
from quantour_plugins.estimators.elliptical.sizes import SizeCurve
from quantour_plugins.estimators.leverage import ROWS_PER_PARAMETER, supported_columns
from quantour_plugins.estimators.trends import detrended, linear_fit

MOST_CURVED, ROWS_PER_PRODUCT = 12, 30
BINS, TOLERATED_ERRORS, TOLERATED_SPREAD = 8, 3.5, 30
# The convex fit stays unless its volumes are this many times those of least squares.
TOLERATED_VOLUME = 2
# Least squares on so many rows is near enough for that comparison.
RIVAL_ROWS = 10_000
# Where the mean spread times its mean inverse is under this, weighting by it would gain nothing.
EVEN_SPREAD = 1.02
CHECKED_ROWS, MOST_COPIES = 2000, 20


class Choices(NamedTuple):
    """What decides a regression's form, which a bootstrap keeps.

    `rows` and `distinct_rows` are effective numbers, `supported` marks covariates, and the last two
    mark levels.
    """

    rows: float
    distinct_rows: float
    supported: qt.Mask
    logged: qt.Mask
    least_squares: qt.Mask


def has_free_shape(system: qt.ConstraintSystem) -> bool:
    """Tell whether the constraints leave the fit affine equivariant, as least squares is."""
    return not system.cones and "c4" not in system.normalisations.values()


def fit_regression(
    sample: qt.Sample,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: str | qt.Solver,
    n_parameters: int,
    given: Choices | None = None,
) -> tuple[Fit, Choices]:
    """Fit every level, in the form that the rows allow for `n_parameters`, or in a `given` one."""
    X, m = sample.X, sample.Y.shape[1]
    mean, covariance = qt.weighted_moments((X, sample.Y), sample.weights)
    origin, transform = mean[:-m], qt.whitener(covariance[:-m, :-m])
    cross = transform @ covariance[:-m, -m:]
    trend = transform.T @ cross
    determined = qt.dependent_columns(covariance)[-m:]
    if determined.any():  # Nearly equal covariates blur that test, but their whitened forms do not.
        white = ((X - origin) @ transform.T, sample.Y)
        determined = qt.dependent_columns(qt.weighted_moments(white, sample.weights)[1])[-m:]
    if determined.any():
        name = sample.names[determined.argmax()]
        raise ValueError(f"Y column {name!r} is collinear with X and the other responses; drop it.")
    residuals = attrs.evolve(sample, Y=detrended(sample, origin, trend))
    # With b free, taking out the trend changes nothing but the rounding.
    detrend = not system.cones_on_b()
    # The convex fit's excess in log volume is about m/2 times its parameters for each row.
    needed = max(m, ROWS_PER_PARAMETER) * n_parameters
    distinct = sample.without_copies() if len(X) < MOST_COPIES * needed else sample
    choices = given or Choices(
        qt.effective_size(sample.weights),
        qt.effective_size(distinct.weights),
        supported_columns(distinct),
        *np.zeros((2, len(levels)), dtype=bool),
    )
    rows, few_rows, supported = choices.rows, choices.distinct_rows < needed, choices.supported
    if few_rows and has_free_shape(system):
        flat = np.zeros((len(levels), 1, 1))
        size = SizeCurve.of(distinct, choices.distinct_rows, origin, transform[:0], flat)
        fit = fit_least_squares(distinct, size, supported, levels, system.normalisations)
        return fit, choices._replace(least_squares=fit.size.logged)
    supported = supported & (not (few_rows and detrend))
    if not supported.all():
        transform = qt.whitener(covariance[:-m, :-m] * np.outer(supported, supported))
        cross = transform @ covariance[:-m, -m:]
    n_curved = p = len(transform)
    root = qt.whitener(residuals.moments[1])
    if p > MOST_CURVED or rows < ROWS_PER_PRODUCT * p * (p + 1) / 2:
        # Too many products for the rows: keep those of the directions in which the centre moves.
        n_curved, transform = min(p, m), np.linalg.svd(cross @ root.T).U.T @ transform

    def convex(weights: qt.Vector, levels: qt.Vector) -> Fit:
        data = attrs.evolve(residuals if detrend else sample, weights=weights / weights.mean())
        fit = fit_convex(data, levels, system, solver, (origin, transform, n_curved))
        slopes = transform.T @ fit.center[:, 1:] + detrend * trend
        return fit._replace(center=np.concatenate([fit.center[:, :1], slopes], axis=1))

    fit = convex(sample.weights, levels)
    size = SizeCurve.of(sample, rows, origin, transform, fit.size)
    bins = [_bins(column, sample.weights) for column in X.T]
    for i, level in enumerate(levels):
        kappa = size.at(i)(X)[0]
        if not given:
            inside = _distances(sample, origin, fit, i) <= kappa * (1 + 1e-9)
            choices.logged[i] = not _evenly_covered(sample, inside, kappa, level, bins)
        size.logged[i] = choices.logged[i]
        # Only a given form can fall below the second floor and stay.
        size.limits[i, 0] = max(kappa.min(), sample.weights @ kappa / len(X) / TOLERATED_SPREAD)
    if size.logged.any():
        terms = size.terms(X, supported)
        logs = _logarithm(_forms(residuals.Y, residuals.moments[0], root.T @ root))
        spread = np.exp(terms @ linear_fit(terms, logs[:, None], sample.weights)[1][:, 0])
        if sample.weights @ spread * (sample.weights @ (1 / spread)) > EVEN_SPREAD * len(X) ** 2:
            fit = merge(fit, convex(sample.weights / spread, levels[size.logged]), size.logged)
        for i in np.flatnonzero(size.logged).tolist():
            logs = _logarithm(_distances(sample, origin, fit, i))
            spline = qt.quantile_regression(terms, logs, sample.weights, levels[[i]], solver)[0][0]
            fitted = spline[0] + terms @ spline[1:]
            size.spline[i], size.limits[i] = spline, np.exp([fitted.min(), fitted.max() + 1])
    fit = fit._replace(size=size)

    @functools.cache
    def other(most: int) -> Fit:
        some = distinct.take(np.sort(distinct.spread_rows(most))).without_copies()
        return fit_least_squares(some, size, supported, levels, fit.solution.multipliers)

    if has_free_shape(system) and not given:
        rival = functools.partial(other, min(len(distinct.Y), RIVAL_ROWS))
        choices = choices._replace(least_squares=_worse(fit, rival, residuals, trend, levels))
    if (worse := choices.least_squares).any():
        whole = other(len(distinct.Y))
        fit = whole if worse.all() else merge(fit, whole, worse, worse)
    return fit, choices


def _worse(
    fit: Fit, other: Callable[[], Fit], residuals: qt.Sample, trend: qt.Matrix, levels: qt.Vector
) -> qt.Mask:
    """Mark the levels whose centres leave the data, or whose volumes are vast beside `other`'s."""
    some, m = slice(None, None, 1 + len(residuals.Y) // CHECKED_ROWS), residuals.Y.shape[1]
    X, root, middle = residuals.X[some], qt.whitener(residuals.moments[1]), residuals.moments[0]
    distances = _forms(residuals.Y[some], middle, root.T @ root)
    offsets = fit.center[:, :1] - middle + (X - fit.size.origin) @ (fit.center[:, 1:] - trend)
    astray = ((offsets @ root.T) ** 2).sum(axis=-1).max(axis=1) > distances.max()
    kappa = fit.size(X).clip(1e-300)

    def vast(sizes: qt.Matrix) -> qt.Mask:
        excess = m / 2 * (np.log(kappa) - np.log(sizes.clip(1e-300))).mean(axis=1)
        return excess > np.log(TOLERATED_VOLUME)

    radii = qt.weighted_quantile(distances, residuals.weights[some], levels)
    doubtful = astray | fit.size.logged
    doubtful |= vast(radii[:, None] / np.exp(2 * np.log(root.diagonal()).mean()))
    return doubtful & (astray | vast(other().size(X))) if doubtful.any() else doubtful


def _distances(sample: qt.Sample, origin: qt.Vector, fit: Fit, i: int) -> qt.Vector:
    return _forms(detrended(sample, origin, fit.center[i, 1:]), fit.center[i, 0], fit.matrix[i])


def _forms(table: qt.Matrix, center: qt.Vector, matrix: qt.Matrix) -> qt.Vector:
    """Return (row - center)' matrix (row - center) for each row."""
    forms = np.empty(len(table))
    for rows, block in qt.column_blocks(table):
        block -= center[:, None]
        np.einsum("in,in->n", matrix @ block, block, out=forms[rows])
    return forms


def _logarithm(distances: qt.Vector) -> qt.Vector:
    return np.log(distances.clip(0) + 1e-12 * distances.mean())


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
