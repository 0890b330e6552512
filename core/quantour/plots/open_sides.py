"""Drawing a region that has open sides, such as a band with only upper limits."""

from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Matrix
from quantour.interfaces.region import Region, region_field

# The view reaches this share of the drawn range past it, and open sides are cut twice as far out.
PADDING = 0.1


@attrs.frozen(eq=False, repr=False)
class Cropped(Region):
    """The part of a region within a (2, m) window."""

    region: Region
    window: Matrix = region_field()

    def compute_margin(self, points: Array) -> Array:
        beyond = np.abs(points - self.window.mean(axis=0)) / np.ptp(self.window, axis=0) - 0.5
        return np.maximum(self.region.compute_margin(points), beyond.max(axis=-1))

    def compute_expansion(self, t: Array) -> Self:
        return attrs.evolve(self, region=self.region.compute_expansion(t))

    def compute_bounds(self) -> tuple[Array, Array]:
        lower, upper = np.clip(self.region.compute_bounds(), *self.window)
        return lower, upper


def crop(batch: Region, points: list[Matrix]) -> tuple[Region, Any]:
    """Return bounded regions, and the (2, m) view that hides their cuts; None if none was open."""
    lower, upper = corners = np.array(batch.bounds())
    if not ((lower < upper) & np.isinf(corners)).any():
        return batch, None
    seen = np.ma.masked_invalid(np.vstack([corners.reshape(-1, batch.n_outputs), *points]))
    ends = np.ma.filled(np.ma.array([seen.min(axis=0), seen.max(axis=0)]), 0)
    step = PADDING * np.where(ends[1] > ends[0], ends[1] - ends[0], 10) * [[-1], [1]]
    return Cropped(batch, ends + 2 * step, **batch.labels()), ends + step
