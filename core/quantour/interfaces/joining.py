"""Joining regions along their row or level axis."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array
from quantour.interfaces.region import ALL, Region


def join(regions: Sequence[Region], axis: str) -> Region:
    """Return one batch: of the regions' own class if they share all but their arrays."""
    batch, by_row = [region.batched() for region in regions], axis == "row"
    levels = [region.level for region in batch]
    if by_row and any(not np.array_equal(level, levels[0], equal_nan=True) for level in levels):
        raise ValueError("Only regions at the same levels can be joined.")
    if not by_row and len({region.shape[1] for region in batch}) > 1:
        raise ValueError("Only regions with the same rows can be joined along their levels.")
    joined = _join_arrays(batch, axis)
    if joined is None:
        joined = _join_arrays([_listed(region, batch[0].names) for region in batch], axis)
    assert joined is not None
    return joined.take(ALL if regions[0].level.ndim or not by_row else 0)


def _listed(region: Region, names: Any) -> Region:
    members = np.empty(region.shape, dtype=object)
    for level, row in np.ndindex(region.shape):
        members[level, row] = region.take([level], [row])
    axes: dict[str, Any] = {"level": region.level, "n_rows": region.shape[1]}
    return RegionList(
        members, names=names, extrapolated=region.extrapolated, aggregate=region.aggregate, **axes
    )


def _join_arrays(batch: Sequence[Region], axis: str) -> Region | None:
    if len({type(region) for region in batch}) > 1:
        return None
    changes: dict[str, Any] = {"row_labels": None}
    if axis == "row":
        changes["level"] = batch[0].level
        changes["n_rows"] = sum(region.shape[1] for region in batch)
    for fields in zip(*(region.field_axes() for region in batch), strict=True):
        (name, first, axes), values = fields[0], [field[1] for field in fields]
        if axis in axes:
            if len({value.shape[len(axes) :] for value in values}) > 1:
                return None
            changes[name] = np.concatenate(values, axis=axes.index(axis))
        elif name not in changes and not all(_same(first, value) for value in values):
            return None
    return attrs.evolve(batch[0], **changes)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Region) or (isinstance(a, tuple) and a and isinstance(a[0], Region)):
        return False
    try:
        return a is b or bool(np.array_equal(a, b))
    except ValueError:
        return False


@attrs.frozen(eq=False, repr=False)
class RegionList(Region):
    """A batch of regions that share no arrays, such as those of separately fitted densities."""

    members: np.ndarray
    state_shapes = "members: *shape"

    def compute_margin(self, points: Array) -> Array:
        points = np.broadcast_to(points, (*self.shape, *points.shape[2:]))
        return self._gather(lambda member, at: member.compute_margin(points[at][None, None]))

    def compute_expansion(self, t: Array) -> Self:
        members = np.empty_like(self.members)
        for at, member in np.ndenumerate(self.members):
            members[at] = member.expand(t[at])
        return attrs.evolve(self, members=members)

    def compute_bounds(self) -> tuple[Array, Array]:
        corners = self._gather(lambda member, _: np.stack(member.compute_bounds(), axis=-1))
        return corners[..., 0], corners[..., 1]

    def compute_log_volume(self) -> Array:
        return self._gather(lambda member, _: member.compute_log_volume())

    def compute_extreme(self, directions: Array) -> Array:
        return self._gather(lambda member, at: member.compute_extreme(directions[at][None, None]))

    def compute_boundary(self) -> Any:
        return self.members[0, 0].compute_boundary()

    def _gather(self, compute: Callable[[Region, Any], Array]) -> Array:
        values = np.array(
            [compute(member, at)[0, 0] for at, member in np.ndenumerate(self.members)]
        )
        return values.reshape(self.shape + values.shape[1:])
