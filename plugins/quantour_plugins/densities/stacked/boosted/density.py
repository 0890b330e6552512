"""A density whose location comes from boosted trees, one series for each response."""

import functools
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures
from quantour_plugins.densities.stacked.folds import CrossFitted, Fold, map_folds
from quantour_plugins.densities.stacked.network.density import NetworkDensity
from quantour_plugins.densities.stacked.trend import Trend

DEPTH, MOST_TREES = 4, 400
MOST_ROWS, LARGEST_BATCH = 50_000, 2048
NOISE = NetworkDensity(n_components=3, width=32, sparsity=1.0)


@attrs.frozen(eq=False)
class Booster(qt.Part):
    """A linear trend, and for each response boosted trees on what it leaves (Friedman, 2002).

    Attributes
    ----------
    edges : (p, bins - 1) array
        The covariates' quantiles, at which the trees may split.
    splits, values : for each response, (trees, depth, 2) and (trees, leaves) arrays
    """

    trend: Trend
    edges: qt.Matrix
    splits: Sequence[qt.Indices]
    values: Sequence[qt.Matrix]
    state_shapes = "trend: p m, edges: p _, splits: [m] _ depth 2 int, values: [m] _ _"

    @classmethod
    def fit(cls, sample: qt.Sample, fold: Fold, rng: np.random.Generator) -> "Booster":
        """Add trees for as long as the fold's held-out rows gain."""
        from quantour_plugins.densities.stacked.boosted.kernels import BINS, boost

        both, fold = fold.gather(sample, MOST_ROWS)
        n, trend = len(fold.train), Trend.fit(both.take(fold.train))
        edges = np.quantile(both.X[:n], np.arange(1, BINS) / BINS, axis=0, method="lower")
        edges = edges.reshape(BINS - 1, -1).T
        size = min(n // 2, LARGEST_BATCH)
        passes = rng.permuted(np.tile(np.arange(n), (MOST_TREES * size // n + 1, 1)), axis=1)
        batches = np.sort(passes.ravel()[: MOST_TREES * size].reshape(MOST_TREES, size))
        bins, splits, values = _bins(edges, both.X), [], []
        for residuals in (both.Y - trend.location(both.X)).T:
            trees = np.zeros((MOST_TREES, DEPTH, 2), np.int32), np.zeros((MOST_TREES, 2**DEPTH))
            kept = (
                boost(bins, residuals.copy(), both.weights, n, batches, *trees) if len(bins) else 0
            )
            splits.append(trees[0][:kept].copy())
            values.append(trees[1][:kept].copy())
        return cls(trend, edges, splits, values)

    def location(self, X: qt.Matrix) -> qt.Matrix:
        """Return the predicted responses: (k, m)."""
        from quantour_plugins.densities.stacked.boosted.kernels import predict

        bins, locations = _bins(self.edges, X), self.trend.location(X).T.copy()
        for splits, values, location in zip(self.splits, self.values, locations, strict=True):
            predict(bins, splits, values, location)
        return locations.T

    def state_faults(self) -> Iterator[str]:
        for splits, values in zip(self.splits, self.values, strict=True):
            if values.shape != (len(splits), 2 ** splits.shape[1]):
                yield "the trees' splits do not match their leaves"
            if ((splits < 0) | (splits >= [len(self.edges), self.edges.shape[1] + 1])).any():
                yield "a tree splits where there is no covariate or no edge"


@attrs.frozen(eq=False, slots=False)
class BoostedDensity(CrossFitted):
    """Boosted trees for each response's location, and a network for the held-out residuals.

    It serves tables whose responses depend on different covariates, or on them in steps.

    Parameters
    ----------
    random_state : int or None
        The seed when fitted alone. In a `StackedDensity`, the stack's seed is used.
    """

    boosters_: Sequence[Booster] = qt.learnt()
    noise_: NetworkDensity = qt.learnt()
    state_shapes = "boosters_: [_] p m, noise_: p=p+m m"

    def cross_fit(
        self, sample: qt.Sample, folds: Sequence[Fold], seed: int
    ) -> tuple[Self, qt.Vector]:
        boosters = map_folds(functools.partial(Booster.fit, sample), folds, seed)
        parts = [fold.held_out for fold in folds]
        locations = np.vstack(
            [b.location(sample.X[rows]) for b, rows in zip(boosters, parts, strict=True)]
        )
        held_out = sample.take(np.concatenate(parts))
        residuals = attrs.evolve(
            held_out, X=np.hstack([held_out.X, locations]), Y=held_out.Y - locations
        )
        owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        inner = [
            Fold(np.flatnonzero(owners != k), np.flatnonzero(owners == k))
            for k in range(len(parts))
        ]
        noise, scores = NOISE.cross_fit(residuals, inner, seed)
        return attrs.evolve(self, boosters_=boosters, noise_=noise), scores

    def components(self, X: qt.Matrix) -> RowMixtures:
        location = np.mean([booster.location(X) for booster in self.boosters_], axis=0)
        noise = self.noise_.components(np.hstack([X, location]))
        return attrs.evolve(noise, means=noise.means + location[:, None])


def _bins(edges: qt.Matrix, X: qt.Matrix) -> qt.Indices:
    bins = [np.searchsorted(cuts, column) for cuts, column in zip(edges, X.T, strict=True)]
    return np.array(bins, dtype=np.uint8).reshape(X.shape[::-1])
