"""One row's grid, with its cells ranked from the densest down."""

from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.axes import graded_axis
from quantour_plugins.regions.level_sets.centile_region import SUMMIT
from quantour_plugins.regions.level_sets.predictive import BEYOND, Predictive

# The probability that the grid leaves out, on each side of each axis.
OUTSIDE = 1e-6
# Past the grid, the logit rises by 1 for each such share of the grid's width.
STRIDE = 0.02


class Grid(NamedTuple):
    """Cells in the order in which they are taken.

    Attributes
    ----------
    edges : list of arrays
        On the fitted scale.
    ranks : array with an axis for each response
    logits, probabilities, volumes : (cells + 1,) arrays
        Of all cells before each rank. A cell is taken while those before it fall short.
    """

    edges: list[qt.Vector]
    ranks: qt.Indices
    logits: qt.Vector
    probabilities: qt.Vector
    volumes: qt.Vector

    @classmethod
    def of(cls, predictive: Predictive, x: qt.Vector, n_grid: int) -> "Grid":
        """Lay a grid over one row's distribution, and sort its cells once."""
        Z, _, masses = predictive.cubature(x[None])
        edges = []
        for values in Z[0].T:
            lower, upper = qt.weighted_quantile(values, masses[0], [OUTSIDE, 1 - OUTSIDE])
            edges.append(graded_axis(values, lower, upper, n_grid))
        cells = predictive.density.cell_probabilities(x, edges).clip(0)
        volumes: qt.Array = np.ones(())
        for widths in np.diff(predictive.coordinates.inverse(np.column_stack(edges)), axis=0).T:
            volumes = np.multiply.outer(volumes, widths)
        order = np.argsort(-cells / volumes.clip(1e-300), axis=None, kind="stable")
        ranks = np.empty(cells.size, dtype=np.int32)
        ranks[order] = np.arange(cells.size)
        held = np.append(0, cells.ravel()[order].cumsum()).clip(max=1 - 1e-12)
        logits = np.log(held.clip(1e-300) / (1 - held)).clip(SUMMIT)
        volumes = np.append(0, volumes.ravel()[order].cumsum())
        return cls(edges, ranks.reshape(cells.shape), logits, held, volumes)

    def logit(self, Z: qt.Matrix) -> qt.Vector:
        """Return the logit of the probability that is taken before each point's cell."""
        pairs = zip(self.edges, Z.T, strict=True)
        cell = tuple(np.searchsorted(axis[1:-1], z) for axis, z in pairs)
        lower, upper = self._corners()
        past = (np.maximum(lower - Z, Z - upper) / (STRIDE * (upper - lower))).max(axis=1)
        outside = self.logits[-1] + past.clip(max=BEYOND)
        return np.where(past > 0, outside, self.logits[self.ranks[cell]])

    def taken(self, cutoff: qt.Array) -> qt.Indices:
        """Return the number of cells within each cutoff."""
        return np.searchsorted(self.logits[:-1], cutoff, side="right")

    def box(self, cutoff: float) -> qt.Matrix:
        """Return the (2, m) corners of the cells within a cutoff, or of the box past them all."""
        if cutoff >= self.logits[-1]:
            lower, upper = self._corners()
            past = (cutoff - self.logits[-1]) * STRIDE * (upper - lower)
            return np.array([lower - past, upper + past])
        pairs = zip(self.edges, np.nonzero(self.ranks < self.taken(np.array(cutoff))), strict=True)
        return np.array([axis[[cells.min(), cells.max() + 1]] for axis, cells in pairs]).T

    def _corners(self) -> qt.Matrix:
        return np.array([axis[[0, -1]] for axis in self.edges]).T
