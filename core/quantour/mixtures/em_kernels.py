"""The compiled steps of expectation-maximisation.

The data are (d, n) `columns`: ones, then the regressors, then the K variables.
"""

import math

import numpy as np
from numpy import uintp

from quantour.arrays import Array, Matrix, Vector
from quantour.fast_math import exp64, log64
from quantour.kernels import (
    add_gram,
    aligned,
    cholesky,
    cholesky_solve,
    combine,
    short_loops,
    unowned,
)
from quantour.runtime.compiled import compiled

BLOCK = 256
# Pulls a slope that a component's rows do not determine towards 0.
RIDGE = 1e-3


@compiled
def expect(
    columns: Matrix,
    weights: Vector,
    first: int,
    last: int,
    peaks: Vector,
    whiteners: Array,
    moments: Array,
) -> float:
    """Add each component's share of some rows' cross-products, and return their log likelihood.

    Component c has the weighted log density ``peaks[c] - |whiteners[c] @ row|² / 2``.
    """
    columns, whiteners, moments = unowned((columns, whiteners, moments))
    M, K, _ = whiteners.shape
    shares, work, likelihood = aligned(M, BLOCK), aligned(3, BLOCK), 0.0
    for start in range(first, last, BLOCK):
        size = min(BLOCK, last - start)
        white, top, total = work[0][:size], work[1], work[2]
        for s in range(size):
            top[s], total[s] = -1e300, 0.0
        for c in range(M):
            for s in range(size):
                shares[c, s] = peaks[c]
            for i in range(K):
                combine(white, columns[: len(columns) - K + i + 1], whiteners[c, i], start)
                for s in range(size):
                    shares[c, s] -= 0.5 * white[s] * white[s]
            for s in range(size):
                top[s] = shares[c, s] if shares[c, s] > top[s] else top[s]
        for c in range(M):
            for s in range(size):
                # Held above what would make the cross-products subnormal, and slow.
                shares[c, s] = exp64(shares[c, s] - top[s]) + 1e-100
                total[s] += shares[c, s]
        for s in range(uintp(size)):
            weight = weights[uintp(start) + s]
            likelihood += weight * (top[s] + log64(total[s]))
            total[s] = weight / total[s]
        for c in range(M):
            for s in range(size):
                shares[c, s] *= total[s]
            add_gram(moments[c], columns, columns, shares[c], start, start + size)
    return likelihood


@compiled
def regress(moments: Array, fits: Array, covariances: Array) -> None:
    """Write the (M, K, G + 1) least-squares fits to the lower triangles of the cross-products.

    Write too the covariances of their residuals.
    """
    short_loops()
    M, K, q = fits.shape
    gram = np.empty((q, q))
    for c in range(M):
        for a in range(q):
            for b in range(a + 1):
                gram[a, b] = moments[c, a, b] + RIDGE * (a == b > 0)
        cholesky(gram)
        for i in range(K):
            for a in range(q):
                fits[c, i, a] = moments[c, q + i, a]
            cholesky_solve(gram, fits[c, i])
            for j in range(i + 1):
                # The factor outweighs what the subtraction loses to rounding.
                rest = moments[c, q + i, q + j] * (1 + 1e-13 * (i == j))
                for a in range(q):
                    rest -= fits[c, i, a] * (moments[c, q + j, a] + RIDGE * (a > 0) * fits[c, j, a])
                covariances[c, i, j] = covariances[c, j, i] = rest / moments[c, 0, 0]


@compiled
def whiten(
    weights: Vector, fits: Array, covariances: Array, peaks: Vector, whiteners: Array
) -> None:
    """Write the peaks and whiteners that `expect` takes."""
    short_loops()
    M, K, q = fits.shape
    for c in range(M):
        L = covariances[c].copy()
        cholesky(L)
        peaks[c] = math.log(weights[c]) - 0.5 * K * math.log(2 * math.pi)
        for i in range(K):
            peaks[c] -= math.log(L[i, i])
            for a in range(q + K):
                rest = -fits[c, i, a] if a < q else 1.0 * (a == q + i)
                for j in range(i):
                    rest -= L[i, j] * whiteners[c, j, a]
                whiteners[c, i, a] = rest / L[i, i]
