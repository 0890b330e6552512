"""Boxes with sides parallel to the axes."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.polytopes.polytope import Polytope


def _half_widths(box: "Box") -> qt.Array:
    with np.errstate(invalid="ignore"):
        halves = np.abs(box.upper - box.lower) / 2
    return np.where((halves > 0) & np.isfinite(halves), halves, 1.0)


@attrs.frozen(eq=False, repr=False)
class Box(qt.Region):
    """The set lower <= y <= upper, which is empty if a lower bound exceeds its upper one.

    Attributes
    ----------
    lower, upper : arrays of ``shape + (m,)``
    unit : array of ``shape + (m,)``
        The margin is the largest excess over a bound, in these units. They start as half the
        widths, so that calibration grows every side by the same factor.

    Examples
    --------
    >>> box = Box(lower=[0, 0], upper=[4, 2])
    >>> box.margin([[2, 1], [4, 1], [2, 3]])
    array([-1.,  0.,  1.])
    >>> print(box.volume().round(6))
    8.0
    """

    lower: qt.Array = attrs.field(converter=qt.as_floats)
    upper: qt.Array = attrs.field(converter=qt.as_floats)
    unit: qt.Array = attrs.field(
        converter=qt.as_floats, default=attrs.Factory(_half_widths, takes_self=True)
    )
    state_shapes = "lower: *shape m, upper: *shape m, unit: *shape m"

    def __attrs_post_init__(self) -> None:
        self.broadcast_fields(lower=1, upper=1, unit=1)

    @property
    def is_box(self) -> bool:
        return True

    def compute_margin(self, points: qt.Array) -> qt.Array:
        margins = np.full((*self.shape, points.shape[2]), -np.inf)
        for j in range(points.shape[3]):
            y, side = points[..., j], (..., j, None)
            excess = np.maximum(self.lower[side] - y, y - self.upper[side])
            np.maximum(margins, excess / self.unit[side], out=margins)
        return margins

    def compute_expansion(self, t: qt.Array) -> Self:
        step = t[..., None] * self.unit
        return attrs.evolve(
            self, lower=-qt.raise_bound(-self.lower, step), upper=qt.raise_bound(self.upper, step)
        )

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        empty = (self.lower > self.upper).any(axis=-1, keepdims=True)
        return np.where(empty, np.inf, self.lower), np.where(empty, -np.inf, self.upper)

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        return qt.box_extreme(self.lower, self.upper, directions)

    def compute_log_volume(self) -> qt.Array:
        widths = self.upper - self.lower
        solid = (widths > 0).all(axis=-1)
        return np.where(solid, np.log(np.where(widths > 0, widths, 1)).sum(axis=-1), -np.inf)

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        """Return the limits of these responses, which hold together at least as often."""
        kept = (..., list(outputs))
        lower, upper, unit = self.lower[kept], self.upper[kept], self.unit[kept]
        return attrs.evolve(self, lower=lower, upper=upper, unit=unit)

    def compute_boundary(self) -> Any:
        lower, upper = self.lower[0, 0], self.upper[0, 0]
        if not np.isfinite(self.compute_log_volume().item()):
            return super().compute_boundary()
        axes = np.eye(len(lower))
        return Polytope(np.vstack([axes, -axes]), np.concatenate([upper, -lower])).boundary()
