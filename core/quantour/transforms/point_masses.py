"""Values that many rows share, such as a change of exactly 0, amid others that are continuous.

A density has no room for such a value. So the axis is cut open there, and a stretch is put in that
stands for the value alone. Quantiles, draws and probabilities then have the point mass again.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.inputs.tables import Names
from quantour.part import Part
from quantour.transforms.ties import tie_widths

# Lighter ties are only spread over their neighbours.
FEWEST_ROWS, LEAST_SHARE = 10, 0.01


@attrs.frozen(eq=False)
class PointMasses(Part):
    """The point masses of m columns, in increasing order within each.

    Attributes
    ----------
    columns, values : (a,) arrays
    steps : (a,) array
        The distance to the nearest other value. Half of it, to each side, belongs to the mass.
    stretches : (a,) array
        The length that is put in besides.
    """

    columns: np.ndarray
    values: Vector
    steps: Vector
    stretches: Vector

    state_shapes = "columns: a int, values: a, steps: a, stretches: a"

    @classmethod
    def find(cls, Y: Matrix, weights: Vector, ends: Matrix) -> Self | None:
        """Return the heavy ties between (2, m) limits that rounding does not explain, if any."""
        found = []
        for j, column in enumerate(Y.T):
            values, at, counts = np.unique(
                column[known := ~np.isnan(column)], return_inverse=True, return_counts=True
            )
            if len(values) < 2 or counts.max() < FEWEST_ROWS:
                continue
            masses, gaps = np.bincount(at, weights[known]).astype(float), np.diff(values)
            steps = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
            widths = np.maximum(tie_widths(values, masses), steps)
            heavy = (counts >= FEWEST_ROWS) & (masses >= LEAST_SHARE * masses.sum())
            heavy &= (widths > 1.5 * gaps.min()) & (ends[0, j] < values) & (values < ends[1, j])
            found += [(j, values[i], steps[i], widths[i] - steps[i]) for i in np.flatnonzero(heavy)]
        return cls(*map(np.array, zip(*found, strict=True))) if found else None

    def describe(self, names: Names) -> str:
        """Write them as equations, such as "change = 0, price = 5 or 10"."""
        return ", ".join(
            f"{names[j]} = " + " or ".join(f"{v:g}" for v in self.values[self.columns == j])
            for j in np.unique(self.columns)
        )

    def take(self, columns: Sequence[int]) -> Self | None:
        """Return those of some columns, if they have any."""
        rows, places = np.nonzero(self.columns[:, None] == list(columns))
        kept = type(self)(places, self.values[rows], self.steps[rows], self.stretches[rows])
        return kept if len(rows) else None

    def open(self, Y: Array) -> Array:
        """Move (..., m) values onto the lengthened axes, and each mass to its stretch's middle."""
        opened = Y.astype(float)
        for j, value, stretch in zip(self.columns, self.values, self.stretches, strict=True):
            opened[..., j] += stretch * np.heaviside(Y[..., j] - value, 0.5)
        return opened

    def close(self, W: Array) -> Array:
        """Undo `open`."""
        Y = W.astype(float)
        for j, value, stretch in zip(self.columns, self.values, self.stretches, strict=True):
            Y[..., j] = np.where(
                Y[..., j] < value, Y[..., j], np.maximum(Y[..., j] - stretch, value)
            )
        return Y

    def intervals(self) -> Iterator[tuple[int, Matrix]]:
        """Yield each column that has any, and the (a, 2) ends of their stretches on its axis."""
        for j in np.unique(self.columns):
            values, stretches = self.values[self.columns == j], self.stretches[self.columns == j]
            yield j, (values + stretches.cumsum())[:, None] - np.outer(stretches, [1, 0])

    def cell_widths(self, Y: Array, others: Array) -> Array:
        """Return the `steps` of the (..., m) values that are point masses, and else `others`."""
        widths = others + np.zeros_like(Y, dtype=float)
        for j, value, step in zip(self.columns, self.values, self.steps, strict=True):
            widths[..., j] = np.where(Y[..., j] == value, step, widths[..., j])
        return widths
