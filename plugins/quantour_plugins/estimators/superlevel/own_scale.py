"""A density that was fitted on the responses' own scale, seen from the standardised one."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False)
class StandardisedDensity(qt.Density):
    """The density of (y − centre) / spread, since searches and grids take steps of unit size.

    Attributes
    ----------
    scales, given : (2, m) and (2, g) arrays
        The centres and spreads of the responses, and of those that follow the covariates.
    """

    kind = "value"

    source: qt.Density
    scales: qt.Matrix
    given: qt.Matrix = attrs.field(factory=lambda: np.zeros((2, 0)))
    state_shapes = "scales: 2 m, given: 2 _"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        Y = self.scales[0] + self.scales[1] * Y
        return attrs.evolve(self, source=self.source.fit(self._rows(X), Y, sample_weight))

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        logs = self.source.log_density(self._rows(X), self.scales[0] + self.scales[1] * Y)
        return np.asarray(logs + np.log(self.scales[1]).sum())

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        return np.asarray(
            (self.source.sample(self._rows(X), size, rng) - self.scales[0]) / self.scales[1]
        )

    def marginal(self, outputs: Sequence[int]) -> Self:
        source = self.source.marginal(outputs)
        return attrs.evolve(self, source=source, scales=self.scales[:, outputs])

    def condition(self, given: Sequence[int]) -> Self:
        known = np.hstack([self.given, self.scales[:, given]])
        return type(self)(self.source.condition(given), np.delete(self.scales, given, 1), known)

    def posterior_draws(self) -> list[Self]:
        return [attrs.evolve(self, source=draw) for draw in self.source.posterior_draws()]

    def _rows(self, X: qt.Matrix) -> qt.Matrix:
        X, known = np.split(X, [X.shape[1] - self.given.shape[1]], axis=1)
        return np.hstack([X, self.given[0] + self.given[1] * known])
