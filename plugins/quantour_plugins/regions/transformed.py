"""A region of another scale, seen in the user's units."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.transforms import Transform

MOST_PEAKS = 32


@attrs.frozen(eq=False, repr=False)
class TransformedRegion(qt.ResponsewiseRegion):
    """The outcomes whose `transform` lies in `region`, such as an ellipse of logarithms.

    Examples
    --------
    >>> disc = qt.Ellipsoid(center=[0, 0], matrix=np.eye(2), kappa=1)
    >>> logs = Transform.learn(["log", "log"], np.ones((1, 2)))
    >>> np.round(TransformedRegion(disc, logs).bounds(), 2)
    array([[0.37, 0.37],
           [2.72, 2.72]])
    """

    transform: Transform
    state_shapes = "transform: m"

    def compute_margin(self, points: qt.Array) -> qt.Array:
        Z, possible = self.transform.forward_where_defined(points)
        return np.where(possible, self.region.compute_margin(Z), np.finfo(float).max)

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        lower, upper = self.region.compute_bounds()
        empty, inverse = lower > upper, self.transform.inverse
        return np.where(empty, np.inf, inverse(lower)), np.where(empty, -np.inf, inverse(upper))

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        inverse, starts = self.transform.inverse, [directions]
        # A convex map can put a peak near the end of each axis.
        for j in np.abs(directions).max(axis=(0, 1)).nonzero()[0][:MOST_PEAKS]:
            starts.append(directions * np.where(np.arange(len(self.transform)) == j, 1, 1e-3))
        points = np.stack([self.region.compute_extreme(start) for start in starts], axis=2)
        return inverse(qt.search_extreme(self.region, directions, points, inverse))

    def compute_log_volume(self) -> qt.Array:
        return qt.count_log_volume(self.region, log_weight=self.transform.log_stretch)

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return attrs.evolve(
            super().compute_marginal(outputs), transform=self.transform.take(outputs)
        )

    def compute_boundary(self) -> Any:
        boundary, inverse = self.region.compute_boundary(), self.transform.inverse
        if len(self.transform) == 1:
            return inverse(boundary[..., None])[..., 0]
        if len(self.transform) == 2:
            return [inverse(_refined(curve)) for curve in boundary]
        return qt.Surface(inverse(boundary.vertices), boundary.faces)

    def compute_shadows(self) -> dict[tuple[int, int], list[qt.Matrix]]:
        return {
            pair: [self.transform.take(pair).inverse(_refined(curve)) for curve in curves]
            for pair, curves in self.region.compute_shadows().items()
        }


def _refined(curve: qt.Matrix, points: int = 256) -> qt.Matrix:
    """Add points along the sides of a polygon, since they are about to bend."""
    steps = np.arange(len(curve))
    finer = np.linspace(0, steps[-1], steps[-1] * -(-points // len(curve)) + 1)
    return np.column_stack([np.interp(finer, steps, column) for column in curve.T])
