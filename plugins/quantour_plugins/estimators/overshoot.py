"""Limits for a linear centre that runs past the responses, as it does near a floor."""

import numpy as np

import quantour as qt

# A few centres may pass the most extreme response by chance.
FEWEST_ROWS, SHARE, CHECKED_ROWS = 3, 0.01, 2000


def checked_rows(sample: qt.Sample) -> qt.Matrix:
    """Return the covariates at which to look at the centres."""
    return sample.X[:: 1 + len(sample.X) // CHECKED_ROWS]


def no_limits(n_levels: int, m: int) -> qt.Array:
    """Return limits that hold nothing back."""
    return np.multiply.outer([-np.inf, np.inf] * 2, np.ones((n_levels, 1, m)))


def center_limits(centers: qt.Array, Y: qt.Matrix) -> qt.Array:
    """Find the ends of the responses' range that many of the (L, n, m) centres pass.

    The (4, L, 1, m) result holds the lower and upper ends, and the centres furthest past them.
    """
    limits, many = no_limits(len(centers), Y.shape[1]), max(FEWEST_ROWS, SHARE * centers.shape[1])
    for j, column in enumerate(Y.T):
        for side, sign in enumerate((-1, 1)):
            end, values = (sign * column).max(), sign * centers[..., j]
            passed = (values > end).sum(axis=1) >= many
            limits[side, passed, 0, j] = sign * end
            limits[2 + side, passed, 0, j] = sign * values[passed].max(axis=1)
    return limits


def shifts(centers: qt.Array, limits: qt.Array) -> qt.Array:
    """Return what brings centres back to the limits. Beyond the training rows, a trend goes on."""
    return centers.clip(*limits[:2]) - centers.clip(*limits[2:])
