"""Sorting and interpolating every row of a matrix."""

import numpy as np

import quantour as qt


def argsort_rows(values: qt.Array) -> qt.Indices:
    """Order each row to 11 digits or so. Positions ride in the low bits, as `sort` is quicker."""
    low = 2 ** int(values.shape[-1]).bit_length() - 1
    keys = values.view(np.int64) & ~low
    keys |= np.arange(values.shape[-1])
    keys.view(float).sort()
    keys &= low
    return keys


def interpolate_rows(x: qt.Matrix, knots: qt.Matrix, values: qt.Matrix) -> qt.Matrix:
    """Do what ``np.interp`` does, for each row."""
    from quantour_plugins.regions.level_sets.kernels import interpolate

    out = np.empty(x.shape)
    interpolate(*(np.require(array, float, ["C", "W"]) for array in (x, knots, values)), out)
    return out
