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

    def penalties(self, Z: Array) -> Iterator[tuple[int, tuple[Indices, Indices], Vector]]:
        """Yield each response that some (k, s, m) points pass a fence of, those, and the cost."""
        for j, (lower, upper) in enumerate(self.places.T):
            values = Z[..., j]
            passed = (values < lower[:, None]) | (values > upper[:, None])
            rows, points = np.divmod(np.flatnonzero(passed), Z.shape[1])
            if len(rows):
                z, inverse = values[rows, points], self.transform.take([j]).inverse
                ends = np.stack([z, np.where(z < lower[rows], lower[rows], upper[rows])])
                beyond, fence = inverse(ends[..., None])[..., 0] / self.units[j]
                squares = np.square(np.abs(beyond - fence).clip(max=1e150))
                yield j, (rows, points), STRENGTH * np.log1p(squares)

    def terms(self, rows: Indices, Z: Array) -> Array:
        """Return each response's part of the penalty of row ``rows[i]`` at ``Z[s, i]``."""
        terms = np.zeros(Z.shape)
        for j, (i, s), penalties in self.take(rows).penalties(Z.swapaxes(0, 1)):
            terms[s, i, j] = penalties
        return terms
