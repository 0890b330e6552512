"""Compiled loops over one Gaussian mixture for each row.

Points are held as (k, m, s), so that the innermost loops run over points and vectorise.
"""

import math

import numpy as np

import quantour as qt
from quantour_plugins.densities.fast_math import exp32, exp64, log64

BLOCK = 512
NEGLIGIBLE = 1e-9
LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
GOLDEN = (math.sqrt(5) - 1) / 2


@qt.compiled
def factorise(covariances: qt.Array, factors: qt.Array) -> None:
    """Write the lower Cholesky factors of (C, m, m) matrices, keeping their pivots positive."""
    for c in range(len(covariances)):
        for i in range(covariances.shape[1]):
            for j in range(i + 1):
                rest = covariances[c, i, j]
                for t in range(j):
                    rest -= factors[c, i, t] * factors[c, j, t]
                if i == j:
                    factors[c, i, i] = math.sqrt(max(rest, 1e-15 * covariances[c, i, i], 1e-300))
                else:
                    factors[c, i, j] = rest / factors[c, j, j]


@qt.compiled
def log_density(
    weights: qt.Array,
    means: qt.Array,
    factors: qt.Array,
    points: qt.Array,
    floor: qt.Vector,
    out: qt.Array,
) -> None:
    """Write the log density at (k, m, s) points into a (k, s) array.

    `floor` holds the lowest log term, in the precision to work in. Means are subtracted in float64
    either way, which tight clusters need.
    """
    k, M, m = means.shape
    real, lowest = floor.dtype.type, floor[0]
    terms, white = np.empty((M, BLOCK), floor.dtype), np.empty((m, BLOCK), floor.dtype)
    top, total = np.empty(BLOCK, floor.dtype), np.empty(BLOCK, floor.dtype)
    constants = np.empty(M, floor.dtype)
    for r in range(k):
        for c in range(M):
            constant = math.log(weights[r, c]) - m * LOG_ROOT_TAU
            for i in range(m):
                constant -= math.log(factors[r, c, i, i])
            constants[c] = constant
        for start in range(0, points.shape[2], BLOCK):
            size, used = min(BLOCK, points.shape[2] - start), 0
            for s in range(size):
                top[s], total[s] = lowest, 0
            for c in range(M):
                if weights[r, c] > NEGLIGIBLE:
                    term, peak = terms[used], constants[c]
                    _distances(points[r], start, size, means[r, c], factors[r, c], white, term)
                    for s in range(size):
                        value = peak - real(0.5) * term[s]
                        term[s] = value if value > lowest else lowest
                        top[s] = term[s] if term[s] > top[s] else top[s]
                    used += 1
            for c in range(used):
                if floor.itemsize == 4:
                    for s in range(size):
                        total[s] += exp32(np.float32(terms[c, s] - top[s]))
                else:
                    for s in range(size):
                        total[s] += exp64(np.float64(terms[c, s] - top[s]))
            written = out[r, start : start + size]
            for s in range(size):
                written[s] = top[s] + log64(np.float64(total[s]))


@qt.compiled(inline="always")
def _distances(
    points: qt.Array,
    start: int,
    size: int,
    mean: qt.Array,
    factor: qt.Array,
    white: qt.Array,
    squares: qt.Array,
) -> None:
    """Write a block's squared Mahalanobis distances, by forward substitution."""
    real = white.dtype.type
    for s in range(size):
        squares[s] = 0
    for i in range(len(mean)):
        source, target = points[i, start : start + size], white[i]
        centre, scale = mean[i], real(1 / factor[i, i])
        for s in range(size):
            target[s] = source[s] - centre
        for j in range(i):
            earlier, slope = white[j], real(factor[i, j])
            for s in range(size):
                target[s] -= slope * earlier[s]
        for s in range(size):
            target[s] *= scale
            squares[s] += target[s] * target[s]


@qt.compiled
def stratify(
    weights: qt.Array,
    means: qt.Array,
    factors: qt.Array,
    radii: qt.Vector,
    directions: qt.Matrix,
    points: qt.Array,
    masses: qt.Array,
) -> None:
    """Write (k, m, s) points and their (k, s) probabilities, evenly by component and radius.

    A point at u in (0, 1) has the radius that holds probability Beta(2, 3).cdf(u), tabulated in
    `radii`: the centre and the tail get more points, and lighter ones, than their share.
    """
    k, M, m = means.shape
    size = points.shape[2]
    shares, radius = np.empty(M), np.empty(size)
    for r in range(k):
        total, used = 0.0, 0
        for c in range(M):
            # Rare components get more than their weight, since they hold much of the volume.
            shares[c] = weights[r, c] ** 0.75 if weights[r, c] > NEGLIGIBLE else 0.0
            total += shares[c]
            used += shares[c] > 0
        start, passed, seen = 0, 0.0, 0
        for c in range(M):
            if shares[c] == 0:
                continue
            passed += shares[c]
            seen += 1
            stop = 2 * (seen + int((size // 2 - used) * passed / total + 0.5))
            count, offset, held = stop - start, 0.05 + 0.9 * ((0.5 + c * GOLDEN) % 1), 0.0
            mass = masses[r, start:stop]
            for s in range(count):
                u = (s + offset) / count
                mass[s] = u * (1 - u) * (1 - u)
                held += mass[s]
            for s in range(count):
                place = (s + offset) / count * (len(radii) - 1)
                below = np.uint64(place)
                step = radii[below + np.uint64(1)] - radii[below]
                radius[s] = radii[below] + (place - below) * step
                mass[s] *= weights[r, c] / held
            for i in range(m):
                target, centre = points[r, i, start:stop], means[r, c, i]
                for s in range(count):
                    target[s] = centre
                for j in range(i + 1):
                    direction, slope = directions[j, start:stop], factors[r, c, i, j]
                    for s in range(count):
                        target[s] += slope * radius[s] * direction[s]
            start = stop


@qt.compiled
def quantiles(
    weights: qt.Matrix, means: qt.Matrix, scales: qt.Matrix, levels: qt.Vector, scores: qt.Vector
) -> qt.Matrix:
    """Invert (k, M) mixtures of one variable at L levels, whose normal scores are given: (k, L)."""
    k, M = means.shape
    out = np.empty((k, len(levels)))
    for r in range(k):
        for a in range(len(levels)):
            # The quantile lies between those of the components.
            lower, upper, y = np.inf, -np.inf, 0.0
            for c in range(M):
                if weights[r, c] > NEGLIGIBLE:
                    own = means[r, c] + scales[r, c] * scores[a]
                    lower, upper, y = min(lower, own), max(upper, own), y + weights[r, c] * own
            side = 1.0 if levels[a] <= 0.5 else -1.0
            tail = min(levels[a], 1 - levels[a])
            for _ in range(200):
                held, slope = 0.0, 0.0
                for c in range(M):
                    if weights[r, c] > NEGLIGIBLE:
                        z = (y - means[r, c]) / scales[r, c]
                        held += weights[r, c] * 0.5 * math.erfc(-side * z / math.sqrt(2))
                        slope += weights[r, c] * math.exp(-0.5 * z * z) / scales[r, c]
                excess = side * (held - tail)
                lower, upper = (lower, y) if excess > 0 else (y, upper)
                newton = y - excess * math.sqrt(2 * math.pi) / slope
                safe = lower <= newton <= upper
                if abs(excess) <= 1e-7 * tail or lower >= upper:
                    y = newton if safe else y
                    break
                y = newton if safe else 0.5 * (lower + upper)
            out[r, a] = y
    return out
