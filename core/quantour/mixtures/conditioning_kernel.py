"""The compiled loop that conditions many components on each row, and merges them in groups."""

import numpy as np
from numpy import float32, uintp

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.fast_math import largest, rough_exp2
from quantour.runtime.compiled import compiled

# A group this many e-folds lighter than an earlier one of its row will be passed over.
IGNORED = 25.0
LOWEST = float32(-1e30)


@compiled(forceinline=True)
def _affine(
    rows: Array, i: int, Z: Matrix, r: int, first: uintp, size: uintp, out: Matrix, at: int
) -> None:
    """Write ``Z[r] @ rows[i]`` for a run of components, four terms at a time."""
    for j in range(0, Z.shape[1], 4):
        z0, z1, z2, z3 = Z[r, j], Z[r, j + 1], Z[r, j + 2], Z[r, j + 3]
        for c in range(size):
            term = rows[i, j, first + c] * z0 + rows[i, j + 1, first + c] * z1
            term += rows[i, j + 2, first + c] * z2 + rows[i, j + 3, first + c] * z3
            out[at, c] = out[at, c] + term if j else term


@compiled
def condition(
    Z: Matrix,
    rough_Z: Matrix,
    constants: Vector,
    whitening: Array,
    regression: Array,
    residual: Array,
    starts: Indices,
    weights: Array,
    means: Array,
    covariances: Array,
) -> None:
    """Write each group's log weight, mean and covariance given each row z = (1, x, zeros).

    The C components lie along the last axis, group g being ``starts[g]:starts[g + 1]``. A component
    has the weight 2 ** (``constants - |whitening @ z|²``), which is worked out in float32, the mean
    ``regression @ z`` and the covariance `residual`.
    """
    m, C = len(regression), len(constants)
    shares, white, centres = np.empty(C, float32), np.empty((1, C), float32), np.empty((m, C))
    best = np.empty(len(Z))
    # Group by group, so that a group's coefficients stay in the cache for all rows.
    for g in range(len(starts) - 1):
        first, size = uintp(starts[g]), uintp(starts[g + 1] - starts[g])
        for r in range(len(Z)):
            for c in range(size):
                shares[c] = constants[first + c]
            for j in range(len(whitening)):
                _affine(whitening, j, rough_Z, r, first, size, white, 0)
                for c in range(size):
                    term = shares[c] - white[0, c] * white[0, c]
                    shares[c] = term if term > LOWEST else LOWEST
            top, total = largest(shares, size), 0.0
            for c in range(size):
                shares[c] = rough_exp2(shares[c] - top)
                total += shares[c]
            weights[r, g] = weight = top * np.log(2) + np.log(total)
            best[r] = max(best[r], weight) if g else weight
            if weight < best[r] - IGNORED:
                for i in range(m):
                    means[r, g, i] = 0
                    for j in range(m):
                        covariances[r, g, i, j] = i == j
                continue
            for i in range(m):
                _affine(regression, i, Z, r, first, size, centres, i)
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
