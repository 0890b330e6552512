"""Compiled passes over each row's points or cells."""

import numpy as np
from numpy import uintp

import quantour as qt
from quantour.kernels import short_loops

# A window is smoothed if its middle score is within this share of the way from centre to end.
MOST_LOPSIDED = 0.5


@qt.compiled
def accumulate(
    order: qt.Indices,
    scores: qt.Matrix,
    masses: qt.Matrix,
    volume_parts: qt.Matrix,
    ranks: qt.Indices,
    out: qt.Array,
) -> None:
    """Write the score, odds and volume reached at the points of K ranks: (3, k, K).

    A point's mass and volume count for half at its own score. Points of equal score enter the
    volume together.
    """
    short_loops()
    size = order.shape[1]
    held, volumes = np.empty(size), np.empty(size)
    for r in range(len(order)):
        total = volume = 0.0
        for rank in range(size):
            s = uintp(order[r, rank])
            mass, part = masses[r, s], volume_parts[r, s]
            held[rank], volumes[rank] = total + 0.5 * mass, volume + 0.5 * part
            total, volume = total + mass, volume + part
        last = 0
        for knot in range(len(ranks)):
            rank = ranks[knot]
            score, last = scores[r, order[r, rank]], max(last, rank)
            while last < size - 1 and scores[r, order[r, last + 1]] == score:
                last += 1
            out[0, r, knot] = score
            out[1, r, knot] = max(held[rank], 1e-12) / max(total - held[rank], 1e-14)
            out[2, r, knot] = volumes[last]


@qt.compiled
def smooth(
    order: qt.Indices,
    scores: qt.Matrix,
    ranks: qt.Indices,
    weights: qt.Vector,
    logits: qt.Matrix,
    knots: qt.Matrix,
) -> None:
    """Move the knots' scores onto the moving average of the curve of scores against logits.

    Counting points makes a staircase of that curve. No score moves further than halfway to the
    next knot in rank, which is about the noise, and none near the corner that a pile or a tight
    cluster makes.
    """
    side, count = len(weights) // 2, len(ranks) - len(weights) + 1
    x, y, lopsided = np.empty(count), np.empty(count), np.empty(count)
    for r in range(len(knots)):
        for i in range(count):
            first, middle, last = knots[r, i], knots[r, i + side], knots[r, i + 2 * side]
            x[i], y[i], lopsided[i] = 0, 0, abs(first + last - 2 * middle) / (last - first)
        for t in range(len(weights)):
            for i in range(count):
                x[i] += weights[t] * logits[r, uintp(i + t)]
                y[i] += weights[t] * knots[r, uintp(i + t)]
        for i in range(1, count - 1):
            at, run = i + side, x[i + 1] - x[i - 1]
            if run <= 0 or not lopsided[i] < MOST_LOPSIDED:
                continue
            score = y[i] + (logits[r, at] - x[i]) * (y[i + 1] - y[i - 1]) / run
            lower = scores[r, order[r, (ranks[at - 1] + ranks[at] + 1) // 2]]
            upper = scores[r, order[r, (ranks[at] + ranks[at + 1]) // 2]]
            knots[r, at] = min(max(score, lower), upper)


@qt.compiled(fastmath=False)
def interpolate(x: qt.Matrix, knots: qt.Matrix, values: qt.Matrix, out: qt.Matrix) -> None:
    """Join each row's values by lines, which stay level beyond the knots, and read them at x."""
    short_loops()
    for r in range(len(x)):
        for s in range(x.shape[1]):
            low, high = 0, knots.shape[1] - 1
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if knots[r, middle] <= x[r, s] else (low, middle)
            if knots[r, low] < x[r, s] < knots[r, high]:
                slope = (values[r, high] - values[r, low]) / (knots[r, high] - knots[r, low])
                out[r, s] = values[r, low] + slope * (x[r, s] - knots[r, low])
            else:
                out[r, s] = values[r, high if x[r, s] >= knots[r, high] else low]


@qt.compiled
def take_cells(
    order: qt.Indices,
    probabilities: qt.Vector,
    volumes: qt.Vector,
    ranks: qt.Indices,
    totals: qt.Matrix,
) -> None:
    """Write each cell's rank, and the probability and volume of the cells before each rank."""
    short_loops()
    held = volume = totals[0, 0] = totals[1, 0] = 0.0
    for rank in range(len(order)):
        cell = uintp(order[rank])
        held, volume = held + probabilities[cell], volume + volumes[cell]
        ranks[cell], totals[0, rank + 1], totals[1, rank + 1] = rank, held, volume
