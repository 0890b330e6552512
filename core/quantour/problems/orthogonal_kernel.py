"""Giving each problem coordinates in which it is well conditioned."""

import numpy as np
from numpy import uintp

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.runtime.compiled import compiled

# What is left of a feature is rounding if its square is this share of the terms that cancelled.
NOISE = 1e-21


@compiled
def orthogonalize(
    F: Matrix, w: Vector, offsets: Indices, n_shape: int, starts: Matrix, changes: Array
) -> None:
    """Run weighted Gram-Schmidt on each problem's free features, from the last, in place.

    The first `n_shape` features are only cleared of the free ones, so A keeps its parameters. A
    feature that others determine becomes 0. Weights are scaled to sum to 1, `starts` move to the
    new coordinates, and `changes`, zero on entry, map back from them. A start that gives A alone
    becomes the least-squares fit with that A.
    """
    lengths = np.empty(len(F))
    for j in range(len(starts)):
        low, high, total = uintp(offsets[j]), uintp(offsets[j + 1]), 0.0
        for i in range(low, high):
            total += w[i]
        for i in range(low, high):
            w[i] /= total
        warm = False
        for a in range(n_shape, len(F)):
            warm |= starts[j, a] != 0
        for a in range(len(F) - 1, -1, -1):
            changes[j, a, a], removed, length = 1.0, 0.0, 0.0
            for b in range(len(F) - 1, max(a, n_shape - 1), -1):
                overlap = 0.0
                for i in range(low, high):
                    overlap += w[i] * F[a, i] * F[b, i]
                for i in range(low, high):
                    F[a, i] -= overlap * F[b, i]
                for c in range(b, len(F)):
                    changes[j, a, c] -= overlap * changes[j, b, c]
                starts[j, b] += overlap * starts[j, a] * warm
                removed += overlap**2
            for i in range(low, high):
                length += w[i] * F[a, i] ** 2
            lengths[a], cancelled = length + removed, 0.0
            for c in range(a, len(F)):
                cancelled += changes[j, a, c] ** 2 * lengths[c]
            dependent = length <= NOISE * cancelled
            if dependent or a >= n_shape:
                scale = 1.0 if dependent else length**-0.5
                for i in range(low, high):
                    F[a, i] *= 0.0 if dependent else scale
                for c in range(a, len(F)):
                    changes[j, a, c] *= scale
                if a >= n_shape:
                    starts[j, a] *= 0.0 if dependent else 1 / scale
