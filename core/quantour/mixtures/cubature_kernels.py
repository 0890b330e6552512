"""Compiled loops that spread points evenly over each row's mixture, and evaluate it there.

Every point meets every component, which is most of a region's cost. Ranking the points needs only
four digits, so that loop runs in float32, three responses at a time, and keeps them in registers.
"""

import math

import numpy as np
from numpy import float32, uintp

from quantour.arrays import Array, Matrix, Vector
from quantour.fast_math import LOG2_E, log32, rough_exp2
from quantour.kernels import aligned, in_order
from quantour.mixtures.kernels import LOWEST
from quantour.runtime.compiled import compiled

BLOCK = 640
STRIDE = BLOCK // 2 + 8
GOLDEN = (math.sqrt(5) - 1) / 2
# Whitened distances times this have squares that are exponents of 2.
TO_BITS = math.sqrt(LOG2_E / 2)


@compiled
def stratify(
    shares: Matrix,
    weights: Matrix,
    peaks: Matrix,
    means: Array,
    factors: Array,
    radii: Vector,
    directions: Matrix,
    points: Array,
    masses: Matrix,
    logs: Matrix,
) -> None:
    """Write (k, m, s) points, their probabilities, and their own component's log density there.

    Components get points by their `shares`, which sum to 1. A point at u in (0, 1) has the radius
    that holds probability Beta(2, 3).cdf(u), tabulated in `radii`: the centre and the tail get
    more points, and lighter ones, than their due.
    """
    k, M, m = means.shape
    size = points.shape[2]
    radius = np.empty(size)
    for r in range(k):
        used, seen, passed, stop = 0, 0, 0.0, uintp(0)
        for c in range(M):
            used += shares[r, c] > 0
        for c in range(M):
            if shares[r, c] == 0:
                continue
            seen, passed = seen + 1, passed + shares[r, c]
            start, stop = stop, uintp(2 * (seen + int((size // 2 - used) * passed + 0.5)))
            step, held = 1 / (stop - start), 0.0
            offset, peak = 0.05 + 0.9 * ((0.5 + c * GOLDEN) % 1) - start, peaks[r, c]
            for s in range(start, stop):
                u = (s + offset) * step
                masses[r, s] = mass = u * (1 - u) * (1 - u)
                held += mass
                place = u * (len(radii) - 1)
                below = uintp(place)
                inner = radii[below]
                radius[s] = inner + (place - below) * (radii[below + uintp(1)] - inner)
            scale = weights[r, c] / held
            for s in range(start, stop):
                masses[r, s] *= scale
                logs[r, s] = peak - 0.5 * radius[s] * radius[s]
            for i in range(m):
                centre = means[r, c, i]
                for j in range(i + 1):
                    slope = factors[r, c, i, j]
                    for s in range(start, stop):
                        term = slope * radius[s] * directions[j, s]
                        points[r, i, s] = (points[r, i, s] if j else centre) + term


def add_others(peaks: Matrix, means: Array, whiteners: Array, points: Array, logs: Matrix) -> None:
    """Turn each point's log density under its own component into that under the whole mixture.

    A coordinate is held as two float32s, head and tail, so that tight clusters lose nothing.
    """
    # Numba leaves out the loops that need an argument which is None.
    _add_others(peaks, means, whiteners, points, logs, True if means.shape[2] > 3 else None)


@in_order
def _add_others(
    peaks: Matrix, means: Array, whiteners: Array, points: Array, logs: Matrix, wide: bool | None
) -> None:
    k, M, m = means.shape
    # Responses beyond the last are zeros, so that the loops can take three or four at a time.
    width = 4 * ((m + 3) // 4)
    # Made here, these are known not to overlap, which spares the loops some checks.
    heads, tails = aligned(width, STRIDE).view(float32), aligned(width, STRIDE).view(float32)
    work, sums = aligned(width, STRIDE).view(float32), aligned(4, STRIDE).view(float32)
    W, centres = np.zeros((M, width, width), float32), np.zeros((M, 2, width), float32)
    own, spent, white, total = sums[0], sums[1], sums[2], sums[3]
    for r in range(k):
        for c in range(M):
            for i in range(m):
                centres[c, 0, i] = means[r, c, i]
                centres[c, 1, i] = means[r, c, i] - centres[c, 0, i]
                for j in range(i + 1):
                    W[c, i, j] = TO_BITS * whiteners[r, i, j, c]
        for start in range(0, points.shape[2], BLOCK):
            size, first = uintp(min(BLOCK, points.shape[2] - start)), uintp(start)
            for i in range(m):
                for s in range(size):
                    heads[i, s] = head = float32(points[r, i, first + s])
                    tails[i, s] = points[r, i, first + s] - head
            for s in range(size):
                own[s], total[s] = logs[r, first + s] * LOG2_E, 0
            for c in range(M):
                if peaks[r, c] <= LOWEST:
                    continue
                if wide is not None:
                    for s in range(size):
                        spent[s] = own[s]
                    for i in range(m):
                        head, tail = centres[c, 0, i], centres[c, 1, i]
                        for s in range(size):
                            work[i, s] = (heads[i, s] - head) + (tails[i, s] - tail)
                    for i in range(3, m):
                        for j in range(0, i + 1, 4):
                            a0, a1, a2, a3 = (
                                W[c, i, j],
                                W[c, i, j + 1],
                                W[c, i, j + 2],
                                W[c, i, j + 3],
                            )
                            for s in range(size):
                                white[s] = (
                                    white[s]
                                    + a0 * work[j, s]
                                    + a1 * work[j + 1, s]
                                    + a2 * work[j + 2, s]
                                    + a3 * work[j + 3, s]
                                )
                        for s in range(size):
                            spent[s], white[s] = spent[s] + white[s] * white[s], 0
                peak = float32(peaks[r, c] * LOG2_E)
                rest = spent if m > 3 else own
                _add_term(peak, W[c], centres[c], heads, tails, rest, total, size, m > 2)
            for s in range(size):
                logs[r, first + s] += log32(total[s])


@compiled(inline="always")
def _add_term(
    peak: float32,
    W: Matrix,
    centre: Matrix,
    heads: Matrix,
    tails: Matrix,
    spent: Vector,
    total: Vector,
    size: uintp,
    third: bool,
) -> None:
    """Add 2 ** (peak − spent − |W (y − centre)|²), over two or three responses, to the total."""
    w00, w10, w11, w20, w21, w22 = W[0, 0], W[1, 0], W[1, 1], W[2, 0], W[2, 1], W[2, 2]
    h0, h1, h2 = centre[0, 0], centre[0, 1], centre[0, 2]
    t0, t1, t2 = -centre[1, 0], -centre[1, 1], -centre[1, 2]
    b0, b1, b2 = w00 * t0, w10 * t0 + w11 * t1, w20 * t0 + w21 * t1 + w22 * t2
    for s in range(size):
        d0 = heads[0, s] - h0 + tails[0, s]
        d1 = heads[1, s] - h1 + tails[1, s]
        e0, e1 = b0 + w00 * d0, b1 + w10 * d0 + w11 * d1
        power = peak - spent[s] - e0 * e0 - e1 * e1
        if third:
            e2 = b2 + w20 * d0 + w21 * d1 + w22 * (heads[2, s] - h2 + tails[2, s])
            power -= e2 * e2
        total[s] += rough_exp2(power)
