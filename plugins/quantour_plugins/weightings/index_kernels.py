"""Compiled searches of a binary tree of boxes.

Node i has the children 2i and 2i + 1, the root is node 1, and each leaf holds LEAF consecutive
points. Points are the columns of a (p, n) array, and distances are squared.
"""

import numpy as np

import quantour as qt

LEAF = 64


@qt.compiled(forceinline=True)
def _gap(boxes: qt.Array, node: int, point: qt.Vector) -> float:
    """Return the distance from a point to a node's box: infinite if the box is empty."""
    total = 0.0
    for j in range(len(point)):
        total += max(boxes[node, 0, j] - point[j], point[j] - boxes[node, 1, j], 0.0) ** 2
    return total


@qt.compiled
def _next_leaf(boxes: qt.Array, after: int, point: qt.Vector, reach: float) -> int:
    """Return the next leaf within reach, or -1. The search begins with `after` at -1."""
    n_leaves = len(boxes) // 2
    node, skip = (1, False) if after < 0 else (n_leaves + after, True)
    while True:
        if skip:
            while node & 1:
                node >>= 1
            if node == 0:
                return -1
            node += 1
        skip = _gap(boxes, node, point) > reach
        if not skip:
            if node >= n_leaves:
                return node - n_leaves
            node *= 2


@qt.compiled
def _measure(points: qt.Matrix, leaf: int, point: qt.Vector, out: qt.Vector) -> int:
    """Write the distances to a leaf's points, and return how many it has."""
    count = min(LEAF, points.shape[1] - leaf * LEAF)
    for s in range(count):
        out[s] = 0.0
    for j in range(len(point)):
        values, origin = points[j, leaf * LEAF :], point[j]
        for s in range(count):
            out[s] += (values[s] - origin) ** 2
    return count


@qt.compiled
def _select(values: qt.Vector, count: int, k: int) -> float:
    """Move the k smallest of the first `count` values to the front, and return their largest."""
    low, high = 0, count
    while True:
        pivot, below = values[(low + high) // 2], low
        for s in range(low, high):
            value = values[s]
            values[s], values[below] = values[below], value
            below += value < pivot
        if k <= below:
            high = below
            continue
        low = below
        for s in range(below, high):
            value = values[s]
            values[s], values[low] = values[low], value
            low += value <= pivot
        if k <= low:
            return pivot


@qt.compiled
def count_candidates(boxes: qt.Array, at: qt.Matrix, reach: qt.Vector, out: qt.Indices) -> None:
    """Write upper bounds on the numbers of points within reach."""
    for i in range(len(at)):
        out[i], leaf = 0, _next_leaf(boxes, np.int64(-1), at[i], reach[i])
        while leaf >= 0:
            out[i], leaf = out[i] + LEAF, _next_leaf(boxes, leaf, at[i], reach[i])


@qt.compiled
def collect(
    points: qt.Matrix,
    boxes: qt.Array,
    order: qt.Indices,
    at: qt.Matrix,
    reach: qt.Vector,
    starts: qt.Indices,
    rows: qt.Indices,
    shares: qt.Vector,
) -> None:
    """Fill a CSR array with the distances that are less than the reach, as shares of it."""
    distances, used = np.empty(LEAF), 0
    for i in range(len(at)):
        leaf, scale = _next_leaf(boxes, np.int64(-1), at[i], reach[i]), 1 / reach[i]
        while leaf >= 0:
            for s in range(_measure(points, leaf, at[i], distances)):
                share = distances[s] * scale
                rows[used], shares[used] = order[leaf * LEAF + s], share
                used += share < 1
            leaf = _next_leaf(boxes, leaf, at[i], reach[i])
        starts[i + 1] = used


@qt.compiled
def kth_distances(
    points: qt.Matrix, boxes: qt.Array, at: qt.Matrix, k: int, least: float, out: qt.Vector
) -> None:
    """Write the distance of each point's k-th neighbour, or `least` if that is more."""
    n_leaves, used_leaves = len(boxes) // 2, (points.shape[1] + LEAF - 1) // LEAF
    found, distances = np.empty(2 * k + 4 * LEAF), np.empty(LEAF)
    span = min(used_leaves, k // LEAF + 2)
    for i in range(len(at)):
        node, point = 1, at[i]
        while node < n_leaves:
            node = 2 * node + (_gap(boxes, 2 * node + 1, point) < _gap(boxes, 2 * node, point))
        # The leaves around the nearest one give a first bound, and the others can only lower it.
        first, count = max(0, min(node - n_leaves - span // 2, used_leaves - span)), 0
        for leaf in range(first, first + span):
            count += _measure(points, leaf, point, found[count:])
        bound, count = _select(found, count, k), k
        leaf = _next_leaf(boxes, np.int64(-1), point, bound)
        while leaf >= 0 and bound > least:
            if not first <= leaf < first + span:
                for s in range(_measure(points, leaf, point, distances)):
                    found[count] = distances[s]
                    count += distances[s] < bound
            if count > 2 * k:
                bound, count = _select(found, count, k), k
            leaf = _next_leaf(boxes, leaf, point, bound)
        out[i] = max(least, _select(found, count, k))
