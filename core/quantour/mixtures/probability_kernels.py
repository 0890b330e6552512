"""Compiled loops over a mixture's distribution function: quantiles, and the cells of a grid."""

import math
from collections.abc import Callable

import numpy as np
from numpy import uintp

from quantour.arrays import Array, Matrix, Vector
from quantour.fast_math import exp64, inlined, log64, polynomial
from quantour.kernels import aligned
from quantour.runtime.compiled import compiled

ROOT_TAU = math.sqrt(2 * math.pi)
# The standard deviations beyond which `rough_normal` is flat.
REACH = 6.0
# About this much of each component's probability, far from its mean, is given to no cell.
LEFT_OUT = 1e-7
LINES_AT_ONCE = 32
# A piece's width, in standard deviations given the other responses, and the pieces of a cell.
WIDEST_PIECE, MOST_PIECES = 2.0, 64


def _series(function: Callable[[float], float], degree: int, *domain: float) -> tuple[float, ...]:
    fit = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain)
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist())


def _tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


# The normal tail over exp(-z² / 2), in t = 4 / (4 + z), and its -16th root, in z, are both smooth.
TAIL_SERIES = _series(lambda t: _tail(4 / t - 4) * math.exp((4 / t - 4) ** 2 / 2), 13, 0.1, 1)
ROOT_SERIES = _series(lambda z: _tail(z) ** (-1 / 16), 9, 0, REACH)


@inlined
def normal(z: float) -> tuple[float, float]:
    """Return Φ(z) and φ(z), to nine digits however far down the lower tail."""
    height = exp64(-0.5 * z * z)
    tail = height * polynomial(TAIL_SERIES, 4 / (4 + abs(z)))
    return tail if z < 0 else 1 - tail, height * (1 / ROOT_TAU)


@inlined
def rough_normal(z: float) -> float:
    """Return Φ(z) to within 1e-7, without an exponential."""
    root = polynomial(ROOT_SERIES, abs(z) if abs(z) < REACH else REACH)
    root *= root
    root *= root
    root *= root
    tail = 1 / (root * root)
    return tail if z < 0 else 1 - tail


@compiled
def quantiles(
    weights: Matrix,
    means: Matrix,
    scales: Matrix,
    levels: Vector,
    scores: Vector,
    out: Matrix,
) -> None:
    """Invert (k, M) mixtures of one variable at L levels, whose normal scores are given: (k, L)."""
    k, M = means.shape
    for r in range(k):
        y = slope = 0.0
        for a in range(len(levels)):
            # The quantile lies between those of the components.
            lower, upper, guess = np.inf, -np.inf, 0.0
            for c in range(M):
                own = means[r, c] + scales[r, c] * scores[a]
                guess += weights[r, c] * own
                if weights[r, c] > 0:
                    lower, upper = min(lower, own), max(upper, own)
            if a and abs(scores[a] - scores[a - 1]) < 0.3:
                onward = y + (levels[a] - levels[a - 1]) / slope
                guess = onward if lower <= onward <= upper else guess
            side = 1.0 if levels[a] <= 0.5 else -1.0
            y, tail = guess, min(levels[a], 1 - levels[a])
            for _ in range(200):
                held = slope = 0.0
                for c in range(M):
                    rate = 1 / scales[r, c]
                    below, height = normal(side * (y - means[r, c]) * rate)
                    held += weights[r, c] * below
                    slope += weights[r, c] * height * rate
                excess = side * (held - tail)
                lower, upper = (lower, y) if excess > 0 else (y, upper)
                newton = y - excess / slope
                safe = lower <= newton <= upper
                if abs(excess) <= 1e-6 * tail or lower >= upper:
                    y = newton if safe else y
                    break
                y = newton if safe else 0.5 * (lower + upper)
            out[r, a] = y


@compiled
def add_cells(
    weights: Vector,
    means: Matrix,
    covariances: Array,
    whiteners: Array,
    edges: Matrix,
    total: Matrix,
) -> None:
    """Add a mixture's probabilities to `total`, whose axes are the responses in reverse.

    Each axis is integrated exactly, and hands its mean and variance within the cell to the later
    ones. That is exact for independent axes, and otherwise of fourth order in the cell's width,
    so a component that is thin and aslant cuts the cells into pieces.
    """
    m, n = means.shape[1], edges.shape[1] - 1
    # Stage i holds, for each cell of the axes before i, the table [[mass, ·], [mean, covariance]].
    stages = [np.empty((m - i + 1, m - i + 1, n**i)) for i in range(m)]
    work = aligned(3, 8 * (n ** max(m - 2, 0) // 8) + LINES_AT_ONCE)
    cuts, most = np.empty(m, np.intp), int(MOST_PIECES ** (1 / max(m - 1, 1)) + 1e-9)
    for c in range(len(weights)):
        if weights[c] < LEFT_OUT:
            continue
        first, pieces = stages[0], 1
        first[0, 0, 0] = weights[c]
        for i in range(m):
            first[i + 1, 0, 0] = means[c, i]
            for j in range(i + 1):
                first[i + 1, j + 1, 0] = covariances[c, i, j]
        for i in range(m - 1):
            cell, gained = 0, -1 / covariances[c, i, i]
            while cell < n - 1 and edges[i, cell + 1] < means[c, i]:
                cell += 1
            # The precision along this axis that comes from knowing the other responses.
            for t in range(i, m):
                gained += whiteners[t, i, c] ** 2
            slant = (edges[i, cell + 1] - edges[i, cell]) * math.sqrt(max(gained, 0))
            cuts[i] = int(min(1 + slant * weights[c] ** 0.25 / WIDEST_PIECE, most))
            pieces *= cuts[i]
        for piece in range(pieces):
            rest = piece
            for i in range(m - 1):
                part, rest = rest % cuts[i], rest // cuts[i]
                _split(stages[i], edges[i], part / cuts[i], 1 / cuts[i], stages[i + 1], work)
            _finish(stages[m - 1], edges[m - 1], total, work)


@compiled
def _split(
    old: Array, edges: Vector, offset: float, share: float, new: Array, work: Matrix
) -> None:
    """Confine the first variable left to a share of each cell, and pass on the others' moments."""
    count = uintp(old.shape[2])
    for e in range(len(edges) - 1):
        at, width = uintp(e) * count, edges[e + 1] - edges[e]
        lower, upper = edges[e] + offset * width, edges[e] + (offset + share) * width
        for s in range(count):
            rate = 1 / math.sqrt(old[1, 1, s])
            a, b = (lower - old[1, 0, s]) * rate, (upper - old[1, 0, s]) * rate
            (below_a, height_a), (below_b, height_b) = normal(a), normal(b)
            held = below_b - below_a
            scale = 1 / (held if held > 1e-12 else 1e-12)
            mean = (height_a - height_b) * scale
            variance = 1 + (a * height_a - b * height_b) * scale - mean * mean
            most = (b - a) * (b - a) * (1 / 12)
            variance = variance if variance < most else most
            work[0, s] = held
            work[1, s] = mean * rate
            work[2, s] = (1 - (variance if variance > 1e-9 else 1e-9)) * rate * rate
        for s in range(count):
            new[0, 0, at + s] = old[0, 0, s] * work[0, s]
        for i in range(1, len(new)):
            for s in range(count):
                new[i, 0, at + s] = old[i + 1, 0, s] + old[i + 1, 1, s] * work[1, s]
            for j in range(1, i + 1):
                for s in range(count):
                    explained = old[i + 1, 1, s] * old[j + 1, 1, s] * work[2, s]
                    new[i, j, at + s] = old[i + 1, j + 1, s] - explained


@compiled
def _finish(lines: Array, edges: Vector, total: Matrix, work: Matrix) -> None:
    """Share each line's mass among the cells of the last axis."""
    count = lines.shape[2]
    for start in range(0, count, LINES_AT_ONCE):
        size, at = uintp(min(LINES_AT_ONCE, count - start)), uintp(start)
        lowest, highest = np.inf, -np.inf
        for s in range(size):
            scale, excess = math.sqrt(lines[1, 1, at + s]), lines[0, 0, at + s] * count / LEFT_OUT
            reach = math.sqrt(2 * log64(excess if excess > 1 else 1.0))
            work[0, s], work[1, s], work[2, s] = 1 / scale, 0.0, scale * reach
        for s in range(size):
            if work[2, s] > 0:
                lowest = min(lowest, lines[1, 0, at + s] - work[2, s])
                highest = max(highest, lines[1, 0, at + s] + work[2, s])
        begun = 0.0
        for e in range(len(edges)):
            edge, cell = edges[e], max(e - 1, 0)
            if edges[min(e + 1, len(edges) - 1)] < lowest or edges[cell] > highest:
                continue
            for s in range(size):
                below = rough_normal((edge - lines[1, 0, at + s]) * work[0, s])
                total[cell, at + s] += begun * lines[0, 0, at + s] * (below - work[1, s])
                work[1, s] = below
            begun = 1.0
