"""Joint Gaussian mixtures whose components borrow their shape from each other."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture import (
    FixedMixture,
    MixtureDraws,
    RowMixtures,
    split_covariates,
)
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold

MOST_ROWS = 5000
ITERATIONS = 40
# The pooled shape counts as this many rows for each variable.
PRIOR_ROWS = 0.3
# Added to the variances of standardised discrete covariates, continuous ones, and responses.
BLUR = (0.05, 1e-3, 1e-14)


@attrs.frozen(eq=False, slots=False)
class ShrunkenMixture(CrossFitted):
    """Gaussian mixtures of (x, y), conditioned on x, for tables too small to teach a network.

    Each component's covariance is shrunk towards the shape that all components share, at its own
    size. The density is the average of one fit for each fold, each to at most 5,000 rows.

    Parameters
    ----------
    n_components : int
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    n_components: int = 3
    draws_: MixtureDraws = qt.learnt()

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        K, p = qt.check_count(self.n_components, "n_components"), sample.X.shape[1]
        rng, fits, scores = np.random.default_rng([seed, K]), [], []
        for fold in folds:
            fits.append(_fit(sample.take(fold.train[:MOST_ROWS]), K, rng))
            density = FixedMixture(draws_=_draws(fits[-1:], p))
            scores.append(
                density.log_density(sample.X[fold.held_out], sample.Y[fold.held_out, None])
            )
        return attrs.evolve(self, draws_=_draws(fits, p)), np.concatenate(scores)[:, 0]

    def components(self, X: qt.Matrix) -> RowMixtures:
        return self._mixture.components(X)

    @functools.cached_property
    def _mixture(self) -> FixedMixture:
        return FixedMixture(draws_=self.draws_)


Fit = tuple[qt.Vector, qt.Matrix, qt.Array]


def _draws(fits: Sequence[Fit], p: int) -> MixtureDraws:
    weights, means, covariances = map(np.array, zip(*fits, strict=True))
    joint: Any = range(p)
    return MixtureDraws(weights, means, np.empty((*means.shape, 0)), covariances, joint)


def _fit(sample: qt.Sample, K: int, rng: np.random.Generator) -> Fit:
    """Return the weights, means and covariances of K components, by penalised EM."""
    p, m, Z = sample.X.shape[1], sample.Y.shape[1], np.hstack([sample.X, sample.Y])
    center, covariance = qt.weighted_moments(Z, sample.weights)
    scale = np.where(covariance.diagonal() > 0, covariance.diagonal(), 1) ** 0.5
    Z, d = (Z - center) / scale, p + m
    blur = np.repeat([BLUR[0], BLUR[2]], [p, m])
    blur[list(split_covariates(sample.X, sample.Y, "auto")[0])] = BLUR[1]
    counts = sample.weights * qt.effective_size(sample.weights) / len(Z)
    prior = PRIOR_ROWS * (d + 2)

    # Many covariates must not drown the responses in the first partition.
    shares = _partition(Z * np.repeat([min(1, m / max(p, 1)) ** 0.5, 1], [p, m]), K, rng)
    for _ in range(ITERATIONS if K > 1 else 1):
        shares *= counts
        sizes = shares.sum(axis=1)[:, None, None] + 1e-9
        means = shares @ Z / sizes[:, 0]
        gaps = Z.T - means[..., None]
        scatter = (gaps * shares[:, None]) @ gaps.mT + sizes * np.diag(blur)
        pooled = scatter.sum(axis=0) / sizes.sum() + 1e-12 * np.eye(d)
        relative = np.linalg.solve(pooled, scatter).trace(axis1=1, axis2=2)[:, None, None]
        relative = (relative / (d * sizes)).clip(1e-10) ** ((sizes - 1).clip(0) / (sizes + 1))
        covariances = (scatter + prior * relative * pooled) / (sizes + prior)
        weights = (sizes.ravel() + 0.5) / (sizes.sum() + 0.5 * K)

        whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
        heights = np.log(weights) + np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = heights[:, None] - 0.5 * np.square(whiteners @ gaps).sum(axis=1)
        shares = np.exp((logs - logs.max(axis=0)).clip(-100))
        shares /= shares.sum(axis=0)
    # A component of few rows is uncertain, so it predicts more widely.
    covariances *= 1 + (d + 1) / (sizes + prior)
    return weights, center + scale * means, covariances * np.outer(scale, scale)


def _partition(Z: qt.Matrix, K: int, rng: np.random.Generator) -> qt.Matrix:
    """Give each row to the nearest of K rows, each drawn far from those before it: (K, n)."""
    distances, nearest = [], np.ones(len(Z))
    for _ in range(K):
        distances.append(np.linalg.norm(Z - rng.choice(Z, p=nearest / nearest.sum()), axis=1))
        nearest = np.min(distances, axis=0) + 1e-12
    return np.eye(K)[:, np.argmin(distances, axis=0)]
