"""Spreading tied values, on which a fitted density would otherwise grow spikes."""

import numpy as np

import quantour as qt


def spread_ties(values: qt.Matrix, rng: np.random.Generator) -> qt.Matrix:
    """Return a copy in which each repeated value is spread around itself."""
    spread = values.copy()
    for column in spread.T:
        distance, side = rng.random((2, len(column))) / 2
        distinct, counts = np.unique(column, return_counts=True)
        if 1 < len(distinct) < len(column):
            at = np.searchsorted(distinct, column)
            # Leaning towards the commoner neighbour leaves no staircase for a mixture to fit.
            slopes = np.pad((counts[2:] - counts[:-2]) / (2 * counts[1:-1]), 1).clip(-2, 2)
            upward = 4 * side < 1 + slopes[at] * distance
            column += np.where(upward, distance, -distance) * _widths(distinct, counts)[at]
    return spread


def _widths(distinct: qt.Vector, counts: qt.Indices) -> qt.Vector:
    """Return the width that the neighbours on its denser side need for half of a value's count.

    For rounded data that is the rounding step. A point mass among continuous values becomes about
    twice as dense as they are, and a value that occurs once stays where it is.
    """
    wanted = np.minimum(counts, counts.sum() - counts) / 2
    above = _span_above(distinct, counts, wanted)
    below = _span_above(-distinct[::-1], counts[::-1], wanted[::-1])[::-1]
    return np.where(counts > 1, np.minimum(above, below), 0)


def _span_above(distinct: qt.Vector, counts: qt.Indices, wanted: qt.Vector) -> qt.Vector:
    """Return the range of the next values up that hold `wanted` rows; for one value, its gap."""
    held = np.cumsum(counts)
    last = np.searchsorted(held, held + wanted)
    padded = np.append(distinct, np.nan)
    spans = np.where(last > np.arange(len(last)) + 1, padded[last] - padded[1:], np.diff(padded))
    return np.nan_to_num(spans, nan=np.inf, posinf=np.inf)
