"""The least margin of any outcome that a censored row allows.

The search looks at margins alone. So it takes any region, and expanding one does not move it.
"""

from typing import TYPE_CHECKING

import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

# The first places that are tried, from one end of an interval to the other; then finer ones.
PLACES, FINER, ZOOMS = np.linspace(0, 1, 63), np.linspace(-1, 1, 9), 4
# On an open side they stand for distances of up to 2 to this power, in units of the limit's size.
OCTAVES = 31
MOST_TURNS, AT_REST = 12, 5e-4


def least_margin(region: "Region", lower: Matrix, upper: Matrix) -> Array:
    """Return the (L, n) least margins of (L, n) regions, within (n, m) intervals."""
    free, places = lower < upper, np.zeros((len(region), len(lower), 1, lower.shape[1]))

    def search(rows: Indices, moved: Mask) -> None:
        part, offsets, step = region.take(row=rows), PLACES, PLACES[1]
        best = np.where(moved, 0, places[:, rows])
        for _ in range(1 + ZOOMS):
            tried = (best + moved * offsets[:, None]).clip(0, 1)
            margins = part.compute_margin(_values(tried, lower[rows], upper[rows]))
            # The middle of a flat stretch leaves the most room for the other values.
            lowest = margins == margins.min(axis=2, keepdims=True)
            at = (2 * lowest.cumsum(axis=2) >= lowest.sum(axis=2, keepdims=True)).argmax(axis=2)
            best = np.take_along_axis(tried, at[..., None, None], axis=2)
            offsets, step = step * FINER, step * (FINER[1] - FINER[0])
        places[:, rows] = best

    # A row's censored values move together first, and then in turns until they are at rest.
    several, active = free.sum(axis=1) > 1, np.ones(len(free), dtype=bool)
    if several.any():
        search(np.flatnonzero(several), np.asarray(free.any(axis=0)))
    for _ in range(MOST_TURNS):
        before = places.copy()
        for j in np.flatnonzero(free[active].any(axis=0)):
            search(np.flatnonzero(active & free[:, j]), np.arange(free.shape[1]) == j)
        active &= several & (np.abs(places - before) > AT_REST).any(axis=(0, 2, 3))
    return region.compute_margin(_values(places, lower, upper))[..., 0]


def _values(places: Array, lower: Matrix, upper: Matrix) -> Array:
    """Return the (L, n, s, m) outcomes at these places within the intervals."""
    lower, upper = lower[:, None], upper[:, None]
    limit = np.where(np.isinf(lower), upper, lower)
    steps = np.where(limit, np.abs(limit), 1) * (2 ** (OCTAVES * (2 * places - 1)) - 2.0**-OCTAVES)
    width = np.where(np.isinf(upper), limit, upper) - limit
    return limit + np.select([np.isinf(lower), np.isinf(upper)], [-steps, steps], places * width)
