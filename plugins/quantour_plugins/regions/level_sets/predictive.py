"""A fitted density, seen from the user's units."""

from abc import ABC, abstractmethod

import attrs
import numpy as np

import quantour as qt

# The depth, and the logit, of a point that has no density.
BEYOND = 1e300

# Evenly spread points that keep a probability's error near 0.003, by the number of responses.
CUBATURE_SIZES = {1: 1024, 2: 3072, 3: 4096}
LARGEST_CUBATURE = 8192
# Without covariates there is one distribution, so it can have many more.
ONLY_CUBATURE = 2**16


class Coordinates(qt.Part, ABC):
    """An increasing map of each response onto the whole line, where the density was fitted."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of columns."""

    @abstractmethod
    def forward(self, Y: qt.Array) -> qt.Array:
        """Map (..., m) values; those outside the support give ±inf."""

    @abstractmethod
    def inverse(self, Z: qt.Array) -> qt.Array:
        """Map (..., m) values back to the user's units."""

    @abstractmethod
    def log_stretch(self, Z: qt.Array) -> qt.Array:
        """Return the log determinant of dy/dz: (..., m) -> (...)."""


@attrs.frozen
class Predictive(qt.Part):
    """The density of z = coordinates(y), and with it that of y.

    The *depth* of a point is minus the log density in the user's units, Jacobian included.
    """

    density: qt.Density
    coordinates: Coordinates
    seed: int = 0
    n_jobs: int | None = None

    def depth(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        """Return the depth of (k, s, m) points in the user's units, at most `BEYOND`: (k, s)."""
        Z = self.coordinates.forward(Y)
        if np.isfinite(Z).all():
            return self.depth_of(Z, self.density.log_density(X, Z))
        supported = np.asarray(np.isfinite(Z).all(axis=-1))
        Z = np.where(supported[..., None], Z, 0)
        return np.where(supported, self.depth_of(Z, self.density.log_density(X, Z)), BEYOND)

    def depth_of(self, Z: qt.Array, log_density: qt.Array) -> qt.Array:
        """Return the depth of points whose log density is known on the fitted scale."""
        depth = self.coordinates.log_stretch(Z) - log_density
        if np.isnan(depth).any():
            raise qt.SolverError(f"The density {type(self.density).__name__} returned NaN.")
        return depth.clip(-BEYOND, BEYOND, out=depth)

    def cubature(self, X: qt.Matrix) -> tuple[qt.Array, qt.Array, qt.Array]:
        """Return (k, s, m) points on the fitted scale, their depths and their probabilities."""
        Z, log_density, masses = self.density.cubature(X, self._size(X), self.seed)
        return Z, self.depth_of(Z, log_density), masses

    def batches(self, X: qt.Matrix) -> list[slice]:
        """Cut rows into batches whose cubatures stay in the processor's cache."""
        return qt.batches(len(X), self._size(X), budget=2**17)

    def _size(self, X: qt.Matrix) -> int:
        if not X.shape[1]:
            return ONLY_CUBATURE
        return CUBATURE_SIZES.get(len(self.coordinates), LARGEST_CUBATURE)
