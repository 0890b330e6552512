"""Least-squares trends within windows, which lie end to end in arrays of columns."""

from typing import Any

import numpy as np

import quantour as qt


def local_regressors(
    X: qt.Matrix, windows: Any, at: qt.Matrix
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
    from quantour_plugins.estimators.local.trend_kernels import moments

    k, q = len(starts) - 1, len(columns)
    means, covariances = np.empty((k, q)), np.empty((k, q, q))
    moments(columns, weights, starts, means, covariances)
    return means, covariances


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
    from quantour_plugins.estimators.local.trend_kernels import add_products

    mapped = np.zeros((maps.shape[1], columns.shape[1]))
    add_products(np.ascontiguousarray(maps), columns, starts, mapped)
    return mapped
