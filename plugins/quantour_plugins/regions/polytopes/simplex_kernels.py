"""Many tiny linear programmes over balanced polytopes A z <= b, by the dual simplex method."""

import numpy as np

import quantour as qt

# The search starts from a corner of a cube of this size; an optimum that stays on it is infinite.
FAR = 1e7


@qt.compiled
def _maximise(A: qt.Matrix, b: qt.Vector, c: qt.Vector, z: qt.Vector, work: qt.Matrix) -> float:
    """Return the largest c'z, and leave the point in `z`: -inf if there is none, inf if no bound.

    `work` is (m + 3, m). Column k of `edges` leaves the k-th of the m faces that meet at z.
    """
    m = len(c)
    edges, heights, prices, pivots = work[:m], work[m], work[m + 1], work[m + 2]
    for k in range(m):
        for j in range(m):
            edges[j, k] = 0.0
        edges[k, k] = 1.0 if c[k] >= 0 else -1.0
        # The nudge breaks the ties that could make the method cycle.
        heights[k], prices[k] = FAR, abs(c[k]) + 1e-13 * np.sqrt(k + 2.0)
    for _ in range(100 * (len(b) + m)):
        worst, entering = 1e-13, -1
        for j in range(m):
            z[j] = 0.0
            for k in range(m):
                z[j] += edges[j, k] * heights[k]
            worst = max(worst, 1e-13 * abs(z[j]))
        for face in range(len(b)):
            excess = -b[face]
            for j in range(m):
                excess += A[face, j] * z[j]
            if excess > 100 * worst:
                worst, entering = excess / 100, face
        if entering < 0:
            break
        ratio, leaving = np.inf, -1
        for k in range(m):
            pivots[k] = 0.0
            for j in range(m):
                pivots[k] += A[entering, j] * edges[j, k]
            if pivots[k] > 1e-10 and prices[k] < ratio * pivots[k]:
                ratio, leaving = prices[k] / pivots[k], k
        if leaving < 0:
            return -np.inf
        for j in range(m):
            along = edges[j, leaving] / pivots[leaving]
            for k in range(m):
                edges[j, k] -= along * pivots[k]
            edges[j, leaving] = along
            prices[j] = max(0.0, prices[j] - ratio * pivots[j])
        heights[leaving], prices[leaving] = b[entering], ratio
    value = 0.0
    for k in range(m):
        price = 0.0
        for j in range(m):
            price += c[j] * edges[j, k]
        if heights[k] != FAR:
            value += price * heights[k]
        elif price > 1e-9:
            return np.inf
    return value


@qt.compiled
def extents(A: qt.Array, b: qt.Matrix, directions: qt.Array, out: qt.Array) -> None:
    """Fill the (k, 2, m) least and greatest values along each polytope's m directions."""
    m = A.shape[2]
    c, z, work = np.empty(m), np.empty(m), np.empty((m + 3, m))
    for i in range(len(A)):
        empty = False
        for side in range(2):
            for d in range(m):
                for j in range(m):
                    c[j] = (2 * side - 1) * directions[i, d, j]
                value = -np.inf if empty else _maximise(A[i], b[i], c, z, work)
                out[i, side, d], empty = (2 * side - 1) * value, value == -np.inf
        for d in range(m if empty else 0):
            out[i, 0, d], out[i, 1, d] = np.inf, -np.inf


@qt.compiled
def furthest_points(
    A: qt.Array, b: qt.Matrix, directions: qt.Matrix, points: qt.Matrix, heights: qt.Vector
) -> None:
    """Fill each polytope's furthest point in its direction, and how far that is."""
    work = np.empty((A.shape[2] + 3, A.shape[2]))
    for i in range(len(A)):
        heights[i] = _maximise(A[i], b[i], directions[i], points[i], work)
