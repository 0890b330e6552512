"""A density of errors, put around each row's prediction."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import RowStudents


@attrs.frozen(eq=False)
class OffsetDensity(qt.Density):
    """The density of location + scale · (bias + size · e), where `source` is that of e.

    The columns of X are the source's covariates, m locations, m scales, and the `given` responses.
    """

    kind = "value"

    source: qt.Density
    bias: qt.Vector
    size: qt.Vector
    outputs: tuple[int, ...]
    given: tuple[int, ...] = ()
    state_shapes = "bias: M, size: M, outputs: [m] < M, given: [g] < M, source: p=p-M-M m"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    def at(self, X: qt.Matrix) -> qt.Distributions:
        X, location, scale = self._split(X)
        errors = self.source.at(X)
        if isinstance(errors, RowStudents):
            location, scale = location + scale * errors.location, scale * errors.scale
            return attrs.evolve(errors, location=location, scale=scale)
        return MovedDistributions(errors, location, scale)

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        return self.at(X).log_density(Y)

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        X, location, scale = self._split(X)
        return location[:, None] + scale[:, None] * self.source.sample(X, size, rng)

    def marginal(self, outputs: Sequence[int]) -> Self:
        kept = tuple(self.outputs[j] for j in outputs)
        return attrs.evolve(self, source=self.source.marginal(outputs), outputs=kept)

    def condition(self, given: Sequence[int]) -> Self:
        known = tuple(self.outputs[j] for j in given)
        rest = tuple(j for j in self.outputs if j not in known)
        source = self.source.condition(given)
        return attrs.evolve(self, source=source, outputs=rest, given=self.given + known)

    def settled(self) -> qt.Density:
        return self.source.settled()

    def posterior_draws(self) -> Sequence[qt.Density]:
        return [attrs.evolve(self, source=draw) for draw in self.source.posterior_draws()]

    def posterior_quantiles(
        self, X: qt.Matrix, output: int, levels: qt.Vector, seed: int
    ) -> qt.Array:
        X, location, scale = self._split(X)
        errors = self.source.posterior_quantiles(X, output, levels, seed)
        return location[:, [output]] + scale[:, [output]] * errors

    def summary(self) -> str:
        return f"of the errors: {type(self.source).__name__}\n{self.source.summary()}"

    def _split(self, X: qt.Matrix) -> tuple[qt.Matrix, qt.Matrix, qt.Matrix]:
        """Return the source's rows, and the outputs' locations and scales."""
        m, end = len(self.bias), X.shape[1] - len(self.given)
        X, location, scale, values = np.hsplit(X, [end - 2 * m, end - m, end])
        location, scale = location + scale * self.bias, scale * self.size
        given, outputs = list(self.given), list(self.outputs)
        errors = (values - location[:, given]) / scale[:, given]
        return np.hstack([X, errors]), location[:, outputs], scale[:, outputs]


@attrs.frozen(eq=False)
class MovedDistributions(qt.Distributions):
    """The distributions of location + scale · e at k rows, each of those being (k, m)."""

    errors: qt.Distributions
    location: qt.Matrix
    scale: qt.Matrix

    def take(self, rows: slice | qt.Indices) -> Self:
        return type(self)(self.errors.take(rows), self.location[rows], self.scale[rows])

    def log_density(self, Y: qt.Array) -> qt.Array:
        logs = self.errors.log_density((Y - self.location[:, None]) / self.scale[:, None])
        return logs - np.log(self.scale).sum(axis=1, keepdims=True)

    def cubature(self, size: int, seed: int) -> tuple[qt.Array, qt.Array, qt.Array]:
        return self._moved(*self.errors.cubature(size, seed))

    def reduced_cubature(self, size: int, seed: int) -> tuple[qt.Array, qt.Array, qt.Array]:
        return self._moved(*self.errors.reduced_cubature(size, seed))

    def _moved(
        self, errors: qt.Array, logs: qt.Array, masses: qt.Array
    ) -> tuple[qt.Array, qt.Array, qt.Array]:
        points = (errors.mT * self.scale[..., None] + self.location[..., None]).mT
        return points, logs - np.log(self.scale).sum(axis=1, keepdims=True), masses

    def quantile(self, output: int, levels: qt.Vector, seed: int) -> qt.Matrix:
        errors = self.errors.quantile(output, levels, seed)
        return self.location[:, [output]] + self.scale[:, [output]] * errors

    def cdf(self, output: int, values: qt.Matrix, seed: int = 0) -> qt.Matrix:
        errors = (values - self.location[:, [output]]) / self.scale[:, [output]]
        return self.errors.cdf(output, errors, seed)

    def rough_cdf(self, output: int, values: qt.Matrix, seed: int) -> qt.Matrix:
        errors = (values - self.location[:, [output]]) / self.scale[:, [output]]
        return self.errors.rough_cdf(output, errors, seed)

    @property
    def least_tail(self) -> float:
        return self.errors.least_tail

    def derivatives(
        self, rows: qt.Indices, points: qt.Matrix
    ) -> tuple[qt.Vector, qt.Matrix, qt.Array]:
        scale = self.scale[rows]
        logs, slopes, bends = self.errors.derivatives(rows, (points - self.location[rows]) / scale)
        return (
            logs - np.log(scale).sum(axis=1),
            slopes / scale,
            bends / scale[:, None] / scale[..., None],
        )

    def cell_probabilities(self, row: int, edges: qt.Matrix) -> qt.Array:
        errors = (edges - self.location[row, :, None]) / self.scale[row, :, None]
        return self.errors.cell_probabilities(row, errors)
