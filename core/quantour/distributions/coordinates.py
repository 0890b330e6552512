"""Changes of the responses' coordinates, and what they make of distributions and regions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.distributions.simulated import SimulatedDistribution
from quantour.geometry.extreme import search_extreme
from quantour.geometry.volume import count_log_volume
from quantour.inputs.censored import Censored
from quantour.interfaces.explanation import FAR
from quantour.interfaces.prediction import PredictiveDistribution
from quantour.interfaces.region import Region

DIFFERENCE = 1e-6


class Coordinates(ABC):
    """A pair of maps, from the user's responses y to an inner estimator's z and back.

    Both take arrays of shape (..., m). If they differ by row, the first axis is that of the rows.
    """

    @abstractmethod
    def forward(self, Y: Array) -> Array:
        """Return z; infinite for an outcome that is impossible."""

    @abstractmethod
    def inverse(self, Z: Array) -> Array:
        """Return y."""

    def log_stretch(self, Z: Array) -> Array:
        """Return log |det dy/dz|: (..., m) -> (...). The default takes differences."""
        steps = DIFFERENCE * (1 + np.abs(Z))
        shifts = (steps * unit for unit in np.eye(Z.shape[-1]))
        columns = np.stack([self.inverse(Z + h) - self.inverse(Z - h) for h in shifts], axis=-1)
        return np.linalg.slogdet(columns).logabsdet - np.log(2 * steps).sum(axis=-1)  # type: ignore[no-any-return]

    def inner_outcomes(self, Y: Array) -> Array:
        """Return z, with gaps as gaps and impossible outcomes far out."""
        return np.nan_to_num(self.forward(Y), nan=np.nan, posinf=FAR, neginf=-FAR)

    def inner_intervals(self, Y: Censored) -> Censored:
        """Do the same for checked responses."""
        Y.refuse(Y.censored, f"{type(self).__name__} mixes the responses")
        return Censored.of(Z := self.inner_outcomes(Y.lower), Z, Y.names)

    def of_rows(self, rows: slice | Indices) -> Self:
        """Return the maps of some of the rows."""
        return self

    def of_outputs(self, outputs: Sequence[int]) -> Self:
        """Return the maps of some responses alone."""
        raise ValueError(
            f"{type(self).__name__} mixes the responses, so it has regions for all of them alone."
        )

    def outer_region(self, region: Region) -> Region:
        """Return the outcomes whose z is in a region."""
        return MappedRegion(region, self, **region.labels())

    def outer_distribution(self, law: PredictiveDistribution) -> PredictiveDistribution:
        """Return the distribution of y, given that of z."""
        return MappedDistribution(law, self, **law.labels())


class IncreasingCoordinates(Coordinates):
    """Maps each response by an increasing map of its own, which keeps every answer exact."""

    @abstractmethod
    def of_outputs(self, outputs: Sequence[int]) -> Self: ...

    def inner_intervals(self, Y: Censored) -> Censored:
        def forward(side: Matrix) -> Matrix:
            Z = self.inner_outcomes(side)
            return np.where(np.isinf(side), side, Z)

        return Y.mapped(self.inner_outcomes if Y.upper is Y.lower else forward)

    def outer_distribution(self, law: PredictiveDistribution) -> PredictiveDistribution:
        return RescaledDistribution(law, self, **law.labels())


@attrs.frozen(eq=False, repr=False)
class MappedDistribution(SimulatedDistribution):
    """The distribution of ``maps.inverse(z)``. Its regions are those of z, mapped."""

    inner: PredictiveDistribution
    maps: Coordinates

    def take(self, rows: slice | Indices) -> Self:
        inner, maps = self.inner.take(rows), self.maps.of_rows(rows)
        return attrs.evolve(super().take(rows), inner=inner, maps=maps)

    def compute_log_density(self, Y: Matrix) -> Vector:
        Z, possible = _where_finite(self.maps.forward(Y))
        logs = self.inner.compute_log_density(Z) - self.maps.log_stretch(Z)
        return np.where(possible, logs, -np.inf)

    def compute_sample(self, size: int, rng: np.random.Generator) -> Array:
        return self.maps.inverse(self.inner.compute_sample(size, rng))

    def compute_region(self, levels: Vector) -> Region:
        return self.maps.outer_region(self.inner.compute_region(levels))

    def compute_centile(self, Y: Censored) -> Vector:
        return self.inner.compute_centile(self.maps.inner_intervals(Y))


@attrs.frozen(eq=False, repr=False)
class RescaledDistribution(MappedDistribution):
    """The same for `IncreasingCoordinates`, through which every question passes unchanged."""

    def compute_quantiles(self, outputs: Sequence[int], levels: Matrix) -> Array:
        return self.maps.of_outputs(outputs).inverse(self.inner.compute_quantiles(outputs, levels))

    def compute_posterior_quantiles(self, output: int, levels: Vector) -> Array:
        Z = self.inner.compute_posterior_quantiles(output, levels)
        return self.maps.of_outputs([output]).inverse(Z[..., None])[..., 0]

    def compute_ranks(self, Y: Matrix) -> Array:
        return self.inner.compute_ranks(self.maps.inner_outcomes(Y))

    def compute_probability(self, corners: Array) -> Vector:
        return self.inner.compute_probability(self.maps.forward(corners))

    def compute_marginal(self, outputs: Sequence[int]) -> PredictiveDistribution:
        return self.maps.of_outputs(outputs).outer_distribution(
            self.inner.compute_marginal(outputs)
        )

    def compute_conditional(self, given: Sequence[int], values: Matrix) -> PredictiveDistribution:
        Z = self.maps.of_outputs(given).inner_outcomes(values)
        rest = self.inner.compute_conditional(given, Z)
        return self.maps.of_outputs(self.others(given)).outer_distribution(rest)

    def compute_average(
        self, given: Sequence[int], points: Array, weights: Matrix
    ) -> PredictiveDistribution:
        rest = self.inner.compute_average(
            given, self.maps.of_outputs(given).inner_outcomes(points), weights
        )
        return self.maps.of_outputs(self.others(given)).outer_distribution(rest)

    def possible(self, output: int, values: Array) -> Array:
        maps = self.maps.of_outputs([output])
        latent = maps.forward(values[..., None])[..., 0]
        Z = self.inner.possible(output, latent)
        return np.where(latent == Z, values, maps.inverse(Z[..., None])[..., 0])

    def check_given(self, given: Sequence[int], values: Matrix) -> Mask:
        Z = self.maps.of_outputs(given).forward(values)
        for row, j in np.argwhere(np.isinf(Z))[:1]:
            raise ValueError(
                f"given column {self.names[given[j]]!r} has {values[row, j]:g} at row {row}, which "
                "its transform does not take."
            )
        return self.inner.check_given(given, Z)

    def check_levels(self, levels: Vector) -> None:
        self.inner.check_levels(levels)


@attrs.frozen(eq=False, repr=False)
class MappedRegion(Region):
    """The outcomes that `maps` takes into `region`. Its bounds are found by a search."""

    region: Region
    maps: Coordinates
    state_shapes = "region: *shape m"

    def compute_margin(self, points: Array) -> Array:
        Z, possible = _where_finite(self.maps.forward(points))
        return np.where(possible, self.region.compute_margin(Z), np.finfo(float).max)

    def compute_expansion(self, t: Array) -> Self:
        return attrs.evolve(self, region=self.region.compute_expansion(t))

    def compute_bounds(self) -> tuple[Array, Array]:
        lower, upper = self.region.compute_bounds()
        axes, empty = np.eye(lower.shape[-1]), (lower > upper).any(axis=-1, keepdims=True)
        found = [
            self.compute_extreme(np.broadcast_to(aim, lower.shape)) @ aim for aim in [*-axes, *axes]
        ]
        reach = np.where(empty, -np.inf, np.nan_to_num(np.stack(found, axis=-1), nan=np.inf))
        return -reach[..., : len(axes)], reach[..., len(axes) :]

    def compute_extreme(self, directions: Array) -> Array:
        Z, found = _where_finite(
            search_extreme(self.region, directions, outcomes=self.maps.inverse)
        )
        return np.where(found[..., None], self.maps.inverse(Z), np.nan)

    def compute_log_volume(self) -> Array:
        return count_log_volume(self.region, log_weight=self.maps.log_stretch)


def _where_finite(Z: Array) -> tuple[Array, Mask]:
    """Return (..., m) points with 0 in place of those that are not finite, and mark the others."""
    finite = np.asarray(np.isfinite(Z).all(axis=-1))
    return np.where(finite[..., None], Z, 0), finite
