"""The base of densities that are a Gaussian mixture at every x."""

from abc import abstractmethod

import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture.rows import RowMixtures

ROWS_AT_ONCE = 1024


class MixtureDensity(qt.Density):
    """A density that writes `fit` and `components`, and gets the compiled kernels for the rest."""

    @abstractmethod
    def components(self, X: qt.Matrix) -> RowMixtures:
        """Return the mixture of each row of a (k, p) array."""

    def at(self, X: qt.Matrix) -> RowMixtures:
        return self.components(X)

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        batches = qt.batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).log_density(Y[rows]) for rows in batches])

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        batches = qt.batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).sample(size, rng) for rows in batches])
