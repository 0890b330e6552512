"""Superlevel sets of the errors, on the same scale and within the same limits as the responses.

The density models (T(y) − T(prediction)) / scale, where T is the responses' transform. Limits,
piles and every question are then those of the responses, and a region follows the prediction
however far that goes.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import attrs
import numpy as np

import quantour as qt
from quantour.transforms import MAPS
from quantour_plugins.estimators.around.density import OffsetDensity
from quantour_plugins.estimators.superlevel import SuperlevelQuantile
from quantour_plugins.estimators.superlevel.latent import fit_density


class Located(NamedTuple):
    """The covariates of n rows, with their (n, m) predictions and, perhaps, their errors' size."""

    covariates: Any
    location: qt.Matrix
    scale: qt.Matrix | None
    row_labels: Any = None


class LocatedModel:
    """An estimator that takes `Located` rows, and answers for the responses, not their errors."""

    fits_constant_steps: ClassVar[bool] = False


@attrs.frozen(eq=False)
class Shift(qt.IncreasingCoordinates):
    """The errors (y − location) / scale at n rows, each of those being (n, m)."""

    location: qt.Matrix
    scale: qt.Matrix

    @classmethod
    def of(cls, X: Located) -> Self:
        """Return the maps of some forecasts."""
        return cls(X.location, np.ones(X.location.shape) if X.scale is None else X.scale)

    def forward(self, Y: qt.Array) -> qt.Array:
        if len(Y) > 1:
            qt.check_lengths("Y", len(Y), "X", len(self.location))
        return np.moveaxis((np.moveaxis(Y, 0, -2) - self.location) / self.scale, -2, 0)

    def inverse(self, Z: qt.Array) -> qt.Array:
        return np.moveaxis(self.location + self.scale * np.moveaxis(Z, 0, -2), -2, 0)

    def log_stretch(self, Z: qt.Array) -> qt.Array:
        return np.log(self.scale).sum(axis=1)

    def of_rows(self, rows: slice | qt.Indices) -> Self:
        return type(self)(self.location[rows], self.scale[rows])

    def of_outputs(self, outputs: Sequence[int]) -> Self:
        return type(self)(self.location[:, list(outputs)], self.scale[:, list(outputs)])

    def outer_region(self, region: qt.Region) -> qt.Region:
        return qt.MovedRegion(region, self.location, self.scale, **region.labels())


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class OffsetSuperlevel(SuperlevelQuantile, LocatedModel):
    """A `SuperlevelQuantile` whose `X` is `Located`, and whose rows end in 2 m columns for that."""

    state_version = 2
    state_shapes = "density_: p=p+m+m"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return super().upgrade_state(state, version + 1)

    @classmethod
    def like(cls, estimator: SuperlevelQuantile) -> Self:
        """Return one with the same settings."""
        return cls(**estimator.get_params(deep=False))

    def read_training(
        self, *arguments: Any, kept: qt.Indices | slice | None = None
    ) -> tuple[qt.Sample, qt.Covariates]:
        X, *others = arguments
        sample, covariates = super().read_training(X.covariates, *others, kept=kept)
        return attrs.evolve(sample, X=np.hstack([sample.X, _offsets(X)])), covariates

    def rows_needed(self, n_outputs: int, n_covariates: int) -> int:
        return super().rows_needed(n_outputs, n_covariates - 2 * n_outputs)

    def check_query(self, X: Any) -> qt.Query:
        query = super().check_query(X.covariates)
        return attrs.evolve(query, X=np.hstack([query.X, _offsets(X)]), row_labels=X.row_labels)

    def admit_covariates(self, X: Any) -> None:
        super().admit_covariates(X.covariates)

    def _fit_density(
        self, density: qt.Density, sample: qt.Sample, reference: Self | None
    ) -> qt.Density:
        X, offsets = np.hsplit(sample.X, [-2 * len(self.names_)])
        prepared = self._prepare(attrs.evolve(sample, X=X, groups=sample.units), reference)
        location, scale = np.hsplit(self._on_scale(offsets), 2)
        errors = (prepared.Y - location) / scale
        bias, covariance = qt.weighted_moments(errors, prepared.weights)
        size, outputs = np.sqrt(covariance.diagonal()), tuple(range(len(bias)))
        if not size.all():
            name = self.names_[size.argmin()]
            raise ValueError(f"The errors of {name!r} are all the same, so no region fits.")
        intervals = prepared.intervals and prepared.intervals.mapped(
            lambda side: ((side - location) / scale - bias) / size
        )
        standardised = attrs.evolve(prepared, Y=(errors - bias) / size, intervals=intervals)
        source = fit_density(density, standardised, self.seed_)
        return OffsetDensity(source, bias, size, outputs)

    def _encode(self, X: qt.Matrix) -> qt.Matrix:
        X, offsets = np.hsplit(X, [-2 * len(self.names_)])
        return np.hstack([super()._encode(X), self._on_scale(offsets)])

    def _on_scale(self, offsets: qt.Matrix) -> qt.Matrix:
        """Carry the locations and scales to the fitted scale."""
        location, scale = np.hsplit(offsets, 2)
        # Near a limit a transform is steep, so a prediction counts as no nearer than the data.
        domains = np.array([MAPS[name].support for name in self.transform_.maps]).T
        limited = np.isfinite(self.limits_.firm_ends) | np.isfinite(domains)
        inner = np.where(limited, self.range_, domains)
        inner = np.where(np.equal(self.transform_.maps, "none"), self.limits_.firm_ends, inner)
        Z = self.transform_.forward(location.clip(*inner))
        stretches = np.column_stack(
            [self.transform_.take([j]).log_stretch(Z[:, [j]]) for j in range(Z.shape[1])]
        )
        return np.hstack([Z, np.where(scale > 0, scale * np.exp(-stretches), 1)])


def _offsets(X: Located) -> qt.Matrix:
    return np.hstack([X.location, np.zeros(X.location.shape) if X.scale is None else X.scale])
