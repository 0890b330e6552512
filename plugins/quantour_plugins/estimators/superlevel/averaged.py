"""The density of some responses, given that others lie within intervals."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import pool


@attrs.frozen(eq=False)
class AveragedDensity(qt.Density):
    """A weighted average of the conditional density `source`, at K points for g given responses.

    The columns of X are the covariates, and then each point's g values and its weight.
    """

    kind = "value"

    source: qt.Density
    n_points: int
    n_given: int
    state_shapes = "source: m"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self

    def at(self, X: qt.Matrix) -> qt.Distributions:
        rows, weights = self._split(X)
        parts = [self.source.at(point) for point in rows.swapaxes(0, 1)]
        return pool(parts, weights, np.full(self.n_points, 2 / self.n_points))

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        return self.at(X).log_density(Y)

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        draws = []
        for points, weights in zip(*self._split(X), strict=True):
            pairs = zip(points, rng.multinomial(size, weights), strict=True)
            found = [
                self.source.sample(point[None], count, rng)[0] for point, count in pairs if count
            ]
            draws.append(rng.permutation(np.vstack(found)))
        return np.array(draws)

    def marginal(self, outputs: Sequence[int]) -> Self:
        return attrs.evolve(self, source=self.source.marginal(outputs))

    def _split(self, X: qt.Matrix) -> tuple[qt.Array, qt.Matrix]:
        """Return the source's (k, K, p + g) rows, and their (k, K) weights."""
        X, points = np.hsplit(X, [-self.n_points * (self.n_given + 1)])
        points = points.reshape(len(X), self.n_points, -1)
        shared = np.broadcast_to(X[:, None], (len(X), self.n_points, X.shape[1]))
        return np.concatenate([shared, points[..., :-1]], axis=2), points[..., -1]
