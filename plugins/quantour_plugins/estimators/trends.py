"""Least-squares trends in a sample, and in windows that lie end to end in arrays of columns."""

import numpy as np
from scipy.sparse import csr_array

import quantour as qt


def linear_fit(X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector) -> tuple[qt.Vector, qt.Matrix]:
    """Return the intercept and the slopes; a column that earlier ones determine has none."""
    (mean, covariance), p = qt.weighted_moments((X, Y), weights), X.shape[1]
    transform = qt.whitener(covariance[:p, :p])
    slopes = transform.T @ (transform @ covariance[:p, p:])
    return mean[p:] - mean[:p] @ slopes, slopes


def detrended(sample: qt.Sample, origin: qt.Vector, slopes: qt.Matrix) -> qt.Matrix:
    """Return Y - (X - origin) @ slopes, without a copy of X."""
    residuals = sample.Y.copy()
    for rows, block in qt.column_blocks(sample.X):
        residuals[rows] -= (block - origin[:, None]).T @ slopes
    return residuals


def local_regressors(
    X: qt.Matrix, windows: csr_array, at: qt.Matrix
) -> tuple[qt.Matrix, qt.Matrix, qt.Matrix]:
    """Return the argument of `stack_columns` that measures each CSR window's X from its point."""
    # Any scale will do, as long as it does not depend on which windows come together.
    spread = np.ptp(X[:: 1 + len(X) // 256], axis=0)
    centers = np.repeat(at, np.diff(windows.indptr), axis=0)
    return X.take(windows.indices, axis=0), centers, np.diag(1 / np.where(spread > 0, spread, 1))


def window_moments(
    columns: qt.Matrix, weights: qt.Vector, starts: qt.Indices
) -> tuple[qt.Matrix, qt.Array]:
    """Return the (k, q) means and (k, q, q) covariances of (q, N) columns in k windows."""
    firsts, sizes = starts[:-1], np.diff(starts)
    shares = weights / np.add.reduceat(weights, firsts).repeat(sizes)
    # Measured from a row, a column that is constant in a window has a variance of exactly 0.
    centred = columns - columns[:, firsts].repeat(sizes, axis=1)
    shifts = np.add.reduceat(centred * shares, firsts, axis=1)
    centred -= shifts.repeat(sizes, axis=1)
    blocks = np.split(centred * np.sqrt(shares), firsts[1:], axis=1)
    return (columns[:, firsts] + shifts).T, np.array([block @ block.T for block in blocks])


def regress(covariance: qt.Array, x: slice, y: slice) -> tuple[qt.Array, qt.Array]:
    """Return the (..., p, m) slopes of the columns `y` on `x`, and the residual covariance."""
    scales = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))[..., None]
    scales = np.where(scales > 0, scales, 1)
    unit = covariance / scales / scales.mT
    gram, cross = unit[..., x, x], unit[..., x, y]
    slopes = np.linalg.solve(gram + 1e-13 * np.eye(gram.shape[-1]), cross)
    noise = unit[..., y, y] - cross.mT @ slopes
    # Positive definite even where the covariates determine a response.
    noise += 1e-13 * np.eye(noise.shape[-1])
    x_scales, y_scales = scales[..., x, :], scales[..., y, :]
    return slopes / x_scales * y_scales.mT, noise * y_scales * y_scales.mT


def map_windows(maps: qt.Array, columns: qt.Matrix, starts: qt.Indices) -> qt.Matrix:
    """Multiply each window of the (q, N) columns by its own matrix, (k, r, q), into (r, N)."""
    spans = zip(maps, starts, starts[1:], strict=False)
    return np.hstack([each @ columns[:, start:stop] for each, start, stop in spans])


def window_quantile(
    values: qt.Vector, weights: qt.Vector, starts: qt.Indices, level: float | qt.Vector
) -> qt.Vector:
    """Return the least value in each of k windows with `level` of its weight at or below it."""
    firsts, sizes = starts[:-1], np.diff(starts)
    order, labels = values.argsort(), np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes)))
    order = order[labels.repeat(sizes)[order].argsort(kind="stable")]
    shares = (weights / np.add.reduceat(weights, firsts).repeat(sizes))[order].cumsum()
    wanted = np.r_[0, shares][firsts] + level - 1e-9
    return values[order[shares.searchsorted(wanted).clip(firsts, starts[1:] - 1)]]
