"""The base of densities that are a Gaussian mixture at every x."""

from abc import abstractmethod

import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture.rows import RowMixtures


class MixtureDensity(qt.Density):
    """A density that writes `fit` and `components`, and gets the compiled kernels for the rest."""

    @abstractmethod
    def components(self, X: qt.Matrix) -> RowMixtures:
        """Return the mixture of each row of a (k, p) array."""

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        return self.components(X).log_density(Y)

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        return self.components(X).sample(size, rng)
