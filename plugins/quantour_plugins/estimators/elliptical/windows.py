"""The convex fit to windows of the rows, locally constant or locally linear."""

from typing import Any

import numpy as np

import quantour as qt
from quantour_plugins.estimators import trends
from quantour_plugins.estimators.elliptical.frame import Frame
from quantour_plugins.estimators.elliptical.quadrics import (
    ellipsoids,
    quadric_design,
    read_quadrics,
)
from quantour_plugins.estimators.leverage import sparse_in_windows

MOST_CURVED = 4
# A local linear κ below this share of its window's mean comes from extrapolating the quadratic.
LEAST_SHARE = 0.1
# How far a centre may lie from that of least squares, in the residuals' standard deviations.
FARTHEST = 6


def fit_windows(
    sample: qt.Sample,
    windows: Any,
    at: qt.Matrix | None,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: Any,
    detrend: bool = False,
) -> qt.Region:
    """Fit each CSR row of `windows`: locally constant, or linear around the points `at`.

    The products of covariates in the convex form serve mostly to square the centre's trend. With
    more than a few, each window's least-squares trend is taken out instead, and they are dropped.
    With `detrend`, that trend is the only one.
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
        trend, noise = trends.regress(covariances, x, z)
        idle = detrend | sparse_in_windows(
            columns[x], windows, means[:, x], covariances[:, x, x], m
        )
        taken = trend * (idle | (p > n_curved))[..., None]
        if p > n_curved or idle.any():
            columns[z] -= trends.map_windows(taken.mT, columns[x], starts)
            columns[x] *= ~idle.T.repeat(np.diff(starts), axis=1)
    design = quadric_design(frame, columns, windows.data, starts, n_curved, free_slopes=True)
    try:
        fits = qt.minimize_check_loss(design, levels, qt.choose_solver(solver, design.space))
    except qt.SolverError as error:
        message = "Its rows are too few or too alike (tied, or on one curve) to fix an ellipsoid."
        limited = isinstance(error, qt.IterationLimitError)
        raise qt.WindowError(str(error) if limited else message, error.rows) from error
    matrix, center, form = read_quadrics(frame, design, fits)
    kappa, center = form[..., 0, 0], center[..., 0, :]
    if at is None or not p:
        return ellipsoids(center, matrix, kappa, levels)
    products = np.delete(np.delete(covariances + means[:, None] * means[..., None], z, 1), z, 2)
    kappa = np.maximum(kappa, LEAST_SHARE * np.abs((form * products).sum(axis=(2, 3))))
    region = ellipsoids(center, matrix, kappa, levels)
    # If y is nearly a multiple of x times y, the loss hardly holds the centre, which then strays.
    offsets = (center - frame.center) @ frame.transform.T - means[:, z]
    offsets += (means[:, None, x] @ trend)[:, 0]
    astray = (offsets[..., None, :] @ np.linalg.solve(noise, offsets[..., None]))[
        ..., 0, 0
    ] > FARTHEST**2
    again = np.flatnonzero(astray.any(axis=0))
    if detrend or system.cones_on_b() or not len(again):
        return region
    try:
        other: Any = fit_windows(sample, windows[again], at[again], levels, system, solver, True)
    except qt.WindowError as error:
        raise qt.WindowError(str(error), again[error.rows].tolist()) from error
    for name in "center", "matrix", "kappa", "unit":
        getattr(region, name)[astray] = getattr(other, name)[astray[:, again]]
    return region
