"""The convex fit to windows of the rows, locally constant or locally linear."""

from typing import Any

import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.frame import Frame
from quantour_plugins.estimators.elliptical.quadrics import (
    ellipsoids,
    quadric_design,
    read_quadrics,
)
from quantour_plugins.estimators.leverage import sparse_in_windows
from quantour_plugins.estimators.local import trends

MOST_CURVED = 4
# A local linear κ below this share of its window's mean comes from extrapolating the quadratic.
LEAST_SHARE = 0.1


def fit_windows(
    sample: qt.Sample,
    windows: Any,
    at: qt.Matrix | None,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: Any,
) -> qt.Region:
    """Fit each CSR row of `windows`: locally constant, or linear around the points `at`.

    The products of covariates in the convex form serve mostly to square the centre's trend. With
    more than a few, each window's least-squares trend is taken out instead, and they are dropped.
    """
    frame, starts = Frame.of(system, *sample.moments), windows.indptr.astype(np.intp)
    m, p = sample.Y.shape[1], 0 if at is None else at.shape[1]
    tables = [(sample.Y.take(windows.indices, axis=0), frame.center, frame.transform)]
    if at is not None:
        tables.append(trends.local_regressors(sample.X, windows, at))
    columns, n_curved = qt.stack_columns(*tables), p if p <= MOST_CURVED else 0
    z, x = slice(1, 1 + m), slice(1 + m, None)
    if p:
        means, covariances = trends.window_moments(columns, windows.data, starts)
        moments = means[:, x], covariances[:, x, x]
        sparse = sparse_in_windows(columns[x], windows.data, starts, moments, m)
        if p > n_curved or sparse.any():
            slopes = trends.regress(covariances, x, z)[0] * (sparse | (p > n_curved))[..., None]
            columns[z] -= trends.map_windows(slopes.mT, columns[x], starts)
            columns[x] *= ~sparse.T.repeat(np.diff(starts), axis=1)
    design = quadric_design(frame, columns, windows.data, starts, n_curved, free_slopes=True)
    solver = qt.choose_solver(solver, design.space)
    try:
        fits = qt.minimize_check_loss(design, levels, solver)
    except qt.SolverError as error:
        message = "Its rows are too few or too alike (tied, or on one curve) to fix an ellipsoid."
        limited = isinstance(error, qt.IterationLimitError)
        raise qt.WindowError(str(error) if limited else message, error.rows) from error
    matrix, center, form = read_quadrics(frame, design, fits)
    kappa = form[..., 0, 0]
    if p:
        products = np.delete(np.delete(covariances + means[:, None] * means[..., None], z, 1), z, 2)
        kappa = np.maximum(kappa, LEAST_SHARE * np.abs((form * products).sum(axis=(2, 3))))
    return ellipsoids(center[..., 0, :], matrix, kappa, levels)
