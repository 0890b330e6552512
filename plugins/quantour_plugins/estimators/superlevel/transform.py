"""The change of variables between the user's units and those of the density."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.superlevel.maps import MAPS, Identity
from quantour_plugins.regions.level_sets.predictive import Coordinates


@attrs.frozen(eq=False)
class Transform(Coordinates):
    """z = (map((y − location) / scale) − centre) / spread, column by column.

    Attributes
    ----------
    maps : tuple of str
    parameters : (m, 5) array
        Each column's location, scale, shape, centre and spread.
    """

    maps: tuple[str, ...]
    parameters: qt.Matrix

    @classmethod
    def learn(cls, maps: Sequence[str], values: qt.Matrix) -> "Transform":
        """Fit the named maps to the columns."""
        rows = [(*MAPS[name].learn(values[:, j]), 0, 1) for j, name in enumerate(maps)]
        return cls(tuple(maps), np.array(rows, dtype=float).reshape(-1, 5))

    def standardised(self, Z: qt.Matrix, weights: qt.Vector) -> tuple["Transform", qt.Matrix]:
        """Return the transform that also standardises these results of `forward`, and its own."""
        if not len(self):
            return self, Z
        centre, covariance = qt.weighted_moments(Z, weights)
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

    def forward(self, Y: qt.Array) -> qt.Array:
        Z = np.empty_like(Y, dtype=float)
        with np.errstate(divide="ignore", over="ignore"):
            for j, rule, (location, scale, shape, centre, spread) in self._columns():
                Z[..., j] = (rule.forward((Y[..., j] - location) / scale, shape) - centre) / spread
        return Z

    def inverse(self, Z: qt.Array) -> qt.Array:
        Y = np.empty_like(Z, dtype=float)
        for j, rule, (location, scale, shape, centre, spread) in self._columns():
            Y[..., j] = location + scale * rule.inverse(centre + spread * Z[..., j], shape)
        return Y

    def log_stretch(self, Z: qt.Array) -> qt.Array:
        total = np.full(Z.shape[:-1], np.log(self.parameters[:, [1, 4]]).sum())
        for j, rule, (_, _, shape, centre, spread) in self._columns():
            if rule is not MAPS["none"]:
                total += rule.log_stretch(centre + spread * Z[..., j], shape)
        return total

    def _columns(self) -> Iterator[tuple[int, Identity, Any]]:
        return ((j, MAPS[name], self.parameters[j]) for j, name in enumerate(self.maps))


def require_support(maps: Sequence[str], values: qt.Matrix, argument: str, names: qt.Names) -> None:
    """Refuse values for which a column's map is not defined."""
    for name, column, label in zip(maps, values.T, names, strict=True):
        lower, upper = MAPS.get(name, Identity).support
        outside = (column <= lower) | (column >= upper)
        if outside.any():
            raise ValueError(
                f"{argument} column {label!r} has {column[outside][0]:g} at row "
                f"{outside.argmax()}, but the {name} transform needs values in ({lower:g}, "
                f"{upper:g}); 'auto' takes zero and negative values."
            )


def read_maps(setting: Any, names: qt.Names, argument: str) -> list[str]:
    """Return a map's name, or "auto", for each column, from one, a list or a dictionary."""
    if isinstance(setting, dict):
        chosen = {qt.column_position(key, names, argument): setting[key] for key in setting}
        setting = [chosen.get(j, "auto") for j in range(len(names))]
    elif not isinstance(setting, list | tuple | np.ndarray):
        qt.check_choice(setting, argument, [None, "auto", *MAPS])
        setting = [setting] * len(names)
    if len(setting) != len(names):
        raise ValueError(f"{argument} has {len(setting)} entries for the columns {list(names)}.")
    for name in setting:
        qt.check_choice(name, argument, [None, "auto", *MAPS])
    return [str(name or "none") for name in setting]
