"""The change of variables between the user's units and those of the density."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.inputs.sample import weighted_moments
from quantour.part import Part
from quantour.transforms.maps import MAPS, Identity


@attrs.frozen(eq=False)
class Transform(Part):
    """z = (map((y − location) / scale) − centre) / spread, column by column.

    Attributes
    ----------
    maps : tuple of str
    parameters : (m, 5) array
        Each column's location, scale, shape, centre and spread.
    """

    maps: tuple[str, ...]
    parameters: Matrix
    state_shapes = "maps: [m], parameters: m 5"

    @classmethod
    def learn(cls, maps: Sequence[str], values: Matrix) -> "Transform":
        """Fit the named maps to the columns."""
        rows = [(*MAPS[name].learn(values[:, j]), 0, 1) for j, name in enumerate(maps)]
        return cls(tuple(maps), np.array(rows, dtype=float).reshape(-1, 5))

    def standardised(self, Z: Matrix, weights: Vector) -> tuple["Transform", Matrix]:
        """Return the transform that also standardises these results of `forward`, and its own."""
        if not len(self):
            return self, Z
        centre, covariance = weighted_moments(Z, weights)
        spread, parameters = np.sqrt(covariance.diagonal().clip(0)), self.parameters.copy()
        spread[spread == 0] = 1
        parameters[:, 3] += centre * parameters[:, 4]
        parameters[:, 4] *= spread
        return Transform(self.maps, parameters), (Z - centre) / spread

    def take(self, columns: Sequence[int]) -> "Transform":
        """Return the transform of these columns."""
        return Transform(tuple(self.maps[j] for j in columns), self.parameters[list(columns)])

    def __len__(self) -> int:
        return len(self.maps)

    @property
    def pivot(self) -> Vector:
        """Where each column's `log_stretch` is least, on the fitted scale; NaN if nowhere."""
        bent = [name == "asinh" for name in self.maps]
        return np.where(bent, -self.parameters[:, 3] / self.parameters[:, 4], np.nan)

    def forward(self, Y: Array) -> Array:
        """Map (..., m) values to the fitted scale; those outside the support give ±inf."""
        Z = np.empty_like(Y, dtype=float)
        with np.errstate(divide="ignore", over="ignore"):
            for j, rule, (location, scale, shape, centre, spread) in self._columns():
                Z[..., j] = (rule.forward((Y[..., j] - location) / scale, shape) - centre) / spread
        return Z

    def forward_where_defined(self, Y: Array) -> tuple[Array, Mask]:
        """Return `forward`, with 0 for the points outside the support, and which are inside."""
        Z = self.forward(Y)
        defined = np.asarray(np.isfinite(Z).all(axis=-1))
        return Z if defined.all() else np.where(defined[..., None], Z, 0), defined

    def inverse(self, Z: Array) -> Array:
        """Map (..., m) values back to the user's units."""
        Y = np.empty_like(Z, dtype=float)
        for j, rule, (location, scale, shape, centre, spread) in self._columns():
            Y[..., j] = location + scale * rule.inverse(centre + spread * Z[..., j], shape)
        return Y

    def log_stretch(self, Z: Array, precision: type = float) -> Array:
        """Return the log determinant of dy/dz: (..., m) -> (...)."""
        total: Array = np.zeros(Z.shape[:-1], precision)
        for j, rule, (_, _, shape, centre, spread) in self._columns():
            if rule is not MAPS["none"]:
                total += rule.log_stretch(centre + spread * Z[..., j].astype(precision), shape)
        return np.add(total, np.log(self.parameters[:, [1, 4]]).sum(), dtype=float)

    def log_stretches(self, Z: Array) -> Array:
        """Return each column's term of `log_stretch`, up to a constant: (..., m)."""
        terms = np.empty(Z.shape)
        for j, rule, (_, _, shape, centre, spread) in self._columns():
            terms[..., j] = rule.log_stretch(centre + spread * Z[..., j], shape)
        return terms

    def _columns(self) -> Iterator[tuple[int, Identity, list[float]]]:
        return zip(
            range(len(self)),
            map(MAPS.__getitem__, self.maps),
            self.parameters.tolist(),
            strict=True,
        )
