"""A penalty that keeps regions from reaching far beyond the data.

Past the range of the training rows a density's tails are a guess. Where another response is at a
sharp peak, they draw a region out into a needle, with no volume or probability but absurd bounds.
So outcomes beyond a *fence* rank lower than their density says. A row's fences lie outside both
that range and its own extreme quantiles, so a region that follows a trend is left alone.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.interfaces.distributions import Distributions
from quantour.transforms.transform import Transform

# The probability beyond each of a row's own extreme quantiles.
TAIL = 0.025
# The penalty is STRENGTH · log(1 + (distance / unit)²), and the unit is this share of the range.
STRENGTH, UNIT = 3.0, 0.1


class Fences(NamedTuple):
    """The fences of k rows.

    Attributes
    ----------
    places : (k, 2, m) array
        On the fitted scale.
    units : (m,) array
        In the user's units.
    """

    places: Array
    units: Vector
    transform: Transform

    @classmethod
    def of(cls, rows: Distributions, seen: Matrix, transform: Transform, seed: int) -> Self:
        """Place the fences, given the (2, m) range of the training rows."""
        own, (least, most) = rows.rough_range(len(transform), TAIL, seed), transform.forward(seen)
        places = np.stack([np.minimum(own[:, 0], least), np.maximum(own[:, 1], most)], axis=1)
        return cls(places, UNIT * (seen[1] - seen[0]), transform)

    def take(self, rows: slice | Indices) -> Self:
        """Return the fences of some of the rows."""
        return self._replace(places=self.places[rows])

    def penalties(self, Z: Array) -> Iterator[tuple[tuple[Indices, Indices], Vector]]:
        """Yield, for each response, which of (k, s, m) points are beyond a fence, and the cost."""
        for j, (lower, upper) in enumerate(self.places.T[..., None]):
            values = Z[..., j]
            at = np.divmod(np.flatnonzero((values < lower) | (values > upper)), Z.shape[1])
            if len(at[0]):
                yield at, self._penalty(j, at[0], values[at])

    def terms(self, rows: Indices, Z: Array) -> Array:
        """Return each response's part of the penalty of row ``rows[i]`` at ``Z[s, i]``."""
        own, terms = self.take(rows), np.zeros(Z.shape)
        for j, (lower, upper) in enumerate(own.places.T):
            at = np.divmod(np.flatnonzero((Z[..., j] < lower) | (Z[..., j] > upper)), len(rows))
            terms[..., j][at] = own._penalty(j, at[1], Z[..., j][at])
        return terms

    def _penalty(self, j: int, rows: Indices, z: Vector) -> Vector:
        lower, upper = self.places[:, :, j].T
        ends = np.stack([z, np.where(z < lower[rows], lower[rows], upper[rows])])
        beyond, fence = self.transform.take([j]).inverse(ends[..., None])[..., 0] / self.units[j]
        return STRENGTH * np.log1p(np.square(np.abs(beyond - fence).clip(max=1e150)))
