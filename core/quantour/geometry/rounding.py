"""Moving a region's contour without losing, to rounding, the points that should lie on it."""

import numpy as np

from quantour.arrays import Array

ALLOWANCE = 8 * np.finfo(float).eps


def raise_bound(bound: Array, step: Array) -> Array:
    """Return ``bound + step``, rounded up so that a point whose margin is the step stays inside.

    An infinite step wins over an infinite bound, and a step of 0 changes nothing.

    Examples
    --------
    >>> raise_bound(np.array([0.7, 0.7, np.inf]), np.array([0.1, 0, -np.inf])) >= [0.8, 0.7, 0]
    array([ True,  True, False])
    """
    moved = np.where(np.isfinite(step), bound, 0) + step
    rounded = np.isfinite(moved) & (step != 0)
    return moved + ALLOWANCE * np.where(rounded, np.abs(bound) + np.abs(step), 0)
