"""A region of errors, put around each row's prediction."""

from typing import Any, cast

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.ellipsoid import Ellipsoid


@attrs.frozen(eq=False, repr=False)
class MovedRegion(qt.ResponsewiseRegion):
    """The outcomes ``location + scale * e``, for the errors e in `region`.

    Attributes
    ----------
    location, scale : (n, m) arrays
    center, matrix, kappa, semi_axes, principal_axes : arrays
        If `region` is an `Ellipsoid`, those of the moved one.

    Examples
    --------
    >>> MovedRegion(qt.Box([0, 0], [1, 1]), np.array([5.0, 0]), np.array([1.0, 3])).bounds()
    (array([5., 0.]), array([6., 3.]))
    """

    location: qt.Array = qt.region_field("row")
    scale: qt.Array = qt.region_field("row")
    state_shapes = "location: *rows m, scale: *rows m"

    @property
    def center(self) -> qt.Array:
        return self._outcomes(cast(Any, self.region).center)

    @property
    def matrix(self) -> qt.Array:
        return cast(Any, self.region).matrix / (self.scale[..., None] * self.scale[..., None, :])

    @property
    def kappa(self) -> qt.Array:
        return cast(Any, self.region).kappa

    @property
    def semi_axes(self) -> qt.Array:
        return self._ellipsoid().semi_axes

    @property
    def principal_axes(self) -> qt.Array:
        return self._ellipsoid().principal_axes

    def compute_margin(self, points: qt.Array) -> qt.Array:
        return self.region.compute_margin((points - self.location[:, None]) / self.scale[:, None])

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        lower, upper = self.region.compute_bounds()
        return self._outcomes(lower), self._outcomes(upper)

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        return self._outcomes(self.region.compute_extreme(directions * self.scale))

    def compute_log_volume(self) -> qt.Array:
        return self.region.compute_log_volume() + np.log(self.scale).sum(axis=-1)

    def compute_boundary(self) -> Any:
        boundary = self.region.compute_boundary()
        if isinstance(boundary, qt.Surface):
            return qt.Surface(self._outcomes(boundary.vertices), boundary.faces)
        return [*map(self._outcomes, boundary)] if self.n_outputs == 2 else self._outcomes(boundary)

    def compute_shadows(self) -> dict[tuple[int, int], list[qt.Matrix]]:
        return {
            pair: [self.location[0, pair] + self.scale[0, pair] * curve for curve in curves]
            for pair, curves in self.region.compute_shadows().items()
        }

    def _ellipsoid(self) -> Ellipsoid:
        return Ellipsoid(self.center, self.matrix, self.kappa, **self.labels())

    def _outcomes(self, errors: qt.Array) -> qt.Array:
        return self.location + self.scale * errors
