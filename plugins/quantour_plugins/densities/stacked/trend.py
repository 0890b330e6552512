"""The linear part of a regression, which leaves networks and trees less to learn."""

import attrs
import numpy as np

import quantour as qt

# The trend runs on for this share of the covariates' range, and is flat beyond.
EXTRAPOLATION = 0.25
# Combinations of standardised covariates with a variance in this range become features too.
LEAST_VARIANCE, CONTRAST_VARIANCE = 1e-9, 0.3
PENALTIES = 10.0 ** np.arange(2, -7.1, -0.5)
# Plain generalised cross-validation would interpolate a table that is about as wide as long.
COST_OF_A_SLOPE = 1.4


def soft_clip(values: qt.Array, limit: float = 6.0) -> qt.Array:
    """Bend values smoothly into (-limit, limit), leaving small ones nearly as they are."""
    return values / np.sqrt(1 + np.square(values / limit))


def moment_root(residuals: qt.Matrix, weights: qt.Vector, ridge: float = 1e-10) -> qt.Matrix:
    """Return a Cholesky factor of the residuals' second moment, even if that is singular."""
    moment = (residuals.T * weights) @ residuals / weights.sum()
    return np.linalg.cholesky(moment + np.diag(ridge * moment.diagonal() + 1e-24))


@attrs.frozen(eq=False)
class Trend(qt.Part):
    """A ridge regression of the responses on standardised covariates.

    Attributes
    ----------
    limits : (2, p) array
        Covariates are clipped to these.
    center, scale : (p,) arrays
    contrasts : (p, q) array
        Standardised combinations in which the covariates hardly vary. Near-collinear columns hide
        their differences from a network or a tree, and these bring them out.
    intercept : (m,) array
    slopes : (p, m) array
    """

    limits: qt.Matrix
    center: qt.Vector
    scale: qt.Vector
    contrasts: qt.Matrix
    intercept: qt.Vector
    slopes: qt.Matrix
    state_shapes = "limits: 2 p, center: p, scale: p, contrasts: p q, intercept: m, slopes: p m"

    @classmethod
    def fit(cls, sample: qt.Sample) -> "Trend":
        """Fit each response with the penalty that generalised cross-validation prefers."""
        X, Y, weights = sample.X, sample.Y, sample.weights
        lower, upper = np.quantile(X, [0.0005, 0.9995], axis=0).reshape(2, -1)
        # A rare category is no outlier.
        lower, upper = np.where(lower < upper, [lower, upper], [X.min(axis=0), X.max(axis=0)])
        margin = EXTRAPOLATION * (upper - lower)
        limits = np.array([lower - margin, upper + margin])
        mean, covariance = qt.weighted_moments((X.clip(*limits), Y), weights)
        p, n = X.shape[1], qt.effective_size(weights)
        scale = np.sqrt(covariance.diagonal()[:p].clip(0))
        scale[scale == 0] = 1
        variances, axes = np.linalg.eigh(covariance[:p, :p] / np.outer(scale, scale))
        variances, axes = (
            variances[variances > LEAST_VARIANCE],
            axes[:, variances > LEAST_VARIANCE],
        )
        cross = axes.T @ (covariance[:p, p:] / scale[:, None])
        kept = variances / (variances + PENALTIES[:, None])
        error = covariance.diagonal()[p:] - (kept * (2 - kept) / variances) @ cross**2
        freedom = 1 - (COST_OF_A_SLOPE * kept.sum(axis=1, keepdims=True) + 1) / n
        risk = np.where(freedom > 0.1, error / freedom.clip(0.1) ** 2, np.inf)
        penalty = PENALTIES[risk.argmin(axis=0)]
        slopes = axes @ (cross / (variances[:, None] + penalty))
        contrasts = (axes / np.sqrt(variances))[:, variances < CONTRAST_VARIANCE]
        return cls(limits, mean[:p], scale, contrasts, mean[p:], slopes)

    def standardise(self, X: qt.Matrix) -> qt.Matrix:
        """Return the clipped, standardised covariates: (k, p)."""
        return (X.clip(*self.limits) - self.center) / self.scale

    def features(self, X: qt.Matrix) -> qt.Matrix:
        """Return the covariates and their contrasts, bounded: (k, p + q)."""
        Z = self.standardise(X)
        return soft_clip(np.hstack([Z, Z @ self.contrasts]))

    def location(self, X: qt.Matrix) -> qt.Matrix:
        """Return the predicted responses: (k, m)."""
        return self.intercept + self.standardise(X) @ self.slopes
