"""Finding the rows that a robust fit keeps out of the loss, in each of k windows at once.

The yardstick is a regression fitted to the nearest 70% of the rows, by the concentration steps of
the minimum covariance determinant. Here the other rows fade instead of dropping out, so a rare
label keeps its effect. The spread is log-linear in x, so that wide rows are not taken for far ones.
"""

from typing import Self

import attrs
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


@attrs.frozen(eq=False)
class OutlierRule(qt.Part):
    """For each of k windows: with z = (x, y) - origin, a row is far if |Wz|² > exp(b'(1, x̃)).

    Attributes
    ----------
    origin : (k, p + m) array
    whitener : (k, m, p + m) array
        W, which gives the whitened residuals.
    x_range : (2, k, p) array
        x̃ is x, held to this range.
    log_limit : (k, 1, 1 + p) array
        b.
    """

    origin: qt.Matrix
    whitener: qt.Array
    x_range: qt.Array
    log_limit: qt.Array
    state_shapes = "origin: k p+m, whitener: k m p+m, x_range: 2 k p, log_limit: k 1 1+p"

    @classmethod
    def of(cls, sample: qt.Sample) -> Self:
        """Learn the rule of a whole sample."""
        return cls.learn(sample.X.T, sample.Y.T, sample.weights, np.array([0, len(sample.Y)]))

    @classmethod
    def learn(cls, X: qt.Matrix, Y: qt.Matrix, weights: qt.Vector, starts: qt.Indices) -> Self:
        """Learn from (p, N) covariates and (m, N) responses, in windows end to end."""
        (m, N), p, firsts, sizes = Y.shape, len(X), starts[:-1], np.diff(starts)
        x, y = slice(p), slice(p, None)

        def quantile(values: qt.Vector, level: float) -> qt.Vector:
            return trends.window_quantile(values, weights, starts, level).repeat(sizes)

        def relative(distances: qt.Vector) -> qt.Vector:
            return (distances / quantile(distances, NEAREST).clip(1e-100)).clip(max=1e30)

        # The start is the distance from the medians, which no outlier can move.
        columns = np.vstack([X, Y])
        medians = np.array([quantile(column, 0.5) for column in columns])
        blur = np.array([_pile_variances(column, weights, starts) for column in Y])
        squares = (columns - medians) ** 2 + np.vstack([0 * X, blur])
        scales = np.array([quantile(square, 0.5) for square in squares])
        scales[scales == 0] = np.inf
        reach = REACH * np.sqrt(scales[x, firsts].T)
        x_range = np.array([medians[x, firsts].T - reach, medians[x, firsts].T + reach])
        terms = _size_terms(X, x_range, sizes)
        coefficients: qt.Array = np.zeros((len(sizes), 1, 1 + p))
        u, log_size = relative(1 + (squares / scales).sum(axis=0)), np.zeros(N)
        for step in range(STEPS):
            if p and step:
                logs = np.vstack([terms[1:], log_size + np.log((u + 0.2) / (1 + u / 20))])
                means, covariances = trends.window_moments(logs, weights / (1 + u / 20), starts)
                slopes = trends.regress(covariances, x, y)[0]
                intercepts = means[:, None, y] - means[:, None, x] @ slopes
                coefficients = np.concatenate([intercepts, slopes], axis=1).mT
                log_size = trends.map_windows(coefficients, terms, starts)[0]
            trust = weights / (1 + u**2) ** 2 / np.exp(log_size)
            origin, covariances = trends.window_moments(columns, trust, starts)
            slopes, noise = trends.regress(covariances, x, y)
            added = np.add.reduceat(blur * trust, firsts, axis=1) / np.add.reduceat(trust, firsts)
            root = np.linalg.inv(np.linalg.cholesky(noise + added.T[:, None] * np.eye(m)))
            whitener = np.concatenate([-root @ slopes.mT, root], axis=2)
            distances = _distances(columns, origin, whitener, starts)
            distances += trends.map_windows((root**2).sum(axis=1)[:, None], blur, starts)[0]
            distances /= np.exp(log_size)
            u = relative(distances)
        rows = np.add.reduceat(weights, firsts) ** 2 / np.add.reduceat(weights**2, firsts)
        freedom = (rows / (m + p + 1)).clip(2, FREEDOM)
        cutoff = special.fdtri(m, freedom, ORDINARY) / special.fdtri(m, freedom, 0.5)
        coefficients[:, 0, 0] += np.log(cutoff * quantile(distances, 0.5)[firsts].clip(1e-100))
        return cls(origin, whitener, x_range, coefficients)

    def far(self, X: qt.Matrix, Y: qt.Matrix, starts: qt.Indices | None = None) -> qt.Mask:
        """Mark the outliers among (p, N) and (m, N) columns; by default they are one window."""
        starts = np.array([0, Y.shape[1]]) if starts is None else starts
        terms = _size_terms(X, self.x_range, np.diff(starts))
        limits = np.exp(trends.map_windows(self.log_limit, terms, starts)[0])
        return _distances(np.vstack([X, Y]), self.origin, self.whitener, starts) > limits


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


def _pile_variances(values: qt.Vector, weights: qt.Vector, starts: qt.Indices) -> qt.Vector:
    """Return the variance that each value stands for: 0, unless over a quarter of rows share it.

    A pile, as of zeros, says nothing of how far the other values may lie. So it counts as spread
    by their median distance from it.
    """
    firsts, sizes, variances = starts[:-1], np.diff(starts), np.zeros(len(values))
    # A value that holds over a quarter of the weight is one of the quartiles.
    for quartile in 0.25, 0.5, 0.75:
        squares = values - trends.window_quantile(values, weights, starts, quartile).repeat(sizes)
        squares, on = squares**2, squares == 0
        shares = np.add.reduceat(weights * on, firsts) / np.add.reduceat(weights, firsts)
        if (piled := on & (shares > 0.25).repeat(sizes)).any():
            typical = trends.window_quantile(squares, weights, starts, (1 + shares) / 2)
            variances[piled] = typical.repeat(sizes)[piled]
    return variances


def _size_terms(X: qt.Matrix, x_range: qt.Array, sizes: qt.Indices) -> qt.Matrix:
    lower, upper = x_range.mT.repeat(sizes, axis=2)
    return np.vstack([np.ones(X.shape[1]), X.clip(lower, upper)])


def _distances(
    columns: qt.Matrix, origin: qt.Matrix, whitener: qt.Array, starts: qt.Indices
) -> qt.Vector:
    centred = columns - origin.T.repeat(np.diff(starts), axis=1)
    return (trends.map_windows(whitener, centred, starts) ** 2).sum(axis=0)
