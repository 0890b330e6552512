"""Joining regions along their row axis."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array
from quantour.interfaces.region import ALL, Region


def join_rows(regions: Sequence[Region]) -> Region:
    """Return one batch: of the regions' own class if they share all but their arrays."""
    batch = [region.batched() for region in regions]
    if any(not np.array_equal(region.level, batch[0].level, equal_nan=True) for region in batch):
        raise ValueError("Only regions at the same levels can be joined.")
    joined = _join_arrays(batch)
    if joined is None:
        members = np.empty((len(batch[0]), sum(region.shape[1] for region in batch)), dtype=object)
        singles = ((region, row) for region in batch for row in range(region.shape[1]))
        for column, (region, row) in enumerate(singles):
            for level in range(len(region)):
                members[level, column] = region.take([level], [row])
        joined = RegionList(
            members,
            level=batch[0].level,
            n_rows=members.shape[1],
            names=batch[0].names,
            extrapolated=np.concatenate([region.extrapolated for region in batch]),
        )
    return joined.take(ALL if regions[0].level.ndim else 0)


def _join_arrays(batch: Sequence[Region]) -> Region | None:
    if len({type(region) for region in batch}) > 1:
        return None
    changes: dict[str, Any] = {"n_rows": sum(region.shape[1] for region in batch)}
    changes["row_labels"] = None
    for fields in zip(*(region.field_axes() for region in batch), strict=True):
        (name, first, axes), values = fields[0], [field[1] for field in fields]
        if "row" in axes:
            if len({value.shape[len(axes) :] for value in values}) > 1:
                return None
            changes[name] = np.concatenate(values, axis=len(axes) - 1)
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

    def compute_boundary(self) -> Any:
        return self.members[0, 0].compute_boundary()

    def _gather(self, compute: Callable[[Region, Any], Array]) -> Array:
        values = np.array(
            [compute(member, at)[0, 0] for at, member in np.ndenumerate(self.members)]
        )
        return values.reshape(self.shape + values.shape[1:])
