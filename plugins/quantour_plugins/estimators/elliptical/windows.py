"""The convex fit to windows of the rows, locally constant or locally linear."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import quantour as qt
from quantour_plugins.estimators import trends
from quantour_plugins.estimators.elliptical.frame import Frame
from quantour_plugins.estimators.elliptical.outliers import OutlierRule
from quantour_plugins.estimators.elliptical.quadrics import quadric_design, read_quadrics
from quantour_plugins.estimators.leverage import sparse_in_windows

MOST_CURVED = 4
# A local linear κ below this share of its window's mean comes from extrapolating the quadratic.
LEAST_SHARE = 0.1
# How far a centre may lie from that of least squares, in the residuals' standard deviations.
FARTHEST = 6


class Posed(NamedTuple):
    """The windows' problems, and what the answers are read with.

    Attributes
    ----------
    columns : (1 + m + p, N) array
        (1, z, x) at the windows' rows, of which `design` lacks those that are `far`.
    moments : tuple
        With covariates: the columns' means and covariances, and z's trend and residual covariance.
    """

    frame: Frame
    design: qt.Design
    columns: qt.Matrix
    far: qt.Mask
    moments: tuple[qt.Array, ...]


def pose_windows(
    sample: qt.Sample,
    windows: csr_array,
    at: qt.Matrix | None,
    system: qt.ConstraintSystem,
    robust: bool,
    detrend: bool = False,
) -> Posed:
    """Pose a fit to each CSR row of `windows`: locally constant, or linear around the points `at`.

    The products of covariates in the convex form serve mostly to square the centre's trend. With
    more than a few, each window's least-squares trend is taken out instead, and they are dropped.
    With `detrend`, that trend is the only one.
    """
    starts, Y = windows.indptr.astype(np.intp), sample.Y.take(windows.indices, axis=0)
    m, p = Y.shape[1], 0 if at is None else at.shape[1]
    regressors = [] if at is None else [trends.local_regressors(sample.X, windows, at)]
    far, scale = np.zeros(len(Y), dtype=bool), sample.moments
    if robust:
        X = qt.stack_columns(*regressors)[1:] if regressors else Y.T[:0]
        rule, windows = OutlierRule.learn(X, Y.T, windows.data, starts), windows.copy()
        far = rule.far(X, Y.T, starts)
        windows.data[far] = 0
        near = qt.weighted_moments(Y, windows.data)
        scale = scale if qt.dependent_columns(near[1]).any() else near
    frame = Frame.of(system, *scale)
    columns = qt.stack_columns((Y, frame.center, frame.transform), *regressors)
    z, x, n_curved = slice(1, 1 + m), slice(1 + m, None), p if p <= MOST_CURVED else 0
    moments: tuple[qt.Array, ...] = ()
    if p:
        means, covariances = trends.window_moments(columns, windows.data, starts)
        trend, noise = trends.regress(covariances, x, z)
        moments = means, covariances, trend, noise
        idle = detrend | sparse_in_windows(
            columns[x], windows, means[:, x], covariances[:, x, x], m
        )
        taken = trend * (idle | (p > n_curved))[..., None]
        if p > n_curved or idle.any():
            columns[z] -= trends.map_windows(taken.mT, columns[x], starts)
            columns[x] *= ~idle.T.repeat(np.diff(starts), axis=1)
    rows = columns, windows.data, starts
    if far.any():
        dropped = np.flatnonzero(far).searchsorted(starts)
        rows = columns.compress(~far, axis=1), windows.data[~far], starts - dropped
    design = quadric_design(frame, *rows, n_curved, free_slopes=True)
    return Posed(frame, design, columns, far, moments)


def fit_windows(
    sample: qt.Sample,
    windows: csr_array,
    at: qt.Matrix | None,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: str | qt.Solver,
    robust: bool,
    detrend: bool = False,
) -> tuple[qt.Array, qt.Array, qt.Array]:
    """Return the centres, matrices and sizes, by (L, k), of the problems of `pose_windows`."""
    posed = pose_windows(sample, windows, at, system, robust, detrend)
    frame, design, m = posed.frame, posed.design, sample.Y.shape[1]
    try:
        fits = qt.minimize_check_loss(design, levels, qt.choose_solver(solver, design.space))
    except qt.SolverError as error:
        message = "Its rows are too few or too alike (tied, or on one curve) to fix an ellipsoid."
        own_fault = isinstance(error, qt.IterationLimitError) or not error.rows
        raise qt.WindowError(str(error) if own_fault else message, error.rows) from error
    if posed.far.any():
        fits = fits._replace(lift=fits.lift + _lifts(posed, fits, windows, levels))
    matrix, center, form = read_quadrics(frame, design, fits)
    kappa, center = form[..., 0, 0], center[..., 0, :]
    if at is None or not posed.moments:
        return center, matrix, kappa
    (means, covariances, trend, noise), z, x = posed.moments, slice(1, 1 + m), slice(1 + m, None)
    products = np.delete(np.delete(covariances + means[:, None] * means[..., None], z, 1), z, 2)
    kappa = np.maximum(kappa, LEAST_SHARE * np.abs((form * products).sum(axis=(2, 3))))
    # If y is nearly a multiple of x times y, the loss hardly holds the centre, which then strays.
    offsets = (center - frame.center) @ frame.transform.T - means[:, z]
    offsets += (means[:, None, x] @ trend)[:, 0]
    astray = np.vecdot(offsets, np.linalg.solve(noise, offsets[..., None])[..., 0]) > FARTHEST**2
    again = np.flatnonzero(astray.any(axis=0))
    if len(again) and not detrend and not system.cones_on_b():
        try:
            other = fit_windows(
                sample, windows[again], at[again], levels, system, solver, robust, True
            )
        except qt.WindowError as error:
            raise qt.WindowError(str(error), again[error.rows].tolist()) from error
        center[astray], matrix[astray], kappa[astray] = (part[astray[:, again]] for part in other)
    return center, matrix, kappa


def _lifts(posed: Posed, fits: qt.Fits, windows: csr_array, levels: qt.Vector) -> qt.Matrix:
    """Return the (L, k) rises of c at which the contours hold their levels of the far rows too."""
    design, starts, lifts = posed.design, windows.indptr, []
    monomials = posed.columns[design.pairs[:, 0]] * posed.columns[design.pairs[:, 1]]
    for level, thetas in zip(levels, design.coefficients(fits.parameters), strict=True):
        residuals = trends.map_windows(thetas[:, None], monomials, starts)[0]
        lifts.append(trends.window_quantile(residuals, windows.data, starts, level).clip(0))
    return np.array(lifts)
