"""Spreading tied values over the interval that they were rounded from."""

import numpy as np

import quantour as qt


def spread_ties(column: qt.Vector, rng: np.random.Generator) -> qt.Vector:
    """Add uniform noise to repeated values, as wide as the gap to the nearest other value."""
    ordered = np.sort(column)
    if (ordered[1:] > ordered[:-1]).all():
        return column
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf if len(values) > 1 else values + 1)
    widths = np.where(counts > 1, np.minimum(gaps[1:], gaps[:-1]), 0.0)
    return column + widths[places] * (rng.random(len(column)) - 0.5)
