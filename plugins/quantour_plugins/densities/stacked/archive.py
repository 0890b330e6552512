"""The training rows, indexed by a forest, and what they say about a query."""

import functools
import itertools
from collections.abc import Sequence

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.trend import Trend, spread, squash
from quantour_plugins.trees import Forest

CENTRES = 3
# One forest for each: full-grown trees find close matches, and the others steady the mean.
LEAF_SIZES = (1, 6, 32)
FEATURE_SHARE = 0.6


@attrs.frozen(eq=False, slots=False)
class Archive(qt.Part):
    """Training rows, and the leaves of extra trees (Geurts et al., 2006) that each falls in.

    A tree is grown on half of the rows, and its leaves then hold all of them. A training row looks
    for neighbours only in the trees that were grown without it, so it finds what a new row would.

    Attributes
    ----------
    X, Y, weights : (n, p), (n, m) and (n,) arrays
    root : (m, m) array
        A Cholesky factor of the covariance of the forest's errors: the unit of the responses.
    starts, rows : arrays
        Leaf l, numbered across all trees, holds ``rows[starts[l]:starts[l + 1]]``.
    """

    trend: Trend
    forests: Sequence[Forest]
    X: qt.Matrix
    Y: qt.Matrix
    weights: qt.Vector
    root: qt.Matrix
    starts: qt.Indices
    rows: qt.Indices

    @classmethod
    def build(
        cls, sample: qt.Sample, n_trees: int, rng: np.random.Generator
    ) -> tuple["Archive", qt.Indices]:
        """Return the archive, and its own rows' (n, trees) leaves: -1 where a row grew the tree."""
        X, Y, weights, n = sample.X, sample.Y, sample.weights, len(sample.Y)
        trend = Trend.fit(sample)
        residuals, splitters = Y - trend.location(X), _splitters(trend, X)
        root = spread(residuals, weights)
        targets = (residuals @ np.linalg.inv(root).T).clip(-4, 4)
        halves = [rng.permutation(n) < n // 2 for _ in range(0, n_trees, 2)]
        grown = np.array([mask for half in halves for mask in (half, ~half)][:n_trees])
        forests = [
            Forest.grow(splitters, targets, weights, part, FEATURE_SHARE, rng, size)
            for part, size in zip(np.array_split(grown, len(LEAF_SIZES)), LEAF_SIZES, strict=True)
        ]
        leaves = _leaves(forests, splitters)
        archive = cls(trend, forests, X.copy(), Y.copy(), weights, root, *_index(leaves, rng))
        leaves[grown.T] = -1
        errors = residuals - archive._search(leaves, np.arange(n), residuals, 1)[2]
        return attrs.evolve(archive, root=spread(errors, weights)), leaves

    def leaves(self, X: qt.Matrix) -> qt.Indices:
        """Return the leaves of new rows: (k, trees)."""
        return _leaves(self.forests, _splitters(self.trend, X))

    def without(self, rows: qt.Indices) -> "Archive":
        """Return an archive in which these rows are nobody's neighbours, nor part of the trend."""
        weights = self.weights.copy()
        weights[rows] = 0
        kept = weights > 0
        trend = Trend.fit(qt.Sample(self.X[kept], self.Y[kept], weights[kept], ()))
        return attrs.evolve(self, trend=trend, weights=weights)

    def describe(
        self, X: qt.Matrix, leaves: qt.Indices, count: int, own: qt.Indices | None = None
    ) -> tuple[qt.Array, qt.Array]:
        """Describe k queries' slots: the centres, then `count` neighbours.

        `own` says which training rows the queries are, if any.

        Returns
        -------
        features : (k, slots, d) array
            1, a flag for each centre, the neighbourhood's features, and the neighbour's. Their
            constants bring them to a range of a few units about 0.
        anchors : (k, slots, m) array
            The forest's prediction for a centre, and its own response for a neighbour.
        """
        (k, p), m, trend = X.shape, len(self.root), self.trend
        own = np.full(k, -1) if own is None else own
        nearest, shares, moments, concentration = self._search(leaves, own, self._values, count)
        means, squares = np.hsplit(moments, 2)
        x, linear = trend.standardise(X), self._in_units(trend.location(X))
        center = linear + means[:, :m]
        neighbourhood = [
            0.5 * squash(x),
            means[:, :m],
            means[:, m:] - center,
            0.5 * np.log((squares - means**2).clip(0) + 1e-4),
            np.log(concentration[:, None] + 1e-4) + 3,
        ]
        gaps = np.square(x[:, None] - trend.standardise(self.X[nearest]))
        residuals, responses = np.split(self._values[nearest, : 2 * m], 2, axis=2)
        neighbour = [
            np.log(shares[..., None] + 1e-4) + 3,
            responses - center[:, None],
            linear[:, None] - (responses - residuals),
            0.5 * np.log(gaps.sum(axis=2, keepdims=True) / max(1, p) + 1e-4),
            0.25 * np.log1p(1000 * gaps) - 0.7,
        ]
        shared, particular = (squash(np.concatenate(f, -1), 8) for f in (neighbourhood, neighbour))
        first = 1 + CENTRES + shared.shape[1]
        features = np.zeros((k, CENTRES + count, first + particular.shape[2]))
        features[..., 0] = 1
        features[:, :CENTRES, 1 : 1 + CENTRES] = 2 * np.eye(CENTRES)
        features[..., 1 + CENTRES : first] = shared[:, None]
        found = shares[..., None] > 0
        features[:, CENTRES:, first:] = found * particular
        centres = (trend.intercept + center @ self.root.T)[:, None].repeat(CENTRES, axis=1)
        return features, np.hstack([centres, np.where(found, self.Y[nearest], centres[:, :1])])

    @functools.cached_property
    def _values(self) -> qt.Matrix:
        """Each training row's residuals and responses, and the squares of both: (n, 4m)."""
        responses = self._in_units(self.Y)
        values = np.hstack([responses - self._in_units(self.trend.location(self.X)), responses])
        return np.hstack([values, values**2])

    def _in_units(self, Y: qt.Matrix) -> qt.Matrix:
        return (Y - self.trend.intercept) @ np.linalg.inv(self.root).T

    def _search(
        self, leaves: qt.Indices, own: qt.Indices, values: qt.Matrix, count: int
    ) -> tuple[qt.Indices, qt.Matrix, qt.Matrix, qt.Vector]:
        from quantour_plugins.densities.stacked.proximity import search

        k = len(leaves)
        found = (
            np.zeros((k, count), int),
            np.zeros((k, count)),
            np.zeros((k, values.shape[1])),
            np.zeros(k),
        )
        search(leaves, own, self.starts, self.rows, self.weights, values, *found)
        return found


def _splitters(trend: Trend, X: qt.Matrix) -> qt.Matrix:
    # Single precision hides the rounding that varies with the batch, on which a tree could split.
    return np.hstack([trend.features(X), trend.standardise(X) @ trend.slopes], dtype=np.float32)


def _leaves(forests: Sequence[Forest], splitters: qt.Matrix) -> qt.Indices:
    firsts = itertools.accumulate((forest.n_leaves for forest in forests), initial=0)
    return np.hstack(
        [f.apply(splitters) + first for f, first in zip(forests, firsts, strict=False)]
    )


def _index(leaves: qt.Indices, rng: np.random.Generator) -> tuple[qt.Indices, qt.Indices]:
    """List the rows of each leaf, shuffled; return where each leaf starts, and the list."""
    starts, rows = np.r_[0, np.bincount(leaves.ravel()).cumsum()], []
    for tree in leaves.T:
        order = rng.permutation(len(tree)).astype(np.int32)
        rows.append(order[tree[order].argsort(kind="stable")])
    return starts.astype(np.int32), np.concatenate(rows)
