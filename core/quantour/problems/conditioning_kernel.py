"""Giving each problem coordinates in which it is well conditioned.

This is Gram-Schmidt from the last feature to the first, except that a feature which is already far
from the later ones is left as it is. Its orthogonal part is then only a row of a Cholesky factor,
which costs no pass over the rows.
"""

import numpy as np
from numpy import uintp

from quantour import kernels
from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.runtime.compiled import compiled

# A residual takes its feature's place if its square is below this share of the terms that make it,
# and is mere rounding if it is below the next.
NEAR, NOISE = 1e-2, 1e-21
MOST_ROUNDS = 4


@compiled(inline="always")
def _regress(slopes: Vector, gram: Matrix, L: Matrix, a: int) -> bool:
    """Regress feature a on the last ones, whose factor is L; tell whether it is far from them.

    The slopes and the factor run backwards, from the last feature. L gains feature a's row.
    """
    last = len(gram) - 1
    row, left, terms = L[last - a], gram[a, a], gram[a, a]
    for k in range(len(slopes)):
        slopes[k] = rest = gram[last - k, a]
        for c in range(k):
            rest -= row[c] * L[k, c]
        row[k] = rest / L[k, k]
        left -= row[k] ** 2
    row[last - a] = left**0.5 if left > 0 else kernels.LOST_PIVOT
    kernels.cholesky_solve(L, slopes)
    for k in range(len(slopes)):
        terms += slopes[k] ** 2 * gram[last - k, last - k]
    return left >= NEAR * terms


@compiled
def condition(
    F: Matrix, w: Vector, offsets: Indices, n_shape: int, starts: Matrix, changes: Array
) -> None:
    """Scale each problem's free features, and replace those that nearly repeat others, in place.

    The first `n_shape` features are not free: they are only cleared of the free ones, so A keeps
    its parameters. A feature that others determine becomes 0. Weights are scaled to sum to 1,
    `starts` move to the new coordinates, and `changes`, zero on entry, map back from them. A start
    that gives A alone becomes the least-squares fit with that A.
    """
    kernels.short_loops()
    d = len(F)
    L, lengths, slopes, overlaps = np.empty((d, d)), np.empty(d), np.empty(d), np.empty(d)
    for j in range(len(starts)):
        low, n, start, change = offsets[j], offsets[j + 1] - offsets[j], starts[j], changes[j]
        gram, weighted, weights, total = np.zeros((d, d)), np.empty(n), w[low : low + n], 0.0
        for i in range(n):
            total += weights[i]
        for i in range(n):
            weights[i] /= total
        kernels.add_gram(gram, F, F, weights, low, low + n)
        warm = False
        for a in range(d - 1, -1, -1):
            feature, n_later = F[a, low : low + n], d - max(a + 1, n_shape)
            change[a, a], lengths[a] = 1.0, gram[a, a]
            warm |= a >= n_shape and start[a] != 0
            for attempt in range(MOST_ROUNDS):
                far = _regress(slopes[:n_later], gram, L, a)
                if far and (warm or attempt > 0 or a >= n_shape):
                    break
                for k in range(n_later):
                    b, slope = d - 1 - k, slopes[k]
                    for i in range(uintp(n)):
                        feature[i] -= slope * F[b, i + uintp(low)]
                    for c in range(b, d):
                        change[a, c] -= slope * change[b, c]
                    start[b] += slope * start[a] * warm
                if far:
                    break
                for i in range(n):
                    weighted[i] = weights[i] * feature[i]
                kernels.project(overlaps, F, weighted, low)
                cancelled = 0.0
                for c in range(a, d):
                    cancelled += change[a, c] ** 2 * lengths[c]
                real = overlaps[a] > NOISE * cancelled
                for b in range(d):
                    gram[max(a, b), min(a, b)] = overlaps[b] * real
                for i in range(0 if real else n):
                    feature[i] = 0.0
        for a in range(n_shape, d):
            scale = gram[a, a] ** -0.5 if gram[a, a] else 1.0
            for i in range(uintp(low), uintp(low + n)):
                F[a, i] *= scale
            for c in range(a, d):
                change[a, c] *= scale
            start[a] *= gram[a, a] ** 0.5
