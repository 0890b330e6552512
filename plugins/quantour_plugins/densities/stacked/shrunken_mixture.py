"""Joint Gaussian mixtures whose components borrow their shape from each other."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import (
    FixedMixture,
    MixtureDraws,
    Regression,
    RowMixtures,
    is_continuous,
    seed_clusters,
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
    state_shapes = "draws_: p m"

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        K, rng = qt.check_count(self.n_components, "n_components"), qt.random_stream(seed, 3)
        fits = [_fit(sample.take(fold.train[:MOST_ROWS]), K, rng) for fold in folds]
        weights, means, covariances = map(np.array, zip(*fits, strict=True))
        slopes, joint = np.empty((*means.shape, 0)), range(sample.X.shape[1])
        draws = MixtureDraws(weights, means, slopes, covariances, joint)
        scores = [
            FixedMixture(draws_=draws.take(slice(k, k + 1))).log_density(
                sample.X[fold.held_out], sample.Y[fold.held_out, None]
            )
            for k, fold in enumerate(folds)
        ]
        return attrs.evolve(self, draws_=draws), np.concatenate(scores)[:, 0]

    def components(self, X: qt.Matrix) -> RowMixtures:
        return self._mixture.components(X)

    @functools.cached_property
    def _mixture(self) -> FixedMixture:
        return FixedMixture(draws_=self.draws_)


def _fit(sample: qt.Sample, K: int, rng: np.random.Generator) -> tuple[qt.Array, ...]:
    """Return the weights, means and covariances of K components, by penalised EM."""
    p, m = sample.X.shape[1], sample.Y.shape[1]
    center, covariance = qt.weighted_moments((sample.X, sample.Y), sample.weights)
    scale, d = np.where(covariance.diagonal() > 0, covariance.diagonal(), 1) ** 0.5, p + m
    Z = (np.hstack([sample.X, sample.Y]) - center) / scale
    blurs = [BLUR[1 if is_continuous(column) else 0] for column in sample.X.T] + [BLUR[2]] * m
    blur, floor, pseudo_rows = np.diag(blurs), 1e-12 * np.eye(d), PRIOR_ROWS * (d + 2)

    def prior(sizes: qt.Vector, covariances: qt.Array) -> tuple[qt.Vector, qt.Array]:
        own, n = covariances + blur, sizes[:, None, None]
        pooled = (n * own).sum(axis=0) / sizes.sum() + floor
        relative = (np.linalg.inv(pooled) * own).sum(axis=(1, 2), keepdims=True) / d
        relative = relative.clip(1e-10) ** ((n - 1).clip(0) / (n + 1))
        shrunken = (n * own + pseudo_rows * relative * pooled) / (n + pseudo_rows)
        return (sizes + 0.5) / (sizes + 0.5).sum(), shrunken

    # Many covariates must not drown the responses in the first partition.
    balanced = Z * np.repeat([min(1, m / max(p, 1)) ** 0.5, 1], [p, m])
    rows, labels = (
        Regression(Z, Z[:, :0], sample.weights),
        seed_clusters(balanced, sample.weights, K, rng)[1],
    )
    draws = rows.maximise(labels, ITERATIONS, prior=prior).draws
    # A component of few rows is uncertain, so it predicts more widely.
    widths = 1 + (d + 1) / (rows.size * draws.weights[0, :, None, None] + pseudo_rows)
    # If fewer than K are left, some components come twice and share their weight.
    at = np.arange(K) % len(widths)
    covariances = (widths * draws.covariances[0])[at] * np.outer(scale, scale)
    return (
        draws.weights[0, at] / np.bincount(at)[at],
        center + scale * draws.intercepts[0, at],
        covariances,
    )
