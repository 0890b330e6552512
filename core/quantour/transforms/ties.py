"""Spreading tied values, on which a fitted density would otherwise grow spikes."""

import numpy as np

from quantour.arrays import Array, Matrix, Vector

# A point mass among continuous values is spread until it is about this many times as dense.
HEIGHT = 2.0


def spread_ties(values: Matrix, rng: np.random.Generator, weights: Vector | None = None) -> Matrix:
    """Return a copy in which each repeated value is spread as widely as its weight requires."""
    spread = values.copy()
    for column in spread.T:
        known = ~np.isnan(column)
        distance, side = rng.random((2, known.sum())) / 2
        if 1 < len(np.unique_counts(column[known]).counts) < len(side):
            distinct, at, counts = np.unique(column[known], return_inverse=True, return_counts=True)
            masses = np.bincount(at, None if weights is None else weights[known]).astype(float)
            # Leaning towards the commoner neighbour leaves no staircase for a mixture to fit.
            slopes = np.pad((masses[2:] - masses[:-2]) / (2 * masses[1:-1]), 1).clip(-2, 2)
            upward = 4 * side < 1 + slopes[at] * distance
            widths = np.where(counts > 1, tie_widths(distinct, masses), 0)
            column[known] += np.where(upward, distance, -distance) * widths[at]
    return spread


def tie_widths(distinct: Vector, masses: Array) -> Vector:
    """Return the width that the neighbours on its denser side need for a value's mass / height.

    For rounded data that is the rounding step.
    """
    wanted = np.minimum(masses, masses.sum() - masses) / HEIGHT
    above = span_above(distinct, masses, wanted)
    below = span_above(-distinct[::-1], masses[::-1], wanted[::-1])[::-1]
    return np.minimum(above, below)


def span_above(distinct: Vector, masses: Array, wanted: Vector) -> Vector:
    """Return the range of the next values up that hold `wanted` mass; for one value, its gap."""
    held = np.cumsum(masses)
    last = np.searchsorted(held, held + wanted)
    padded = np.append(distinct, np.nan)
    spans = np.where(last > np.arange(len(last)) + 1, padded[last] - padded[1:], np.diff(padded))
    return np.nan_to_num(spans, nan=np.inf, posinf=np.inf)
