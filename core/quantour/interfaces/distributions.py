"""What a conditional density is at a batch of rows."""

import itertools
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.runtime.batches import batches

# The step of a finite difference, for columns of unit spread.
DIFFERENCE = 1e-5
# How many times fewer points a reduced mixture needs.
SAVING = 4
# The levels at which a quantile function is tabulated, to be inverted.
TABULATED = 1 / (1 + np.exp(np.linspace(14, -14, 1025)))


class Distributions(ABC):
    """The distributions of the responses at k rows, as `Density.at` returns them.

    Every question about regions and quantiles is put to this object, so whatever depends on the
    covariates alone is worked out once. No row's answer may depend on the other rows.
    """

    @abstractmethod
    def take(self, rows: slice | Indices) -> Self:
        """Return the distributions of some of the rows."""

    @abstractmethod
    def log_density(self, Y: Array) -> Array:
        """Evaluate s points for each row: (k, s, m) -> (k, s)."""

    @abstractmethod
    def cubature(self, size: int, seed: int) -> tuple[Array, Array, Array]:
        """Return weighted points that stand for each row, as accurately as `size` evenly spread.

        Returns
        -------
        points : (k, s, m) array
        log_density, probabilities : (k, s) arrays
        """

    @abstractmethod
    def quantile(self, output: int, levels: Vector, seed: int) -> Matrix:
        """Return one response's quantiles at L levels: (k, L)."""

    def cdf(self, output: int, values: Matrix, seed: int = 0) -> Matrix:
        """Return the probability that one response is at most each of its row's (k, s) values."""
        pairs = zip(values, self.quantile(output, TABULATED, seed), strict=True)
        return np.array([np.interp(row, table, TABULATED, 0, 1) for row, table in pairs])

    def rough_cdf(self, output: int, values: Matrix, seed: int) -> Matrix:
        """As `cdf`, where an error of 0.02 would do, if that is much quicker."""
        return self.cdf(output, values, seed)

    @property
    def least_tail(self) -> float:
        """The smallest tail probability at which quantiles and regions are still right."""
        return 1e-8

    def reduced_cubature(self, size: int, seed: int) -> tuple[Array, Array, Array]:
        """As `cubature`, where `size` assumes a shortcut such as a Gaussian mixture's."""
        return self.cubature(SAVING * size, seed)

    def partial_cubature(self, size: int, seed: int, share: float) -> tuple[Array, Array, Array]:
        """As `cubature`, for a member of a pool, whose errors count for just its share."""
        return self.cubature(round(size * share), seed)

    def derivatives(self, rows: Indices, points: Matrix) -> tuple[Vector, Matrix, Array]:
        """Return the log density of row ``rows[i]`` at ``points[i]``, its gradient and Hessian."""
        m = points.shape[1]
        unit, (i, j) = np.eye(m), np.triu_indices(m, 1)
        stencil = np.concatenate([np.zeros((1, m)), unit, -unit, unit[i] + unit[j]])
        h = DIFFERENCE * np.abs(points).max(axis=1, keepdims=True, initial=1)
        values = self.take(rows).log_density(points[:, None] + h[..., None] * stencil)
        centre, up, down, both = np.split(values.clip(-1e100), [1, m + 1, 2 * m + 1], axis=1)
        hessian = np.empty((len(points), m, m))
        hessian[:, range(m), range(m)] = (up + down - 2 * centre) / h**2
        hessian[:, i, j] = hessian[:, j, i] = (both - up[:, i] - up[:, j] + centre) / h**2
        return centre[:, 0], (up - down) / (2 * h), hessian

    def cell_probabilities(self, row: int, edges: Matrix) -> Array:
        """Return one row's probability of each cell of a grid, given (m, cells + 1) edges."""
        m, halves = len(edges), np.diff(edges) / 2
        nodes, weights = np.polynomial.legendre.leggauss(4 if m <= 2 else 2)
        shape, single = (halves.shape[1],) * m, self.take(slice(row, row + 1))
        total = np.zeros(halves.shape[1] ** m)
        for cells in batches(len(total), m):
            at = np.array(np.unravel_index(np.arange(cells.start, cells.stop), shape))
            lower, half = (np.take_along_axis(sides, at, 1).T for sides in (edges, halves))
            for node in map(list, itertools.product(range(len(nodes)), repeat=m)):
                logs = single.log_density((lower + half * (1 + nodes[node]))[None])
                total[cells] += weights[node].prod() * np.exp(logs[0])
            total[cells] *= half.prod(axis=1)
        return total.reshape(shape)
