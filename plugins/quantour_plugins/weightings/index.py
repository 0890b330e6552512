"""A spatial index that answers with sparse arrays, where SciPy's k-d tree builds Python lists."""

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

import quantour as qt
from quantour_plugins.weightings import index_kernels as kernels

# Squares of these stay finite.
FARTHEST = 1e100


class Index:
    """The (n, p) rows `X`, searched by the squared length of ``(x - at) @ metric``."""

    def __init__(self, X: qt.Matrix, metric: qt.Matrix) -> None:
        self.columns = np.flatnonzero(metric.any(axis=1)) if metric.any() else np.arange(1)
        self.metric = metric[np.ix_(self.columns, self.columns)]
        self.origin = np.median(X[:: 1 + len(X) // 256, self.columns], axis=0)
        placed = self._place(X)
        self.order = _spatial_order(placed).astype(np.int32)
        self.points = np.ascontiguousarray(placed.take(self.order, axis=0).T)
        self.boxes = _boxes(self.points)

    def kth_distances(self, at: qt.Matrix, k: int, least: float = 0.0) -> qt.Vector:
        """Return each point's squared distance to its k-th neighbour, or `least` if more."""
        distances, k = np.empty(len(at)), min(k, len(self.order))
        kernels.kth_distances(self.points, self.boxes, self._place(at), k, least, distances)
        return distances

    def count(self, at: qt.Matrix, reach: qt.Vector) -> qt.Indices:
        """Return an upper bound on the size of each point's window."""
        counts = np.empty(len(at), dtype=np.int64)
        # A little farther, so that it bounds a search that rounds differently.
        kernels.count_candidates(self.boxes, self._place(at), reach * (1 + 1e-9), counts)
        return counts

    def within(self, at: qt.Matrix, reach: qt.Vector) -> sparse.csr_array:
        """Return a (k, n) CSR array of the squared distances below `reach`, divided by it."""
        capacity = int(self.count(at, reach).sum())
        starts = np.zeros(len(at) + 1, dtype=np.int64)
        rows, shares = np.empty(capacity, dtype=np.int32), np.empty(capacity)
        tree = self.points, self.boxes, self.order
        kernels.collect(*tree, self._place(at), reach, starts, rows, shares)
        arrays = shares[: starts[-1]], rows[: starts[-1]], starts
        if capacity < 2**31:
            arrays = (*arrays[:2], starts.astype(np.int32))
        return sparse.csr_array(arrays, shape=(len(at), len(self.order)))

    def _place(self, X: qt.Matrix) -> qt.Matrix:
        # Unlike BLAS, einsum rounds a row in the same way whichever rows come with it.
        placed = X.take(self.columns, axis=1) - self.origin
        placed = np.einsum("ij,jk->ik", placed, self.metric, order="C")
        return placed.clip(-FARTHEST, FARTHEST, out=placed)


def _spatial_order(points: qt.Matrix) -> qt.Indices:
    """Order the (n, p) points so that those in a run lie close together."""
    if points.shape[1] == 1:
        return points[:, 0].argsort()
    return cKDTree(points, leafsize=kernels.LEAF // 2, compact_nodes=False).indices


def _boxes(points: qt.Matrix) -> qt.Array:
    """Return the (nodes, 2, p) lower and upper corners of the tree over (p, n) points."""
    starts = np.arange(0, points.shape[1], kernels.LEAF)
    width = 1 << (len(starts) - 1).bit_length()
    boxes = np.empty((2 * width, 2, len(points)))
    for side, (extreme, empty) in enumerate([(np.minimum, np.inf), (np.maximum, -np.inf)]):
        corners = boxes[:, side]
        corners[:] = empty
        corners[width : width + len(starts)] = extreme.reduceat(points, starts, axis=1).T
        for first in width >> np.arange(1, width.bit_length()):
            children = corners[2 * first : 4 * first]
            corners[first : 2 * first] = extreme(children[::2], children[1::2])
    return boxes
