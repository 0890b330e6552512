"""The limits of the responses, such as 0 for spending or 1 for a share.

A density lives on the whole line, and the responses are taken to be censored: whatever it puts
beyond a limit stands for the limit itself. A pile of rows at a limit is spread out beyond it for
the fit, and the density at the middle of that heap, its *seat*, ranks the outcomes on the limit.
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.inputs.tables import Names
from quantour.part import Part
from quantour.transforms.transform import Transform

OUTWARDS = np.array([[-1.0], [1.0]])


@attrs.frozen(eq=False)
class Limits(Part):
    """Each response's lower and upper limit, and the pile at it, if there is one.

    Attributes
    ----------
    ends : (2, m) array
        The limits, in the user's units; infinite where there is none.
    edges : (2, m) array
        Values from an end to its edge belong to the pile. That thin slab gives a region some
        volume even if a response is almost surely at its limit. Without a pile, the end again.
    seats : (2, m) array
        The middle of the spread pile. Without a pile, the end again.
    thickness : (2, m) array
        The slab's width over that of the spread pile, or 0.
    seen : (2, m) array
        The range of the training rows once spread, or infinite; see `Fences`.
    """

    ends: Matrix
    edges: Matrix
    seats: Matrix
    thickness: Matrix
    seen: Matrix
    state_shapes = "ends: 2 m, edges: 2 m, seats: 2 m, thickness: 2 m, seen: 2 m"

    @classmethod
    def none(cls, m: int) -> Self:
        """Return the limits of m responses that can take any value."""
        return cls.at(OUTWARDS * np.full(m, np.inf))

    @classmethod
    def at(cls, ends: Matrix) -> Self:
        """Return these (2, m) limits, with no piles or fences."""
        return cls(ends, ends, ends, np.zeros(ends.shape), OUTWARDS * np.full(ends.shape, np.inf))

    def take(self, columns: Sequence[int]) -> Self:
        """Return the limits of these responses."""
        return type(self)(*(array[:, list(columns)] for array in attrs.astuple(self)))

    def without(self, dropped: Mask) -> Self:
        """Return these limits but for those that a (2, m) mask marks."""
        pairs = zip(attrs.astuple(self.none(dropped.shape[1])), attrs.astuple(self), strict=True)
        return attrs.evolve(
            type(self)(*(np.where(dropped, *pair) for pair in pairs)), seen=self.seen
        )

    def on_scale(self, transform: Transform) -> Self:
        """Return the same limits on a transform's scale."""
        ends, edges, seats = transform.forward(np.array([self.ends, self.edges, self.seats]))
        return attrs.evolve(self, ends=ends, edges=edges, seats=seats)

    def describe(self, names: Names) -> str:
        """Write the limits as inequalities, such as "0 <= share <= 1"."""
        return ", ".join(
            f"{lower:g} <= " * (lower > -np.inf) + str(name) + f" <= {upper:g}" * (upper < np.inf)
            for name, (lower, upper) in zip(names, self.ends.T.tolist(), strict=True)
            if upper < np.inf or lower > -np.inf
        )

    def excludes(self, Y: Array) -> Mask:
        """Mark the impossible outcomes: (..., m) -> (...)."""
        return np.asarray(((self.ends[0] > Y) | (self.ends[1] < Y)).any(axis=-1))

    def censors(self, Y: Array) -> Mask:
        """Mark the (..., m) values that are beyond an edge, and so stand for a limit."""
        return (self.edges[0] > Y) | (self.edges[1] < Y)

    def holds(self, Y: Array, gradients: Array) -> Mask:
        """Mark the (..., m) values that are on a pile, or that a descent presses to a limit."""
        pressed = np.where(gradients > 0, self.edges[0], self.edges[1]) == Y
        return np.asarray(pressed | self.censors(Y))

    def seat(self, Y: Array) -> Array:
        """Move the (..., m) values that stand for a limit to where their density is read."""
        return self._replace(Y, *self.seats)

    def clip(self, Y: Array) -> Array:
        """Move them to the limit itself."""
        return self._replace(Y, *self.ends)

    def fold(self, Y: Array) -> Array:
        """As `clip`, but where there is no pile reflect them, so that draws make none."""
        for end, outwards, pile in zip(self.ends, OUTWARDS, self.thickness > 0, strict=True):
            Y = Y - 2 * outwards * np.where(pile, 0, (outwards * (Y - end)).clip(0))
        return self.clip(Y)

    def enclose(self, corners: Array) -> Array:
        """Return the (..., 2, m) corners of the outcomes that a box of values stands for."""
        lower = self._replace(corners[..., 0, :], self.ends[0], self.edges[1])
        upper = self._replace(corners[..., 1, :], self.edges[0], self.ends[1])
        return np.stack([lower, upper], axis=-2)

    def room(self, Y: Array) -> Array:
        """Return the share of the volume around (..., m) values that is possible: (...)."""
        below, above = self.thickness
        return np.where(self.edges[0] > Y, below, np.where(self.edges[1] < Y, above, 1)).prod(-1)

    def _replace(self, Y: Array, lower: Vector, upper: Vector) -> Array:
        return np.where(self.edges[0] > Y, lower, np.where(self.edges[1] < Y, upper, Y))
