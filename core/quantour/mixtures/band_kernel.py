"""Extending the band of a covariance, as an autoregression would."""

import numpy as np

from quantour.arrays import Array
from quantour.runtime.compiled import compiled


@compiled
def extend_band(covariances: Array, width: int) -> None:
    """Overwrite what lies outside the band of (k, m, m) positive definite matrices."""
    system = np.empty((width, width + 1))
    for C in covariances:
        for j in range(width + 1, len(C)):
            first = j - width
            # Gauss–Jordan leaves the regression of j on the responses before it in the last column.
            for a in range(width):
                for b in range(width + 1):
                    system[a, b] = C[first + a, first + b]
            for pivot in range(width):
                for a in range(width):
                    factor = 0.0 if a == pivot else system[a, pivot] / system[pivot, pivot]
                    for b in range(pivot, width + 1):
                        system[a, b] -= factor * system[pivot, b]
            C[j, :first] = 0
            for a in range(width):
                slope = system[a, width] / system[a, a]
                for i in range(first):
                    C[j, i] += slope * C[first + a, i]
            for i in range(first):
                C[i, j] = C[j, i]
