"""The outcomes that a transport map takes into a ball."""

from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.transport.rank_map import RankMap


@attrs.frozen(eq=False, repr=False)
class TransportRegion(qt.Region):
    """The outcomes whose residual, (y - location) / scale, is transported to within `radius`.

    Attributes
    ----------
    rank_map : RankMap
    location, scale : (n, m) and (n,) arrays
    radius : array of ``shape``
    """

    rank_map: RankMap
    location: qt.Array = qt.region_field("row")
    scale: qt.Array = qt.region_field("row")
    radius: qt.Array = qt.region_field("level", "row")
    state_shapes = "rank_map: m, location: *rows m, scale: *rows, radius: *shape"

    def compute_margin(self, points: qt.Array) -> qt.Array:
        residuals = (points - self.location[:, None]) / self.scale[:, None, None]
        return self.rank_map.radii(residuals) - self.radius[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, radius=qt.raise_bound(self.radius, t))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        radii, which = np.unique_inverse(self.radius)
        corners = np.array([self.rank_map.corners(radius) for radius in radii])[which]
        lower, upper = self.location + self.scale[:, None] * np.moveaxis(corners, 2, 0)
        return lower, upper

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        # Rows differ only in place and size, so each radius and direction is searched once.
        cases = np.concatenate([self.radius[..., None], directions], axis=-1)
        cases, which = np.unique(cases.reshape(self.radius.size, -1), axis=0, return_inverse=True)
        k, toward = len(cases), cases[None, :, 1:]
        arrays = 0 * toward[0], np.ones(k), cases[None, :, 0]
        standard = type(self)(self.rank_map, *arrays, level=self.level[:1], n_rows=k)
        points = qt.search_extreme(standard, toward)[0, which.reshape(self.shape)]
        return self.location + self.scale[:, None] * points

    def compute_log_volume(self) -> qt.Array:
        return self.rank_map.log_volume(self.radius) + self.location.shape[1] * np.log(self.scale)
