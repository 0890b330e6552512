"""Convex polytopes."""

from typing import Any, Self

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False, repr=False)
class Polytope(qt.Region):
    """The set normals @ y <= offsets, which may be empty or unbounded.

    Bounds are exact. So is the volume with up to three responses, or with few faces; otherwise it
    is a quasi-random estimate, good to 1 or 2% unless the shape is spiky.

    Attributes
    ----------
    normals : array of ``shape + (faces, m)``
    offsets : array of ``shape + (faces,)``
    unit : array of ``shape``
        The margin is the largest of ``normals @ y - offsets``, in this unit.

    Examples
    --------
    >>> triangle = Polytope(normals=[[-1, 0], [0, -1], [1, 1]], offsets=[0, 0, 2])
    >>> triangle.contains([[1, 1], [2, 1]])
    array([ True, False])
    >>> print(triangle.volume().round(6))
    2.0
    """

    normals: qt.Array = attrs.field(converter=qt.as_floats)
    offsets: qt.Array = attrs.field(converter=qt.as_floats)
    unit: qt.Array = attrs.field(
        converter=qt.as_floats,
        default=attrs.Factory(lambda self: np.ones(self.offsets.shape[:-1]), takes_self=True),
    )
    state_shapes = "normals: *shape F m, offsets: *shape F, unit: *shape"

    def __attrs_post_init__(self) -> None:
        self.broadcast_fields(normals=2, offsets=1, unit=0)

    @property
    def n_outputs(self) -> int:
        return self.normals.shape[-1]

    def depth(self) -> qt.Array:
        """Return how far inside each region its deepest point is, in margins; negative if empty."""
        return self.batched()._measure("depths", ()).reshape(self.shape) / self.unit

    def compute_margin(self, points: qt.Array) -> qt.Array:
        from quantour_plugins.regions.polytopes.kernels import largest_excess

        margins = np.empty((*self.shape, points.shape[2]))
        arrays = _unshared(self.normals), self.offsets, _unshared(points)
        largest_excess(*(np.require(array, float, ["C", "W"]) for array in arrays), margins)
        return margins / self.unit[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, offsets=qt.raise_bound(self.offsets, (t * self.unit)[..., None]))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        corners = self._measure("bounds", (2, self.n_outputs))
        return corners[:, :, 0], corners[:, :, 1]

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        points = self._measure("extremes", (self.n_outputs,), directions)
        return np.where(np.isinf(points), qt.box_extreme(-points, points, directions), points)

    def compute_log_volume(self) -> qt.Array:
        return self._measure("log_volumes", ())

    def compute_boundary(self) -> Any:
        from quantour_plugins.regions.polytopes.geometry import Balanced

        lower, upper = self.compute_bounds()
        if not np.isfinite(self.compute_log_volume().item()):
            return super().compute_boundary()
        if self.n_outputs == 1:
            return np.column_stack([lower[0], upper[0]])
        return Balanced.of(self.normals[0], self.offsets[0]).boundary()

    def _measure(self, quantity: str, shape: tuple[int, ...], *given: qt.Array) -> qt.Array:
        """Compute one of `Balanced`'s quantities for every region, in batches of rows."""
        from quantour_plugins.regions.polytopes.geometry import measure

        normals, (n_levels, n) = _unshared(self.normals), self.shape
        pieces = qt.batches(n, normals[0, 0].size * self.n_outputs, budget=2**17)
        tasks = [
            (
                quantity,
                planes[rows] if len(planes) > 1 else planes,
                *(array[level, rows] for array in (self.offsets, *given)),
            )
            for level, planes in enumerate(np.broadcast_to(normals, (n_levels, *normals.shape[1:])))
            for rows in pieces
        ]
        results = qt.parallel_map(measure, tasks, None if len(pieces) > 1 else 1)
        return np.concatenate([np.empty((0, *shape)), *results]).reshape(self.shape + shape)


def _unshared(array: qt.Array) -> qt.Array:
    """Keep one copy of what is broadcast along the level or the row axis."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:2])]
