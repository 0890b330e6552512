"""Regions that reach outcomes which their estimator rules out, such as those past a limit."""

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE, OUTWARDS

# A margin above this is out of every threshold's reach.
RULED_OUT = IMPOSSIBLE / 10


@attrs.frozen(eq=False, repr=False)
class ExtendedRegion(qt.ResponsewiseRegion):
    """A region that goes on straight from some edges, as far as `ends`.

    Attributes
    ----------
    edges, ends : (n, 2, m) arrays
        Lower and upper; infinite on a side that is not extended.
    """

    edges: qt.Array = qt.region_field("row")
    ends: qt.Array = qt.region_field("row")
    state_shapes = "edges: *rows 2 m, ends: *rows 2 m"

    @classmethod
    def of(cls, region: qt.Region, corners: qt.Array, distances: qt.Array) -> qt.Region:
        """Extend (L, n) regions from (n, 2, m) corners, where that gains what is ruled out."""
        ends, gains = corners + OUTWARDS * distances, np.zeros(corners.shape, dtype=bool)
        finite = np.where(np.isfinite(corners), corners, corners[:, ::-1])
        middles = np.nan_to_num(finite, posinf=0, neginf=0).mean(axis=1)
        extended = (distances > 0) & np.isfinite(ends)
        for side, j in np.argwhere(extended.any(axis=0)):
            points = middles.copy()
            points[:, j] = np.where(extended[:, side, j], ends[:, side, j], middles[:, j])
            gains[:, side, j] = extended[:, side, j] & (region.margin(points)[0] > RULED_OUT)
        edges, ends = np.where(gains, [corners, ends], OUTWARDS * np.inf)
        return cls(region, edges, ends, **region.labels()) if gains.any() else region

    def compute_margin(self, points: qt.Array) -> qt.Array:
        edges, ends = (array.swapaxes(0, 1)[:, :, None] for array in (self.edges, self.ends))
        nearest = np.where(points == points.clip(*ends), points.clip(*edges), points)
        return np.minimum(self.region.compute_margin(points), self.region.compute_margin(nearest))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        lower, upper = self.region.compute_bounds()
        return (
            np.where(lower <= self.edges[:, 0], np.minimum(lower, self.ends[:, 0]), lower),
            np.where(upper >= self.edges[:, 1], np.maximum(upper, self.ends[:, 1]), upper),
        )

    def compute_log_volume(self) -> qt.Array:
        logs = np.array(self.region.compute_log_volume())
        if len(rows := np.flatnonzero(np.isfinite(self.edges).any(axis=(1, 2)))):
            logs[:, rows] = np.maximum(logs[:, rows], qt.count_log_volume(self.take(row=rows)))
        return logs
