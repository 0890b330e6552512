"""The base of densities that are a Gaussian mixture at every x."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture.rows import RowMixtures

ROWS_AT_ONCE = 1024


class MixtureDensity(qt.Density):
    """A density that writes `fit` and `components`, and gets the compiled kernels for the rest."""

    @abstractmethod
    def components(self, X: qt.Matrix) -> RowMixtures:
        """Return the mixture of each row of a (k, p) array."""

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        return self._by_batch(X, lambda mixtures, rows: mixtures.log_density(Y[rows]))

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        return self._by_batch(X, lambda mixtures, _: mixtures.sample(size, rng))

    def at(self, X: qt.Matrix) -> RowMixtures:
        return self.components(X)

    def evaluator(self, X: qt.Matrix) -> Callable[[qt.Array], qt.Array]:
        return self.components(X).log_density

    def cubature(self, X: qt.Matrix, size: int, seed: int) -> tuple[qt.Array, qt.Array, qt.Array]:
        return self.components(X).cubature(size)

    def quantile(self, X: qt.Matrix, output: int, levels: qt.Vector, seed: int) -> qt.Matrix:
        return self._by_batch(X, lambda mixtures, _: mixtures.quantile(output, levels))

    def cell_probabilities(self, x: qt.Vector, edges: Sequence[qt.Vector]) -> qt.Array:
        return self.components(x[None]).cell_probabilities(0, edges)

    def _by_batch(self, X: qt.Matrix, task: Callable[[RowMixtures, slice], qt.Array]) -> qt.Array:
        batches = qt.batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([task(self.components(X[rows]), rows) for rows in batches])
