"""Finding the rows that a robust fit keeps out of the loss, in each of k windows at once.

The yardstick is a regression fitted to the nearest 70% of the rows, by the concentration steps of
the minimum covariance determinant. Here the other rows fade instead of dropping out, so a rare
label keeps its effect. The spread is log-linear in x, so that wide rows are not taken for far ones.
"""

import numpy as np
from scipy import special

import quantour as qt
from quantour_plugins.estimators import trends

# A cluster that holds more than the remaining share of the rows is data, however far it is.
NEAREST, STEPS = 0.7, 8
# A row is far beyond this quantile of a Student distribution, which has fewer degrees of freedom
# if there are few rows for each column.
ORDINARY, FREEDOM = 0.999, 20
# The spread stops changing so many median deviations out, so a mistyped covariate excuses nothing.
REACH = 4


def outliers(sample: qt.Sample) -> qt.Mask:
    """Mark the far rows of a whole sample."""
    return far_rows(sample.Y.T, sample.X.T, sample.weights, np.array([0, len(sample.Y)]))


def without(sample: qt.Sample, far: qt.Mask, rows_needed: int) -> qt.Sample:
    """Return the rows that are not `far`, if they can be fitted."""
    near = sample.take(~far)
    try:
        near.require_rows(rows_needed, "an ellipsoid")
        near.require_spread()
    except ValueError as error:
        raise ValueError(
            f"robust=True sets aside {far.sum()} far rows, and the rest fix no ellipsoid; use "
            f"robust=False. Among the rest: {error}"
        ) from error
    return near


def far_rows(Y: qt.Matrix, X: qt.Matrix, weights: qt.Vector, starts: qt.Indices) -> qt.Mask:
    """Mark the outliers among (m, N) responses given (p, N) covariates, in windows end to end."""
    (m, N), p, firsts, sizes = Y.shape, len(X), starts[:-1], np.diff(starts)

    def quantile(values: qt.Vector, level: float) -> qt.Vector:
        return trends.window_quantile(values, weights, starts, level).repeat(sizes)

    def relative(distances: qt.Vector) -> qt.Vector:
        return (distances / quantile(distances, NEAREST).clip(1e-100)).clip(max=1e30)

    def residuals(columns: qt.Matrix, trust: qt.Vector) -> tuple[qt.Matrix, qt.Array]:
        """Regress the last columns on the first p; return the residuals and their covariances."""
        means, covariances = trends.window_moments(columns, trust, starts)
        slopes, noise = trends.regress(covariances, slice(p), slice(p, None))
        centred = columns - means.T.repeat(sizes, axis=1)
        return centred[p:] - trends.map_windows(slopes.mT, centred[:p], starts), noise

    # The start is the distance from the medians, which no outlier can move.
    columns = np.array([column - quantile(column, 0.5) for column in (*X, *Y)])
    spreads = np.array([quantile(np.abs(column), 0.5) for column in columns])
    spreads[spreads == 0] = np.inf
    bounded = columns[:p].clip(-REACH * spreads[:p], REACH * spreads[:p])
    u, log_size = relative(1 + ((columns / spreads) ** 2).sum(axis=0)), np.zeros(N)
    for _ in range(STEPS):
        errors, noise = residuals(columns, weights / (1 + u**2) ** 2 / np.exp(log_size))
        white = trends.map_windows(np.linalg.inv(np.linalg.cholesky(noise)), errors, starts)
        u = relative((white**2).sum(axis=0) / np.exp(log_size))
        if p:
            logs = log_size + np.log((u + 0.2) / (1 + u / 20))
            log_size = logs - residuals(np.vstack([bounded, logs]), weights / (1 + u / 20))[0][0]
    rows = np.add.reduceat(weights, firsts) ** 2 / np.add.reduceat(weights**2, firsts)
    freedom = (rows / (m + p + 1)).clip(2, FREEDOM)
    cutoff = special.fdtri(m, freedom, ORDINARY) / special.fdtri(m, freedom, 0.5)
    return u > cutoff.repeat(sizes) * quantile(u, 0.5)
