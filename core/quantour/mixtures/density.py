"""The base of densities that are a Gaussian mixture at every x."""

from abc import abstractmethod

import numpy as np

from quantour.arrays import Array, Matrix
from quantour.interfaces.density import Density
from quantour.mixtures.rows import RowMixtures
from quantour.runtime.batches import batches

ROWS_AT_ONCE = 1024


class MixtureDensity(Density):
    """A density that writes `fit` and `components`, and gets the compiled kernels for the rest."""

    @abstractmethod
    def components(self, X: Matrix) -> RowMixtures:
        """Return the mixture of each row of a (k, p) array."""

    def at(self, X: Matrix) -> RowMixtures:
        return self.components(X)

    def log_density(self, X: Matrix, Y: Array) -> Array:
        parts = batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).log_density(Y[rows]) for rows in parts])

    def sample(self, X: Matrix, size: int, rng: np.random.Generator) -> Array:
        parts = batches(len(X), budget=ROWS_AT_ONCE)
        return np.concatenate([self.components(X[rows]).sample(size, rng) for rows in parts])
