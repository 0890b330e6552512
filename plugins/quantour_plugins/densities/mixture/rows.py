"""One Gaussian mixture for each query row."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture import sphere
from quantour_plugins.densities.mixture.cells import add_gaussian


def _for_kernels(values: qt.Array) -> qt.Array:
    return np.require(values, float, ["C", "W"])


@attrs.frozen(eq=False, slots=False)
class RowMixtures:
    """A mixture of M Gaussians in m dimensions for each of k rows.

    Attributes
    ----------
    weights : (k, M) array
        Each row sums to 1. Components lighter than 1e-9 are passed over, and cost nothing.
    means : (k, M, m) array
    covariances : (k, M, m, m) array
    """

    weights: qt.Array = attrs.field(converter=_for_kernels)
    means: qt.Array = attrs.field(converter=_for_kernels)
    covariances: qt.Array = attrs.field(converter=_for_kernels)

    @classmethod
    def from_logs(cls, logs: qt.Array, means: qt.Array, covariances: qt.Array) -> "RowMixtures":
        """Build the mixtures from log weights that lack a constant in each row."""
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return cls(weights / weights.sum(axis=1, keepdims=True), means, covariances)

    @functools.cached_property
    def factors(self) -> qt.Array:
        """The lower Cholesky factors of the covariances."""
        from quantour_plugins.densities.mixture import kernels

        factors, flat = np.zeros(self.covariances.shape), (-1, *self.covariances.shape[2:])
        kernels.factorise(self.covariances.reshape(flat), factors.reshape(flat))
        return factors

    def log_density(self, Y: qt.Array) -> qt.Array:
        """Evaluate s points for each row: (k, s, m) -> (k, s)."""
        expected = (len(self.means), *Y.shape[1:2], self.means.shape[2])
        if Y.shape != expected:
            raise ValueError(f"Y must have the shape (rows, points, responses), {expected}.")
        return self._evaluate(_for_kernels(Y.mT), np.array([-1e300]))

    def sample(self, size: int, rng: np.random.Generator) -> qt.Array:
        """Draw independently for each row: (k, size, m)."""
        k, M, m = self.means.shape
        rows = np.arange(k)[:, None]
        # Adding the row's number makes one increasing sequence of all the cumulative weights.
        ends = (self.weights.cumsum(axis=1).clip(max=1) + rows).ravel()
        chosen = np.searchsorted(ends, rng.random((k, size)) + rows, side="right")
        at = rows, (chosen - rows * M).clip(0, M - 1)
        draws = self.means[at]
        for j in range(m):
            draws += self.factors[..., j][at] * rng.standard_normal((k, size, 1))
        return draws

    def cubature(self, size: int) -> tuple[qt.Array, qt.Array, qt.Array]:
        """Return (k, s, m) evenly spread points, their log densities and their probabilities."""
        from quantour_plugins.densities.mixture import kernels

        k, M, m = self.means.shape
        size = 2 * max(size // 2, 4 * M)
        points, masses = np.empty((k, m, size)), np.empty((k, size))
        design = sphere.radii(m), sphere.directions(m, size)
        kernels.stratify(self.weights, self.means, self.factors, *design, points, masses)
        # Ranking the points needs no more than float32, which is twice as fast.
        return points.mT, self._evaluate(points, np.array([-1e30], np.float32)), masses

    def quantile(self, output: int, levels: qt.Vector) -> qt.Matrix:
        """Invert one response's distribution function: (k, L)."""
        from scipy.special import ndtri

        from quantour_plugins.densities.mixture import kernels

        means, scales = self.means[..., output].copy(), self.covariances[..., output, output] ** 0.5
        return kernels.quantiles(self.weights, means, scales, _for_kernels(levels), ndtri(levels))

    def cell_probabilities(self, row: int, edges: Sequence[qt.Vector]) -> qt.Array:
        """Return the probability that one row gives to each cell of a grid."""
        total = np.zeros([len(axis) - 1 for axis in edges])
        for c in np.flatnonzero(self.weights[row] > 1e-9):
            at = row, c
            add_gaussian(total, self.weights[at], self.means[at], self.covariances[at], edges)
        return total

    def _evaluate(self, points: qt.Array, floor: qt.Vector) -> qt.Array:
        from quantour_plugins.densities.mixture import kernels

        out = np.empty(points.shape[::2])
        kernels.log_density(self.weights, self.means, self.factors, points, floor, out)
        return out
