"""Giving each problem coordinates in which it is well conditioned."""

import numpy as np
from numpy import uintp

from quantour import kernels
from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.runtime.compiled import compiled

# Shares of a feature's square that the later free ones leave unexplained. Below the first it is
# replaced by its residual, and below the second that is so inexact that another round follows.
REPLACED, INEXACT = 1e-3, 1e-8
# What is left of a feature is rounding if its square is this share of the terms that cancelled.
NOISE = 1e-21
MOST_ROUNDS = 6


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
    d, last = len(F), len(F) - 1
    L, lengths, slopes = np.empty((d, d)), np.empty(d), np.empty(d)
    for j in range(len(starts)):
        low, n, start, change = offsets[j], offsets[j + 1] - offsets[j], starts[j], changes[j]
        weights, total, warm = w[low : low + n], 0.0, False
        for i in range(n):
            total += weights[i]
        for i in range(n):
            weights[i] /= total
        for a in range(d):
            change[a, a], warm = 1.0, warm or (a >= n_shape and start[a] != 0)
        for attempt in range(MOST_ROUNDS):
            gram, inexact = np.zeros((d, d)), False
            kernels.add_gram(gram, F, F, weights, low, low + n)
            # The factor runs backwards, from the constant, and passes over what may be noise.
            for a in range(d):
                lengths[a] = lengths[a] if attempt else gram[a, a]
                for b in range(a + 1):
                    L[last - b, last - a] = gram[a, b]
            kernels.cholesky(L, INEXACT)
            for a in range(d):
                feature, n_later = F[a, low : low + n], d - max(a + 1, n_shape)
                length = left = gram[a, a]
                for k in range(n_later):
                    left -= L[last - a, k] ** 2
                    slopes[k] = gram[last - k, a]
                if left < REPLACED * length or (a < n_shape and not warm):
                    kernels.cholesky_solve(L, slopes[:n_later])
                    for k in range(n_later):
                        b, slope = last - k, slopes[k]
                        for i in range(uintp(n)):
                            feature[i] -= slope * F[b, i + uintp(low)]
                        for c in range(b, d):
                            change[a, c] -= slope * change[b, c]
                        start[b] += slope * start[a] * warm
                    length = cancelled = 0.0
                    for i in range(n):
                        length += weights[i] * feature[i] ** 2
                    for c in range(a, d):
                        cancelled += change[a, c] ** 2 * lengths[c]
                    length *= length > NOISE * cancelled
                    inexact |= length > 0 and left < INEXACT * gram[a, a]
                if length == 0 or a >= n_shape:
                    scale = length**-0.5 if length else 0.0
                    for i in range(n):
                        feature[i] *= scale
                    for c in range(a, d if length else a):
                        change[a, c] *= scale
                    start[a] *= length**0.5 if a >= n_shape else 1.0
            if not inexact:
                break
