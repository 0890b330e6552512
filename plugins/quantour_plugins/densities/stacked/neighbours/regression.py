"""The training rows, with the means to find those near a query and to interpolate between them."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.stacked.neighbours.index import LeafIndex, Neighbours
from quantour_plugins.densities.stacked.neighbours.kriging import Kriging
from quantour_plugins.densities.stacked.neighbours.time_axis import find_time_axis
from quantour_plugins.densities.stacked.trend import Trend, moment_root

# One forest for each: full-grown trees find close matches, and the others steady the mean.
LEAF_SIZES, COLUMN_SHARE = (1, 6, 32), 0.6
# The pairs of trees, leaf size and share of columns of a forest on a time axis alone.
TIME_FOREST = (8, 8, 1.0)
# The rows that the trees propose to the Gaussian processes.
CANDIDATES = 96
# The rows from which the processes' covariances and the size of the errors are learnt.
MOST_EXAMPLES = 8000


class Prediction(NamedTuple):
    """What the training rows say about k queries, in multiples of the `error_scale`.

    Attributes
    ----------
    neighbours : Neighbours
        Its means are of the residuals, the responses, and the squares of both.
    residual, variance : (k, m) arrays
        The Gaussian processes' predictions.
    dispersion : (k, m) array
        The mean square of the neighbours' whitened residuals, which the processes expect to be 1.
    influence : (k, candidates, m) array
        Each neighbour's weight in those predictions.
    """

    neighbours: Neighbours
    residual: qt.Matrix
    variance: qt.Matrix
    dispersion: qt.Matrix
    influence: qt.Array


@attrs.frozen(eq=False, slots=False)
class NeighbourRegression(qt.Part):
    """Training rows, an index of them, and a Gaussian process for what a trend leaves of each Y.

    Attributes
    ----------
    X, Y, weights : (n, p), (n, m) and (n,) arrays
    frame : Trend
        Gives the coordinates in which trees and processes compare rows.
    error_scale : (m,) array
        The size of the forest's errors in each response.
    units : (n,) array
        While fitting, rows of one unit are not each other's neighbours.
    """

    X: qt.Matrix
    Y: qt.Matrix
    weights: qt.Vector
    trend: Trend
    frame: Trend
    error_scale: qt.Vector
    index: LeafIndex
    processes: Sequence[Kriging]
    units: qt.Indices = attrs.field(factory=lambda: np.zeros(0, int), metadata={"saved": False})
    n_candidates: int = CANDIDATES
    state_version = 2
    state_shapes = (
        "X: n p finite, Y: n m finite, weights: n finite, trend: p m, frame: p m q, "
        "error_scale: m, index: d=p+q+m, index.rows: _ < n, processes: [m] d=p+q+m, "
        "n_candidates: 32+spare"
    )

    @classmethod
    def fit(
        cls, sample: qt.Sample, n_trees: int, rng: np.random.Generator
    ) -> tuple[Self, qt.Indices]:
        """Return the fit, and its own rows' (n, trees) leaves: -1 where a row grew the tree."""
        X, Y, weights, trend = sample.X, sample.Y, sample.weights, Trend.fit(sample)
        residuals, points = Y - trend.location(X), _points(trend, X)
        targets = (residuals @ np.linalg.inv(moment_root(residuals, weights)).T).clip(-4, 4)
        units = sample.units
        index, parts, pairs = LeafIndex(), [], n_trees // (2 * len(LEAF_SIZES))
        for size in LEAF_SIZES:
            index, leaves = index.grow(points, targets, sample, (pairs, size, COLUMN_SHARE), rng)
            parts.append(leaves)
        leaves = np.hstack(parts)

        rows = np.sort(rng.permutation(len(Y))[:MOST_EXAMPLES])
        values = np.hstack([residuals, targets])
        errors = (
            values[rows] - index.search(leaves[rows], units[rows], units, weights, values, 1).means
        )
        scale = np.linalg.norm(moment_root(errors[:, : Y.shape[1]], weights[rows]), axis=1)
        time_axis = find_time_axis(points[rows, : X.shape[1]], errors[:, Y.shape[1] :], rng)
        if time_axis is not None:
            alone = points * (np.arange(points.shape[1]) == time_axis.column)
            index, more = index.grow(alone, targets, sample, TIME_FOREST, rng)
            leaves = np.hstack([leaves, more])

        found = index.search(leaves[rows], units[rows], units, weights, values[:, :0], CANDIDATES)
        learn = functools.partial(Kriging.learn, points, (rows, _candidates(found)), time_axis)
        tasks = zip((residuals / scale).T.copy(), rng.spawn(len(scale)), strict=True)
        processes = qt.parallel_map(learn, tasks)
        fitted = cls(X.copy(), Y.copy(), weights, trend, trend, scale, index, processes, units)
        return fitted, leaves

    def leaves(self, X: qt.Matrix) -> qt.Indices:
        """Return the leaves of new rows: (k, trees)."""
        return self.index.leaves(_points(self.frame, X))

    def without(self, rows: qt.Indices) -> Self:
        """Return a fit in which these rows are nobody's neighbours, nor part of the trend."""
        weights = self.weights.copy()
        weights[rows] = 0
        kept = weights > 0
        trend = Trend.fit(qt.Sample(self.X[kept], self.Y[kept], weights[kept], ()))
        return attrs.evolve(self, trend=trend, weights=weights)

    def predict(self, X: qt.Matrix, leaves: qt.Indices, own: qt.Indices) -> Prediction:
        """Predict at some queries. `own` is each one's unit, or -1."""
        found = self.index.search(
            leaves, own, self.units, self.weights, self.values, self.n_candidates
        )
        queries, candidates = _points(self.frame, X), _candidates(found)
        predictions = [
            process.predict(queries, self._points, residuals, candidates)
            for process, residuals in zip(self.processes, self._residuals, strict=True)
        ]
        moments, influence, _ = zip(*predictions, strict=True)
        residual, variance, dispersion = np.stack(moments, 2).swapaxes(0, 1)
        return Prediction(found, residual, variance, dispersion, np.stack(influence, 2))

    def scaled(self, Y: qt.Array) -> qt.Array:
        """Measure responses from their mean, in multiples of the `error_scale`."""
        return (Y - self.trend.intercept) / self.error_scale

    @functools.cached_property
    def values(self) -> qt.Matrix:
        """Each training row's residuals and responses, and the squares of both: (n, 4m)."""
        values = np.hstack([self._residuals.T, self.scaled(self.Y)])
        return np.ascontiguousarray(np.hstack([values, values**2]))

    @functools.cached_property
    def response_scale(self) -> qt.Vector:
        """The responses' standard deviations, in multiples of the `error_scale`."""
        return self.scaled(self.Y).std(axis=0) + 1e-12

    @functools.cached_property
    def _residuals(self) -> qt.Matrix:
        return ((self.Y - self.trend.location(self.X)) / self.error_scale).T.copy()

    @functools.cached_property
    def _points(self) -> qt.Matrix:
        return _points(self.frame, self.X)

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        state["error_scale"] = state.pop("unit")
        return state | {"n_candidates": 96}


def _points(trend: Trend, X: qt.Matrix) -> qt.Matrix:
    """Return the covariates, their contrasts, and the trend's standardised predictions."""
    directions = trend.slopes / (np.linalg.norm(trend.slopes, axis=0) + 1e-300)
    points = np.hstack([trend.features(X), trend.standardise(X) @ directions])
    # Single precision hides the rounding that varies with the batch, on which a tree could split.
    return points.astype(np.float32, order="C")


def _candidates(found: Neighbours) -> qt.Indices:
    return np.where(found.shares > 0, found.rows, -1)
