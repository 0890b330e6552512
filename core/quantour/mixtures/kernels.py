"""Compiled loops that factorise and evaluate one Gaussian mixture for each row.

A component's *peak* is its weighted log density at its mean, and its *whitener* the inverse of its
Cholesky factor. Whiteners are (k, m, m, M) and points (k, m, s), so that inner loops vectorise.
"""

import math

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.fast_math import exp64, largest, log64
from quantour.kernels import cholesky, short_loops
from quantour.runtime.compiled import compiled

BLOCK = 256
# The peak of a component that is passed over, and the lowest log density.
LOWEST = -1e300


@compiled
def factorise(covariances: Array, factors: Array, whiteners: Array) -> None:
    """Write the lower triangles of the Cholesky factors and of their inverses."""
    short_loops()
    k, M, m, _ = covariances.shape
    L = np.empty((m, m))
    for r in range(k):
        for c in range(M):
            # A matrix that rounding has left singular is widened until it is not.
            widening = 1e-15
            while True:
                for i in range(m):
                    for j in range(i + 1):
                        L[i, j] = covariances[r, c, i, j]
                    L[i, i] += widening * L[i, i] + 1e-300
                if cholesky(L) or widening > 1:
                    break
                widening *= 10
            for i in range(m):
                scale = 1 / L[i, i]
                for j in range(i + 1):
                    factors[r, c, i, j], rest = L[i, j], 1.0 * (i == j)
                    for t in range(j, i):
                        rest -= L[i, t] * whiteners[r, t, j, c]
                    whiteners[r, i, j, c] = rest * scale


@compiled
def log_density(peaks: Matrix, means: Array, whiteners: Array, points: Array, out: Matrix) -> None:
    """Write the log density at (k, m, s) points into a (k, s) array."""
    k, M, m = means.shape
    white, squares = np.empty(BLOCK), np.empty(BLOCK)
    top, total = np.empty(BLOCK), np.empty(BLOCK)
    for r in range(k):
        for start in range(0, points.shape[2], BLOCK):
            size, first = np.uintp(min(BLOCK, points.shape[2] - start)), np.uintp(start)
            for s in range(size):
                top[s], total[s] = LOWEST, 1.0
            for c in range(M):
                peak = peaks[r, c]
                if peak <= LOWEST:
                    continue
                for i in range(m):
                    for j in range(i + 1):
                        slope, mean = whiteners[r, i, j, c], means[r, c, j]
                        for s in range(size):
                            term = slope * (points[r, j, first + s] - mean)
                            white[s] = white[s] + term if j else term
                    for s in range(size):
                        squares[s] = squares[s] + white[s] ** 2 if i else white[s] ** 2
                for s in range(size):
                    term = peak - 0.5 * squares[s]
                    term = term if term > LOWEST else LOWEST
                    ratio, higher = exp64(-abs(term - top[s])), term > top[s]
                    total[s] = total[s] * ratio + 1 if higher else total[s] + ratio
                    top[s] = term if higher else top[s]
            for s in range(size):
                out[r, first + s] = top[s] + log64(total[s])


@compiled
def derivatives(
    peaks: Matrix,
    centres: Array,
    precisions: Array,
    rows: Indices,
    points: Matrix,
    values: Vector,
    gradients: Matrix,
    hessians: Array,
) -> None:
    """Write the log density of row ``rows[a]`` at ``points[a]``, its gradient and its Hessian.

    With g = P (μ − y) for each component, and means taken over their shares of the density, those
    are ḡ and the mean of (g − ḡ)(g − ḡ)' − P. The centres μ are (k, m, M).
    """
    _, m, M = centres.shape
    shares, pulls = np.empty(M), np.empty((m, M))
    for a in range(len(rows)):
        r = rows[a]
        for c in range(M):
            shares[c] = peaks[r, c]
        for i in range(m):
            for j in range(m):
                y = points[a, j]
                for c in range(M):
                    term = precisions[r, i, j, c] * (centres[r, j, c] - y)
                    pulls[i, c] = pulls[i, c] + term if j else term
            y = points[a, i]
            for c in range(M):
                shares[c] -= 0.5 * pulls[i, c] * (centres[r, i, c] - y)
        top, total = largest(shares, np.uintp(M)), 0.0
        for c in range(M):
            shares[c] = exp64(shares[c] - top)
            total += shares[c]
        values[a] = top + math.log(total)
        for i in range(m):
            mean = 0.0
            for c in range(M):
                mean += shares[c] * pulls[i, c]
            gradients[a, i] = mean = mean / total
            for j in range(i + 1):
                other, moment = gradients[a, j], 0.0
                for c in range(M):
                    spread = (pulls[i, c] - mean) * (pulls[j, c] - other)
                    moment += shares[c] * (spread - precisions[r, i, j, c])
                hessians[a, i, j] = hessians[a, j, i] = moment / total
