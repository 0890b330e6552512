"""The compiled loop that conditions many components on each row, and merges them in groups."""

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.fast_math import exp64, largest
from quantour.runtime.compiled import compiled


@compiled(inline="always")
def _affine(
    coefficients: Array,
    i: int,
    X: Matrix,
    r: int,
    width: int,
    first: int,
    size: int,
    out: Matrix,
    at: int,
) -> None:
    for c in range(size):
        out[at, c] = coefficients[i, 0, first + c]
    for j in range(width):
        value = X[r, j]
        for c in range(size):
            out[at, c] += coefficients[i, j + 1, first + c] * value


@compiled
def condition(
    X: Matrix,
    constants: Vector,
    whitening: Array,
    regression: Array,
    residual: Array,
    starts: Indices,
    weights: Array,
    means: Array,
    covariances: Array,
) -> None:
    """Write each group's log weight, mean and covariance given each row of X.

    The C components lie along the last axis, group g being ``starts[g]:starts[g + 1]``. With
    z = (1, x), a component has log weight ``constants - |whitening @ z|² / 2``, mean
    ``regression @ z`` and covariance `residual`.
    """
    J, m, p = len(whitening), len(regression), X.shape[1]
    shares, centres = np.empty(len(constants)), np.empty((m, len(constants)))
    # Group by group, so that a group's coefficients stay in the cache for all rows.
    for g in range(len(starts) - 1):
        first, size = np.uintp(starts[g]), np.uintp(starts[g + 1] - starts[g])
        for r in range(len(X)):
            for c in range(size):
                shares[c] = constants[first + c]
            for j in range(J):
                _affine(whitening, j, X, r, p - J + j + 1, first, size, centres, 0)
                for c in range(size):
                    term = shares[c] - 0.5 * centres[0, c] * centres[0, c]
                    shares[c] = term if term > -1e300 else -1e300
            top, total = largest(shares, size), 0.0
            for c in range(size):
                shares[c] = exp64(shares[c] - top)
                total += shares[c]
            weights[r, g] = top + np.log(total)
            for i in range(m):
                _affine(regression, i, X, r, p, first, size, centres, i)
                mean = 0.0
                for c in range(size):
                    mean += shares[c] * centres[i, c]
                means[r, g, i] = mean = mean / total
                for j in range(i + 1):
                    other, moment = means[r, g, j], 0.0
                    for c in range(size):
                        spread = (centres[i, c] - mean) * (centres[j, c] - other)
                        moment += shares[c] * (residual[i, j, first + c] + spread)
                    covariances[r, g, i, j] = covariances[r, g, j, i] = moment / total
