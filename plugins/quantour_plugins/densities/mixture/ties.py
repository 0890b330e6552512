"""Spreading tied values, on which a fitted density would otherwise grow spikes."""

import numpy as np

import quantour as qt

# A point mass among continuous values is spread until it is about this many times as dense.
HEIGHT = 2.0


def spread_ties(
    values: qt.Matrix, rng: np.random.Generator, end_height: float = HEIGHT
) -> qt.Matrix:
    """Return a copy in which each repeated value is spread around itself.

    `end_height` takes the place of `HEIGHT` at a column's least and greatest value.
    """
    spread = values.copy()
    for column in spread.T:
        distance, side = rng.random((2, len(column))) / 2
        distinct, counts = np.unique(column, return_counts=True)
        if 1 < len(distinct) < len(column):
            at = np.searchsorted(distinct, column)
            # Leaning towards the commoner neighbour leaves no staircase for a mixture to fit.
            slopes = np.pad((counts[2:] - counts[:-2]) / (2 * counts[1:-1]), 1).clip(-2, 2)
            upward = 4 * side < 1 + slopes[at] * distance
            widths = _widths(distinct, counts, end_height)
            column += np.where(upward, distance, -distance) * widths[at]
    return spread


def _widths(distinct: qt.Vector, counts: qt.Indices, end_height: float) -> qt.Vector:
    """Return the width that the neighbours on its denser side need for a value's count / height.

    For rounded data that is the rounding step, and a value that occurs once stays where it is.
    """
    heights = np.pad(np.full(len(counts) - 2, HEIGHT), 1, constant_values=end_height)
    wanted = np.minimum(counts, counts.sum() - counts) / heights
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
