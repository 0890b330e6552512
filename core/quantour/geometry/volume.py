"""The volume of any region, by counting quasi-random points in its bounding box."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from quantour.arrays import Array, Matrix
from quantour.runtime.batches import batches

if TYPE_CHECKING:
    from quantour.interfaces.region import Region


@functools.cache
def _unit_points(m: int) -> Matrix:
    from scipy.stats import qmc

    # A round region fills less of its box with each dimension, so it needs more points.
    return qmc.Sobol(m, rng=0).random_base2(min(11 + m, 19))


def count_log_volume(region: "Region") -> Array:
    """Return the log volumes of an (L, n) region; an unbounded one counts as infinite."""
    lower, upper = region.compute_bounds()
    unit = _unit_points(lower.shape[-1])
    empty = ~(lower < upper).all(axis=-1)
    unbounded = ~empty & ~(np.isfinite(lower) & np.isfinite(upper)).all(axis=-1)
    settled = (empty | unbounded)[..., None]
    lower, upper = np.where(settled, 0, lower), np.where(settled, 1, upper)
    share = np.empty(region.shape)
    for level in range(len(region)):
        for rows in batches(region.shape[1], unit.size):
            start, end = lower[level, rows, None], upper[level, rows, None]
            points = start + (end - start) * unit
            margins = region.take([level], rows).compute_margin(points[None])
            share[level, rows] = (margins[0] <= 0).mean(axis=-1)
    with np.errstate(divide="ignore"):
        log_volume = np.log(share) + np.log(upper - lower).sum(axis=-1)
    return np.select([empty, unbounded], [-np.inf, np.inf], log_volume)
