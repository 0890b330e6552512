"""The limits of the responses, such as 0 for spending or 1 for a share.

A density lives on the whole line, and the responses are taken to be censored: whatever it puts
beyond a limit stands for the limit itself. A pile of rows at a limit gets latent values beyond it
for the fit, and the density at the middle of those ranks the outcomes on the limit.
"""

from collections.abc import Sequence
from typing import ClassVar, Self, cast

import attrs
import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.inputs.tables import Names
from quantour.part import Part
from quantour.transforms.transform import Transform

OUTWARDS = np.array([[-1.0], [1.0]])
# A value this many steps from a rounded one is that value.
ON_LATTICE = 1e-3
# A pile or a point mass has no width. It is given this share of that which it was spread over.
THICKNESS = 0.01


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
    latent_values : (2, m) array
        The middle of the pile's latent values. Without a pile, the end again.
    thickness : (2, m) array
        The slab's width over that of the spread pile, or 0.
    guessed : (2, m) array of bool
        The limits that yield in a row whose own distribution lies mostly beyond them.
    lattice : (2, m) array
        The least value and the step of each count or rounded response; else a step of 0.
    whole : (1, m) array of bool
        The responses that are binary, ordinal or counts, and take no other values than those.
    open_ends : (2, m) array of bool
        The limits of such a response whose value stands for a whole half-line, as in a probit.
    """

    ends: Matrix
    edges: Matrix
    latent_values: Matrix
    thickness: Matrix
    guessed: Mask
    lattice: Matrix
    whole: Mask
    open_ends: Mask
    state_shapes = "ends: 2 m, edges: 2 m, latent_values: 2 m, thickness: 2 m, guessed: 2 m bool"
    state_shapes += ", lattice: 2 m, whole: 1 m bool, open_ends: 2 m bool"
    # The class of rows that scores outcomes, if it is not `RowDensities`.
    row_densities: ClassVar[type | None] = None

    @classmethod
    def none(cls, m: int) -> Self:
        """Return the limits of m responses that can take any value."""
        return cls.at(OUTWARDS * np.full(m, np.inf))

    @classmethod
    def at(cls, ends: Matrix) -> Self:
        """Return these (2, m) limits, with no piles."""
        zeros = np.zeros(ends.shape)
        return cls(ends, ends, ends, zeros, zeros > 0, zeros, zeros[:1] > 0, zeros > 0)

    @property
    def firm_ends(self) -> Matrix:
        """The limits that never yield."""
        return np.where(self.guessed, OUTWARDS * np.inf, self.ends)

    def take(self, columns: Sequence[int]) -> Self:
        """Return the limits of these responses."""
        arrays = attrs.asdict(self, filter=lambda _, value: isinstance(value, np.ndarray))
        return attrs.evolve(self, **{name: a[:, list(columns)] for name, a in arrays.items()})

    def without(self, dropped: Mask) -> Self:
        """Return these limits but for those that a (2, m) mask marks."""
        ends, edges, latent_values = np.where(
            dropped, OUTWARDS * np.inf, [self.ends, self.edges, self.latent_values]
        )
        thickness, guessed = self.thickness * ~dropped, self.guessed & ~dropped
        return attrs.evolve(
            self,
            ends=ends,
            edges=edges,
            latent_values=latent_values,
            thickness=thickness,
            guessed=guessed,
        )

    def cells(self, Y: Array, transform: Transform) -> tuple[Array, Array]:
        """Return where "at least" and "at most" each of (..., m) values begin, on the fitted scale.

        A rounded value or a point mass stands for a whole cell, and a limit for all beyond it.
        """
        origin, step = self.lattice[0], np.where(self.lattice[1] > 0, self.lattice[1], 1)
        sides = []
        for outwards, end, other in zip((-1, 1), self.ends, self.ends[::-1], strict=True):
            places = outwards * np.floor(outwards * (Y - origin) / step + ON_LATTICE)
            nearest, width = (
                np.where(self.lattice[1] > 0, origin + step * places, Y),
                self.lattice[1],
            )
            if transform.point_masses:
                nearest = np.where(np.isclose(nearest, Y, rtol=1e-12), Y, nearest)
                width = transform.point_masses.cell_widths(nearest, width)
            Z = transform.forward((nearest + outwards * width / 2).clip(*self.edges))
            Z = np.where(outwards * Y < outwards * other, -outwards * np.inf, Z)
            sides.append(np.where(outwards * Y >= outwards * end, outwards * np.inf, Z))
        return sides[0], sides[1]

    def on_scale(self, transform: Transform) -> Self:
        """Return the same limits on a transform's scale."""
        ends, edges, latent_values = transform.forward(
            np.array([self.ends, self.edges, self.latent_values])
        )
        return attrs.evolve(self, ends=ends, edges=edges, latent_values=latent_values)

    def describe(self, names: Names) -> str:
        """Write the limits as inequalities, such as "0 <= share <= 1"."""
        ends = dict(zip(names, self.ends.T.tolist(), strict=True))
        if len(names) > 3 and (self.ends == self.ends[:, :1]).all():
            ends = {"each response": ends[names[0]]}
        return ", ".join(
            f"{lower:g} <= " * (lower > -np.inf) + str(name) + f" <= {upper:g}" * (upper < np.inf)
            for name, (lower, upper) in ends.items()
            if upper < np.inf or lower > -np.inf
        )

    def excludes(self, Y: Array) -> Mask:
        """Mark the impossible outcomes: (..., m) -> (...)."""
        return cast(Mask, ((self.ends[0] > Y) | (self.ends[1] < Y)).any(axis=-1))

    def censors(self, Y: Array) -> Mask:
        """Mark the (..., m) values that are beyond an edge, and so stand for a limit."""
        return (self.edges[0] > Y) | (self.edges[1] < Y)

    def pinned(self, Y: Array, gradients: Array) -> Mask:
        """Mark the (..., m) values that are on a pile, or that a descent presses to a limit."""
        pressed = np.where(gradients > 0, self.edges[0], self.edges[1]) == Y
        return np.asarray(pressed | self.censors(Y))

    def to_latent(self, Y: Array) -> Array:
        """Move the (..., m) values that stand for a limit to where their density is read."""
        return self._replace(Y, *self.latent_values)

    def clip(self, Y: Array) -> Array:
        """Move them to the limit itself."""
        return self._replace(Y, *self.ends)

    def clip_draws(self, Y: Array) -> Array:
        """Return the outcomes that (..., m) draws of the density stand for."""
        return self.rounded(self.clip(Y))

    def rounded(self, Y: Array) -> Array:
        """Round the (..., m) values of the responses that are `whole`."""
        if not self.whole[0].any():
            return Y
        origin, step = self.lattice[0], np.where(self.whole[0], self.lattice[1], 1)
        return np.where(self.whole[0], origin + step * np.round((Y - origin) / step), Y)

    def enclose(self, corners: Array) -> Array:
        """Return the (..., 2, m) corners of the outcomes that a box of values stands for."""
        lower = self._replace(corners[..., 0, :], self.ends[0], self.edges[1])
        upper = self._replace(corners[..., 1, :], self.edges[0], self.ends[1])
        return np.stack([lower, upper], axis=-2)

    def volume_share(self, Y: Array) -> Array:
        """Return the share of the volume around (..., m) values that is possible: (...)."""
        below, above = self.thickness
        return np.where(self.edges[0] > Y, below, np.where(self.edges[1] < Y, above, 1)).prod(-1)

    def _replace(self, Y: Array, lower: Vector, upper: Vector) -> Array:
        if np.isfinite(self.edges[1]).any():
            Y = np.where(self.edges[1] < Y, upper, Y)
        return np.where(self.edges[0] > Y, lower, Y) if np.isfinite(self.edges[0]).any() else Y
