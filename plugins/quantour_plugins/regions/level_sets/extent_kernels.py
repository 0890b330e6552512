"""Compiled steps of the searches along the edge of a superlevel set.

Search i heads for face ``i % (2 m)`` of the box: the m lower faces, then the m upper ones. Its
*height* is its coordinate across that face, counted outwards.
"""

import math

import numpy as np
from numpy import uintp

import quantour as qt
from quantour.kernels import cholesky, cholesky_solve, short_loops

# A search ends once Newton's step changes the score, and the box's width, by less.
SCORE_TOLERANCE, WIDTH_TOLERANCE = 0.005, 0.01
# A point whose score is this much too high still counts as inside.
SLACK = 1e-4
# The rows of a search's record: the greatest height found inside, the opposite face's, the longest
# step allowed, and the excess score of the last point if that was outside.
REACH, OPPOSITE, STRIDE, MISS = range(4)
NO_KEY = 2**63 - 1


@qt.compiled
def outermost(points: qt.Array, scores: qt.Matrix, limits: qt.Matrix, picks: qt.Indices) -> None:
    """Write which of the (k, m, s) points within each limit are highest: (k, L, tries, 2 m).

    Each try has its own run of the points, so that between them they reach different lobes. It
    leaves its picks as they are if none is inside.
    """
    short_loops()
    k, m, size = points.shape
    tries, keys = picks.shape[2], np.empty(size, np.int64)
    for r in range(k):
        for i in range(m):
            # With the position in the low bits, a plain maximum finds it, and that vectorises.
            for s in range(size):
                keys[s] = np.int64(points[r, i, s] * 2**16) * 2**24 + s
            for level in range(limits.shape[1]):
                for t in range(tries):
                    lowest, highest, limit = NO_KEY, -NO_KEY, limits[r, level]
                    for s in range(uintp(t * size // tries), uintp((t + 1) * size // tries)):
                        key, inside = keys[s], scores[r, s] <= limit
                        lowest = min(lowest, key if inside else NO_KEY)
                        highest = max(highest, key if inside else -NO_KEY)
                    if lowest < NO_KEY:
                        picks[r, level, t, i] = lowest % 2**24
                        picks[r, level, t, m + i] = highest % 2**24


@qt.compiled
def advance(
    active: qt.Indices,
    excess: qt.Vector,
    gradients: qt.Matrix,
    hessians: qt.Array,
    points: qt.Matrix,
    anchors: qt.Matrix,
    records: qt.Matrix,
) -> int:
    """Advance the active searches, given their excess scores, and return how many go on.

    Those come first in `active` afterwards. A search takes Newton's step while that gains height
    or nears the edge from outside; otherwise it falls back towards its anchor, its best point.
    """
    short_loops()
    m, going = points.shape[1], 0
    step, work, L = np.empty(m), np.empty(m), np.empty((m, m))
    for a in range(len(active)):
        i = active[a]
        axis, sign = i % m, 1.0 if i % (2 * m) >= m else -1.0
        height, inside = sign * points[i, axis], excess[a] <= SLACK
        width, length = records[REACH, i] + records[OPPOSITE, i], 0.0
        if height >= records[REACH, i] and (inside or excess[a] < 0.5 * records[MISS, i]):
            records[MISS, i] = np.inf if inside else excess[a]
            if inside:
                for j in range(m):
                    anchors[i, j] = points[i, j]
                records[REACH, i], records[STRIDE, i] = height, 2 * records[STRIDE, i]
            change = _newton(excess[a], gradients[a], hessians[a], axis, sign, step, work, L)
            if change < SCORE_TOLERANCE and abs(step[axis]) <= WIDTH_TOLERANCE * width:
                records[REACH, i] = max(records[REACH, i], height + sign * step[axis])
                continue
            for j in range(m):
                length = max(length, abs(step[j]))
            for j in range(m):
                points[i, j] += step[j] * min(1, records[STRIDE, i] / length)
        else:
            for j in range(m):
                length = max(length, abs(points[i, j] - anchors[i, j]))
                points[i, j] = anchors[i, j] + 0.25 * (points[i, j] - anchors[i, j])
            records[STRIDE, i], records[MISS, i] = 0.25 * length, np.inf
        if 1e-3 * WIDTH_TOLERANCE * width < length < np.inf:
            active[going], going = i, going + 1
    return going


@qt.compiled(inline="always")
def _newton(
    excess: float,
    gradient: qt.Vector,
    hessian: qt.Matrix,
    axis: int,
    sign: float,
    step: qt.Vector,
    work: qt.Vector,
    L: qt.Matrix,
) -> float:
    """Write the step to the highest point of the quadratic model's edge; return the score at stake.

    The other coordinates go to their lowest point, which leaves a parabola along the axis.
    """
    m, damping, definite = len(step), 0.0, False
    for _ in range(40):
        largest = 1e-6
        for i in range(m):
            for j in range(i + 1):
                L[i, j] = 0.0 if i == axis or j == axis else hessian[i, j]
                largest = max(largest, abs(L[i, j]))
            L[i, i] += 1.0 if i == axis else damping
        # Damping that only just suffices would send the step far away, so it goes one further.
        sufficed, definite = definite or damping == 0, cholesky(L)
        if definite and sufficed:
            break
        damping = max(3 * damping, 1e-3 * largest)
    for j in range(m):
        step[j], work[j] = gradient[j] * (j != axis), hessian[j, axis] * (j != axis)
    cholesky_solve(L, step)
    cholesky_solve(L, work)
    gain, slope, curvature = 0.0, gradient[axis], hessian[axis, axis]
    for j in range(m):
        gain += 0.5 * gradient[j] * step[j]
        slope -= gradient[j] * work[j]
        curvature -= hessian[j, axis] * work[j]
    value, slope = excess - gain, sign * slope
    divisor = slope + math.sqrt(max(slope * slope - 2 * curvature * value, 0))
    # Where the model never comes to an edge, a unit of the fitted scale is tried.
    across = sign * (-2 * value / divisor if divisor > 1e-9 else 1.0)
    for j in range(m):
        step[j] = across if j == axis else -step[j] - work[j] * across
    return abs(excess) + gain
