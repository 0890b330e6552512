"""How much of one region lies within another."""

from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array
from quantour.geometry.volume import count_log_volume
from quantour.interfaces.region import ALL, Region


def overlap(region: Region, other: Region) -> Array:
    """Return the share of each region's volume that is inside the other; see `Region.overlap`."""
    if not isinstance(other, Region):
        raise ValueError(f"overlap takes another region; got {type(other).__name__}.")
    names = [r.names for r in (region, other) if any(isinstance(name, str) for name in r.names)]
    if region.n_outputs != other.n_outputs or len(set(names)) > 1:
        raise ValueError(f"{region!r} and {other!r} need the same responses, in the same order.")
    pair = region.batched(), other.batched()
    try:
        L, n = np.broadcast_shapes(*(r.shape for r in pair))
    except ValueError:
        raise ValueError(f"The levels or rows of {region!r} and {other!r} do not pair.") from None
    shares = np.zeros((L, n))
    if n:
        first, second = (r.take(np.arange(L) % len(r), np.arange(n) % r.shape[1]) for r in pair)
        # Both are counted alike, so that a region within the other gets exactly 1.
        common = count_log_volume(_Intersection(first, second, **first.labels()))
        with np.errstate(invalid="ignore"):
            shares = np.exp(common - count_log_volume(first)).clip(max=1)
    has_rows = region.n_rows is not None or other.n_rows is not None
    return shares[ALL if region.level.ndim or other.level.ndim else 0, ALL if has_rows else 0]


@attrs.frozen(eq=False, repr=False)
class _Intersection(Region):
    first: Region
    second: Region

    def compute_margin(self, points: Array) -> Array:
        return np.maximum(self.first.compute_margin(points), self.second.compute_margin(points))

    def compute_expansion(self, t: Array) -> Self:
        first, second = self.first.compute_expansion(t), self.second.compute_expansion(t)
        return attrs.evolve(self, first=first, second=second)

    def compute_bounds(self) -> tuple[Array, Array]:
        lower, upper = zip(self.first.compute_bounds(), self.second.compute_bounds(), strict=True)
        return np.maximum(*lower), np.minimum(*upper)
