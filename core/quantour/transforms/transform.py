"""The change of variables between the user's units and those of the density."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.inputs.sample import weighted_moments
from quantour.part import Part, added
from quantour.transforms.maps import MAPS, Identity, Straightened
from quantour.transforms.point_masses import PointMasses

EXTREME_ROWS = 5


@attrs.frozen(eq=False)
class Transform(Part):
    """z = (map((y − location) / scale) − centre) / spread, column by column.

    Attributes
    ----------
    maps : tuple of str
    parameters : (m, 5) array
        Each column's location, scale, shape, centre and spread.
    bent : (m, 2) array, optional
        The range of each map's results. Beyond it, the map goes on as a straight line.
    point_masses : PointMasses, optional
        Where the axes are lengthened, before all else.
    """

    maps: tuple[str, ...]
    parameters: Matrix
    bent: Matrix | None = added(None)
    point_masses: PointMasses | None = added(None)
    state_shapes = "maps: [m], parameters: m 5, bent: m 2, point_masses.columns: _ < m"

    @classmethod
    def learn(cls, maps: Sequence[str], values: Matrix) -> "Transform":
        """Fit the named maps to the columns."""
        rows = [(*MAPS[name].learn(values[:, j]), 0, 1) for j, name in enumerate(maps)]
        return cls(tuple(maps), np.array(rows, dtype=float).reshape(-1, 5))

    def straightened(self, values: Matrix, columns: Sequence[bool]) -> "Transform":
        """Return the transform in which these columns' maps go on straight beyond the values.

        Nothing is known of the tails there, and an exponential would make them absurd. The last few
        values count as beyond, so that one mistyped row cannot carry the bend with it.
        """
        outer = min(EXTREME_ROWS - 1, len(values) // 10)
        ends = self.forward(np.sort(values, axis=0)[[outer, -1 - outer]]).T
        chosen = np.not_equal(self.maps, "none") & columns if len(self) else np.zeros(0, bool)
        if not chosen.any():
            return self
        ends = self.parameters[:, [3]] + self.parameters[:, [4]] * ends
        return attrs.evolve(self, bent=np.where(chosen[:, None], ends, [-np.inf, np.inf]))

    def standardised(self, Z: Matrix, weights: Vector) -> tuple["Transform", Matrix]:
        """Return the transform that also standardises these results of `forward`, and its own."""
        if not len(self):
            return self, Z
        centre, covariance = weighted_moments(Z, weights)
        spread, parameters = np.sqrt(covariance.diagonal().clip(0)), self.parameters.copy()
        spread[spread == 0] = 1
        parameters[:, 3] += centre * parameters[:, 4]
        parameters[:, 4] *= spread
        return attrs.evolve(self, parameters=parameters), (Z - centre) / spread

    def take(self, columns: Sequence[int]) -> "Transform":
        """Return the transform of these columns."""
        return Transform(
            tuple(self.maps[j] for j in columns),
            self.parameters[list(columns)],
            bent=None if self.bent is None else self.bent[list(columns)],
            point_masses=self.point_masses and self.point_masses.take(columns),
        )

    def __len__(self) -> int:
        return len(self.maps)

    @property
    def log_scale(self) -> float:
        """The part of `log_stretch` that is the same everywhere."""
        return float(np.log(self.parameters[:, [1, 4]]).sum())

    @property
    def pivot(self) -> Vector:
        """Where each column's `log_stretch` is least, on the fitted scale; NaN if nowhere."""
        bent = [name == "asinh" for name in self.maps]
        return np.where(bent, -self.parameters[:, 3] / self.parameters[:, 4], np.nan)

    def forward(self, Y: Array) -> Array:
        """Map (..., m) values to the fitted scale; those outside the support give ±inf."""
        Y = self.point_masses.open(Y) if self.point_masses else Y
        Z = np.empty_like(Y, dtype=float)
        with np.errstate(divide="ignore", over="ignore"):
            for j, rule, (location, scale, shape, centre, spread) in self._columns():
                Z[..., j] = (rule.forward((Y[..., j] - location) / scale, shape) - centre) / spread
        return Z

    def forward_where_defined(self, Y: Array) -> tuple[Array, Mask]:
        """Return `forward`, with 0 for the points outside the support, and which are inside."""
        Z = self.forward(Y)
        defined: Any = np.isfinite(Z).all(axis=-1)
        return np.where(defined[..., None], Z, 0), defined

    def inverse(self, Z: Array) -> Array:
        """Map (..., m) values back to the user's units."""
        Y = np.empty_like(Z, dtype=float)
        for j, rule, (location, scale, shape, centre, spread) in self._columns():
            Y[..., j] = location + scale * rule.inverse(centre + spread * Z[..., j], shape)
        return self.point_masses.close(Y) if self.point_masses else Y

    def on_point_mass(self, Z: Array) -> Mask:
        """Mark the (..., m) points of the fitted scale that stand for any point mass."""
        found = np.zeros(Z.shape[:-1], dtype=bool)
        for j, ends in self.point_masses.intervals() if self.point_masses else ():
            plain = attrs.evolve(self.take([j]), point_masses=None)
            for lower, upper in plain.forward(ends[..., None])[..., 0].tolist():
                found |= (lower <= Z[..., j]) & (Z[..., j] <= upper)
        return found

    def log_stretch(self, Z: Array, precision: type = float) -> Array:
        """Return the log determinant of dy/dz: (..., m) -> (...)."""
        total: Array = np.zeros(Z.shape[:-1], precision)
        for j, rule, (_, _, shape, centre, spread) in self._columns():
            if self.maps[j] != "none":
                total += rule.log_stretch(centre + spread * Z[..., j].astype(precision), shape)
        return np.add(total, self.log_scale, dtype=float)

    def log_stretches(self, Z: Array) -> Array:
        """Return each column's term of `log_stretch`, but for `log_scale`: (..., m)."""
        terms = np.empty(Z.shape)
        for j, rule, (_, _, shape, centre, spread) in self._columns():
            terms[..., j] = rule.log_stretch(centre + spread * Z[..., j], shape)
        return terms

    def _columns(self) -> Iterator[tuple[int, Identity, list[float]]]:
        for j, (name, parameters) in enumerate(
            zip(self.maps, self.parameters.tolist(), strict=True)
        ):
            rule = MAPS[name]
            if self.bent is not None and np.isfinite(self.bent[j, 0]):
                rule = Straightened(rule, *self.bent[j].tolist())
            yield j, rule, parameters
