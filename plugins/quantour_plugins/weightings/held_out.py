"""The held-out score by which windows are tuned.

Solving the real problem for every candidate would take minutes, so an ellipsoid made of the
window's weighted moments stands in for it. A held-out row at squared Mahalanobis distance d² costs

    ½ log det Σ  +  ½ (ν + m) log(1 + d² / ν)  +  (its parameters) / (the window's weight).

The first term is the log volume of the ellipsoids at every level, and the second charges for rows
that they miss. The third is for what a check-loss fit to few rows loses beyond a fit by moments.
"""

import functools
import math
from typing import Self

import attrs
import numpy as np

import quantour as qt

MOST_ROWS = 6000
MOST_PRODUCTS = 2**20
FREEDOM = 8.0
RIDGE = 1e-7


def robust_scales(values: qt.Matrix) -> tuple[qt.Vector, qt.Vector]:
    """Return each column's median and a positive spread, which outliers hardly move."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    spread = np.where(high > low, (high - low) / 2.56, values.std(axis=0))
    return middle, np.where(np.ptp(values, axis=0) > 0, spread, np.inf)


def whitened(Y: qt.Matrix) -> qt.Matrix:
    """Return the columns centred and whitened, with heavy tails drawn in."""
    middle, spread = robust_scales(Y)
    Y = np.arcsinh((Y - middle) / (4 * spread))
    Y = Y - Y.mean(axis=0)
    variances, axes = np.linalg.eigh(Y.T @ Y / len(Y))
    return Y @ axes / np.sqrt(variances.clip(1e-14))


@attrs.frozen(eq=False, slots=False)
class HeldOutScore:
    """Part of a sample, prepared for scoring windows over it.

    Attributes
    ----------
    X : (N, p) array
        The covariates, centred and divided by `spread`.
    Y : (N, m) array
        The `whitened` responses, less ``X @ trend``.
    trend : (p, m) array, or (0, m) for local constant fits
    weights : (N,) array
        Scaled to sum to their effective number.
    least : int
        The smallest window, in these rows.
    units : (N,) array of int
        The rows of a unit are held out together.
    """

    X: qt.Matrix
    spread: qt.Vector
    Y: qt.Matrix
    trend: qt.Matrix
    weights: qt.Vector
    least: int
    units: qt.Indices

    @classmethod
    def of(cls, task: qt.LocalTask) -> Self:
        """Prepare the same rows, however the sample's rows and columns are ordered or scaled."""
        sample, q = task.sample, task.sample.X.shape[1] * task.degree
        most = MOST_PRODUCTS // math.comb(sample.Y.shape[1] + q + 2, 2)
        rows = sample.spread_rows(min(MOST_ROWS, max(1000, most)))
        X, Y, weights = sample.X[rows], sample.Y[rows], sample.weights[rows]
        middle, spread = robust_scales(X)
        X, Y = (X - middle) / spread, (Y - np.median(Y, axis=0)) / robust_scales(Y)[1]
        regressors = np.column_stack([np.ones(len(X)), X[:, :q]])
        coefficients = np.linalg.lstsq(regressors, Y)[0]
        residuals = Y - regressors @ coefficients
        white = whitened(residuals)
        trend = coefficients[1:] @ np.linalg.lstsq(residuals, white)[0]
        weights = weights * (weights.sum() / (weights @ weights))
        units = np.arange(len(X))
        if sample.groups is not None and np.ptp(sample.groups[rows]):
            units = np.unique_inverse(sample.groups[rows])[1]
        least = min(task.smallest_window, len(X) // 2, len(X) - np.bincount(units).max())
        return cls(X, spread, white, trend, weights, int(least), units)

    @functools.cached_property
    def Z(self) -> qt.Matrix:
        """The regressors, the first being 1, and then the responses."""
        return np.column_stack([np.ones(len(self.X)), self.X[:, : len(self.trend)], self.Y])

    @functools.cached_property
    def products(self) -> qt.Matrix:
        """The upper triangle of each row's weighted z z'."""
        first, second = np.triu_indices(self.Z.shape[1])
        return self.Z[:, first] * self.Z[:, second] * self.weights[:, None]

    def without(self, j: int) -> Self:
        """Return the score of local linear fits that know nothing of covariate j."""
        Y, kept = self.Y + self.X[:, [j]] * self.trend[j], np.arange(len(self.trend)) != j
        return attrs.evolve(
            self, X=self.X[:, kept], spread=self.spread[kept], Y=Y, trend=self.trend[kept]
        )

    def evaluate(self, windows: qt.Matrix, rows: qt.Indices) -> tuple[qt.Vector, qt.Matrix]:
        """Score (k, N) windows on the k rows that they leave out; lower is better.

        Returns the (k,) scores, and their gradients with respect to ``windows @ products``.
        """
        q, size = 1 + len(self.trend), self.Z.shape[1]
        first, second = np.triu_indices(size)
        sums = windows @ self.products
        mass = sums[:, 0].clip(1e-6)
        moments = np.empty((len(sums), size, size))
        moments[:, first, second] = moments[:, second, first] = sums / mass[:, None]
        moments += RIDGE * np.eye(size)
        # Σ is the Schur complement of the regressors' block, so each of its terms is a difference.
        inverse, inverse_x = np.linalg.inv(moments), np.zeros_like(moments)
        inverse_x[:, :q, :q] = np.linalg.inv(moments[:, :q, :q])
        z = self.Z[rows, :, None]
        a, a_x = inverse @ z, inverse_x @ z
        distances = ((a - a_x) * z).sum(axis=(1, 2)).clip(0)
        log_det = np.linalg.slogdet(moments)[1] - np.linalg.slogdet(moments[:, :q, :q])[1]
        power, penalty = (FREEDOM + size - q) / 2, qt.LocalTask.n_parameters(size - q, q - 1) / mass
        scores = log_det / 2 + power * np.log1p(distances / FREEDOM) + penalty
        pull = (power / (FREEDOM + distances))[:, None, None]
        slopes = (inverse - inverse_x) / 2 - pull * (a * a.mT - a_x * a_x.mT)
        slopes[:, 0, 0] -= (slopes * moments).sum(axis=(1, 2)) + penalty
        return scores, slopes[:, first, second] * np.where(first == second, 1, 2) / mass[:, None]
