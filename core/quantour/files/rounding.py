"""Rounding results for a table that people read."""

import numpy as np

from quantour.arrays import Array

DIGITS = 7
# Powers of ten are exact in double precision up to this one.
EXACT_POWER = 22


def rounded(values: Array, spread: Array | float = np.inf, direction: int = 0) -> Array:
    """Keep `DIGITS` digits of each value, and more where `spread` is smaller than the value.

    With a `direction` of -1 or 1, round down or up, so that bounds still hold their region.

    Examples
    --------
    >>> rounded(np.array([1 / 3, 1e6 + 1 / 3]), spread=20).tolist()
    [0.3333333, 1000000.33333]
    """
    with np.errstate(all="ignore"):
        size = np.abs(values)
        scale = np.where(spread > 0, np.minimum(size, spread), size)
        places = DIGITS - 1 - np.floor(np.log10(scale))
        up, down = 10.0 ** places.clip(min=0), 10.0 ** (-places).clip(min=0)
        scaled = values * up / down
        steps = np.round(scaled)
        steps += direction * (direction * (scaled - steps) > 4 * np.spacing(np.abs(scaled)))
        # Zeros, infinities, and values that have no digits to spare, stay as they are.
        result = np.where(np.abs(scaled) < 1e15, steps * down / up, values)
    inexact = (np.abs(places) > EXACT_POWER) & (np.abs(scaled) < 1e15)
    result[inexact] = [float(f"{value:.15g}") for value in result[inexact]]
    return result
