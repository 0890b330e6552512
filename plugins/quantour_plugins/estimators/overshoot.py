"""Limits for a linear centre that runs past the responses, as it does near a floor."""

import numpy as np

import quantour as qt

# One or two centres may pass the most extreme response by chance.
FEWEST_ROWS, CHECKED_ROWS = 3, 2000


def checked_rows(sample: qt.Sample) -> qt.Matrix:
    """Return the covariates at which to look at the centres."""
    return sample.X[:: 1 + len(sample.X) // CHECKED_ROWS]


def no_limits(n_levels: int, m: int) -> qt.Array:
    """Return (2, L, 1, m) lower and upper limits that hold nothing back."""
    return np.multiply.outer([-np.inf, np.inf], np.ones((n_levels, 1, m)))


def center_limits(centers: qt.Array, Y: qt.Matrix) -> qt.Array:
    """Return as limits the ends of the responses' range that several (L, n, m) centres pass."""
    limits = no_limits(len(centers), Y.shape[1])
    for j, column in enumerate(Y.T):
        for side, (end, beyond) in enumerate([(column.min(), np.less), (column.max(), np.greater)]):
            limits[side, beyond(centers[..., j], end).sum(axis=1) >= FEWEST_ROWS, 0, j] = end
    return limits
