"""An index of the training rows by the leaves of extra trees (Geurts et al., 2006)."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

import quantour as qt
from quantour.trees import Forest

ROWS_A_TASK = 1024


class Neighbours(NamedTuple):
    """What a search finds for k queries.

    Attributes
    ----------
    rows, shares : (k, count) arrays
        The heaviest training rows, and their shares of the weight; 0 where there are too few.
    means : (k, v) array
        The weighted means of the values that were asked for.
    concentration : (k,) array
        The sum of all the squared shares.
    """

    rows: qt.Indices
    shares: qt.Matrix
    means: qt.Matrix
    concentration: qt.Vector


@attrs.frozen(eq=False)
class LeafIndex(qt.Part):
    """Forests, and the training rows in each of their leaves.

    A tree is grown on half of the units, and its leaves then hold all rows. A training row looks
    for neighbours only in the trees that were grown without it, so it finds what a new row would.

    Attributes
    ----------
    starts, rows : arrays
        Leaf l, numbered across all trees, holds ``rows[starts[l]:starts[l + 1]]`` in random order.
    """

    forests: Sequence[Forest] = ()
    starts: qt.Indices = attrs.field(factory=lambda: np.zeros(1, np.int32))
    rows: qt.Indices = attrs.field(factory=lambda: np.zeros(0, np.int32))
    # Of a leaf with more rows than this, each tree shows a different few, which bounds the work.
    largest_leaf: int = 12
    state_version = 2
    state_shapes = "forests: [_] p=d, starts: leaves+1 sorted < k+1, rows: k"

    def grow(
        self,
        points: qt.Matrix,
        targets: qt.Matrix,
        sample: qt.Sample,
        plan: tuple[int, int, float],
        rng: np.random.Generator,
    ) -> tuple[Self, qt.Indices]:
        """Add a forest. `plan` is its pairs of trees, leaf size, and share of columns at a split.

        Returns
        -------
        index : LeafIndex
        leaves : (n, trees) array
            The training rows' leaves in the new trees, or -1 where a row grew the tree.
        """
        (pairs, leaf_size, column_share), n = plan, len(points)
        weights, units, count = sample.weights, sample.units, sample.units.max() + 1
        halves = np.array([rng.permutation(count)[units] < count // 2 for _ in range(pairs)])
        grown, order = np.vstack([halves, ~halves]), rng.permutation(n).astype(np.int32)
        forest = Forest.grow(points, targets, weights, grown, column_share, rng, leaf_size)
        starts, rows = forest.fill(points, [order] * len(grown))
        leaves = np.empty(grown.shape, np.int32)
        numbers = np.arange(forest.n_leaves).repeat(np.diff(starts)).reshape(grown.shape)
        np.put_along_axis(leaves, rows.reshape(grown.shape), numbers + len(self.starts) - 1, axis=1)
        index = type(self)(
            [*self.forests, forest],
            np.concatenate([self.starts, self.starts[-1] + starts[1:]], dtype=np.int32),
            np.concatenate([self.rows, rows]),
            self.largest_leaf,
        )
        return index, np.where(grown, np.int32(-1), leaves).T.copy()

    def leaves(self, points: qt.Matrix) -> qt.Indices:
        """Return the leaves of new rows: (k, trees)."""
        firsts = itertools.accumulate((forest.n_leaves for forest in self.forests), initial=0)
        pairs = zip(self.forests, firsts, strict=False)
        return np.hstack([forest.apply(points) + first for forest, first in pairs])

    def search(
        self,
        leaves: qt.Indices,
        own: qt.Indices,
        units: qt.Indices,
        weights: qt.Vector,
        values: qt.Matrix,
        count: int,
    ) -> Neighbours:
        """Weight the training rows by the leaves that they share with each query.

        It passes over rows of weight 0, and those whose `units` are the query's `own`, or -1.
        """
        task = functools.partial(self._search, units, weights, np.ascontiguousarray(values), count)
        tasks = [(leaves[part], own[part]) for part in qt.batches(len(own), budget=ROWS_A_TASK)]
        return Neighbours(*map(np.concatenate, zip(*qt.parallel_map(task, tasks), strict=True)))

    def _search(
        self,
        units: qt.Indices,
        weights: qt.Vector,
        values: qt.Matrix,
        count: int,
        task: tuple[qt.Indices, qt.Indices],
    ) -> Neighbours:
        from quantour_plugins.densities.stacked.neighbours.search_kernel import search

        (leaves, own), k = task, len(task[1])
        rows, shares = np.zeros((k, count), int), np.zeros((k, count))
        found = Neighbours(rows, shares, np.zeros((k, values.shape[1])), np.zeros(k))
        search(
            np.ascontiguousarray(leaves),
            own,
            units,
            self.starts,
            self.rows,
            weights,
            values,
            *found,
            self.largest_leaf,
        )
        return found

    def state_sizes(self) -> dict[str, int]:
        return {"leaves": sum(forest.n_leaves for forest in self.forests)}

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"largest_leaf": 12}
