"""The compiled loop that conditions many components on each row, and merges them in groups."""

import numpy as np

import quantour as qt
from quantour_plugins.densities.fast_math import exp64


@qt.compiled
def _affine(coefficients: qt.Matrix, x: qt.Vector, width: int, out: qt.Vector) -> None:
    """Write the intercept plus the first `width` terms, for each component."""
    for c in range(len(out)):
        out[c] = coefficients[0, c]
    for j in range(width):
        slopes, value = coefficients[j + 1], x[j]
        for c in range(len(out)):
            out[c] += slopes[c] * value


@qt.compiled
def condition(
    X: qt.Matrix,
    constants: qt.Vector,
    whitening: qt.Array,
    regression: qt.Array,
    residual: qt.Array,
    starts: qt.Indices,
    weights: qt.Array,
    means: qt.Array,
    covariances: qt.Array,
) -> None:
    """Write each group's log weight, mean and covariance given each row of X.

    The C components lie along the last axis, group g being ``starts[g]:starts[g + 1]``. With
    z = (1, x), a component has log weight ``constants - |whitening @ z|² / 2``, mean
    ``regression @ z`` and covariance `residual`.
    """
    C, J, m, p = len(constants), len(whitening), len(regression), X.shape[1]
    logs, work, centres = np.empty(C), np.empty(C), np.empty((m, C))
    for r in range(len(X)):
        for c in range(C):
            logs[c] = constants[c]
        for j in range(J):
            _affine(whitening[j], X[r], p - J + j + 1, work)
            for c in range(C):
                logs[c] -= 0.5 * work[c] * work[c]
        for i in range(m):
            _affine(regression[i], X[r], p, centres[i])
        for g in range(len(starts) - 1):
            start, stop = starts[g], starts[g + 1]
            share = logs[start:stop]
            top, total = -1e300, 0.0
            for c in range(len(share)):
                share[c] = share[c] if share[c] > -1e300 else -1e300
            for c in range(len(share)):
                top = max(top, share[c])
            for c in range(len(share)):
                share[c] = exp64(share[c] - top)
                total += share[c]
            weights[r, g] = top + np.log(total)
            for i in range(m):
                centre, mean = centres[i, start:stop], 0.0
                for c in range(len(share)):
                    mean += share[c] * centre[c]
                mean /= total
                means[r, g, i] = mean
                for c in range(len(share)):
                    centre[c] -= mean
                for j in range(i + 1):
                    other, own, moment = centres[j, start:stop], residual[i, j, start:stop], 0.0
                    for c in range(len(share)):
                        moment += share[c] * (own[c] + centre[c] * other[c])
                    covariances[r, g, i, j] = covariances[r, g, j, i] = moment / total
