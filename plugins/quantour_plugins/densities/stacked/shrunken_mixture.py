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
    state_shapes = "draws_: p m"

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        K, rng = qt.check_count(self.n_components, "n_components"), qt.random_stream(seed, 3)
        draws = _fit([sample.take(fold.train[:MOST_ROWS]) for fold in folds], K, rng)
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


def _fit(samples: Sequence[qt.Sample], K: int, rng: np.random.Generator) -> MixtureDraws:
    """Fit K components to each sample by penalised EM, all samples in step."""
    from quantour.mixtures.em_kernels import expect

    first = samples[0]
    p, m = first.X.shape[1], first.Y.shape[1]
    center, covariance = qt.weighted_moments((first.X, first.Y), first.weights)
    scale, d = np.where(covariance.diagonal() > 0, covariance.diagonal(), 1) ** 0.5, p + m
    blur, prior = np.repeat([BLUR[0], BLUR[2]], [p, m]), PRIOR_ROWS * (d + 2)
    blur[list(split_covariates(first.X, first.Y, "auto")[0])] = BLUR[1]

    # Each component's share of the cross-products of (1, x, y).
    tables, moments = [], np.empty((len(samples), K, 1 + d, 1 + d))
    for sample, sums in zip(samples, moments, strict=True):
        Z = (np.hstack([sample.X, sample.Y]) - center) / scale
        columns = np.ascontiguousarray(np.vstack([np.ones(len(Z)), Z.T]))
        counts = sample.weights * qt.effective_size(sample.weights) / len(Z)
        # Many covariates must not drown the responses in the first partition.
        shares = _partition(Z * np.repeat([min(1, m / max(p, 1)) ** 0.5, 1], [p, m]), K, rng)
        sums[:] = (columns * (shares * counts)[:, None]) @ columns.T
        tables.append((columns, counts, 0, len(Z)))

    for _ in range(ITERATIONS if K > 1 else 1):
        sizes = moments[..., :1, :1] + 1e-9
        means, squares = moments[..., 1:, :1] / sizes, np.tril(moments[..., 1:, 1:])
        # The diagonal's factor outweighs what the subtraction loses to rounding.
        squares = (squares + np.tril(squares, -1).mT) * (1 + 1e-13 * np.eye(d))
        scatter = squares + sizes * (np.diag(blur) - means * means.mT)
        total = sizes.sum(axis=1, keepdims=True)
        pooled = scatter.sum(axis=1, keepdims=True) / total + 1e-12 * np.eye(d)
        relative = (np.linalg.inv(pooled) * scatter).sum(axis=(2, 3), keepdims=True) / (d * sizes)
        relative = relative.clip(1e-10) ** ((sizes - 1).clip(0) / (sizes + 1))
        covariances = (scatter + prior * relative * pooled) / (sizes + prior)
        weights = ((sizes + 0.5) / (total + 0.5 * K))[..., 0, 0]

        roots = np.linalg.inv(np.linalg.cholesky(covariances))
        peaks = np.log(weights) + np.log(roots.diagonal(axis1=2, axis2=3)).sum(axis=2)
        whiteners, moments = np.concatenate([-roots @ means, roots], 3), np.zeros_like(moments)
        for k, table in enumerate(tables):
            expect(*table, peaks[k], whiteners[k], moments[k])
    # A component of few rows is uncertain, so it predicts more widely.
    covariances *= (1 + (d + 1) / (sizes + prior)) * np.outer(scale, scale)
    means = center + scale * means[..., 0]
    return MixtureDraws(weights, means, np.empty((*means.shape, 0)), covariances, tuple(range(p)))


def _partition(Z: qt.Matrix, K: int, rng: np.random.Generator) -> qt.Matrix:
    """Give each row to the nearest of K rows, each drawn far from those before it: (K, n)."""
    distances, nearest = [], np.ones(len(Z))
    for _ in range(K):
        distances.append(np.linalg.norm(Z - rng.choice(Z, p=nearest / nearest.sum()), axis=1))
        nearest = np.min(distances, axis=0) + 1e-12
    return np.eye(K)[:, np.argmin(distances, axis=0)]
