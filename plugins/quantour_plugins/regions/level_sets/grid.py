"""One row's grid, with its cells ranked from the densest down."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE, LEAST_LOGIT, OUTWARDS, Limits, RowDensities
from quantour_plugins.regions.level_sets.axes import graded_axes
from quantour_plugins.regions.level_sets.rowwise import argsort_rows

# The probability that the grid leaves out, on each side of each axis.
OUTSIDE = 1e-6
# Equally spaced lines that went so far would leave few for the bulk of a skewed response.
OUTSIDE_EVEN = 1e-4
# Past the grid, the logit rises by 1 for each such share of the grid's width.
STRIDE = 0.02
# The points that show the grid lines where to crowd.
GUIDES = 1024
REMEMBERED_CELLS = 2**18


class Grid(NamedTuple):
    """Cells in the order in which they are taken.

    Attributes
    ----------
    edges : (m, n + 1) array
        On the fitted scale.
    ranks : array with an axis for each response
    probabilities, volumes : (cells + 1,) arrays
        Of all cells before each rank. A cell is taken while those before it fall short.
    """

    edges: qt.Matrix
    ranks: qt.Indices
    probabilities: qt.Vector
    volumes: qt.Vector

    @classmethod
    def of(cls, edges: qt.Matrix, sides: qt.Matrix, cells: qt.Array, limits: Limits) -> "Grid":
        """Sort the cells once, by probability over volume. `sides` are the edges in user's units.

        A cell beyond a limit gives its probability to the cell of that limit's latent value.
        """
        from quantour_plugins.regions.level_sets.kernels import take_cells

        cells, widths = cells.clip(0), np.diff(sides.clip(*limits.edges[..., None]))
        negated_densities = (cells + 1e-30) / (-1e-270 - _volumes(np.diff(sides)))
        for side, j in np.argwhere(np.isfinite(limits.ends)):
            beyond = OUTWARDS[side] * (sides[j] - limits.edges[side, j]) > 0
            cell = np.searchsorted(sides[j, 1:-1], limits.latent_values[side, j])
            moved = beyond[1:] & beyond[:-1] & (np.arange(len(widths[j])) != cell)
            along = cells.swapaxes(0, j)
            along[cell] += along[moved].sum(axis=0)
            along[moved] = negated_densities.swapaxes(0, j)[moved] = 0
            widths[j, cell] += abs(limits.edges[side, j] - limits.ends[side, j])
        # The first axis runs fastest, as it does in a mixture's cells.
        flat, volumes = cells.T.ravel(), _volumes(widths).T.ravel()
        order = argsort_rows(negated_densities.T.ravel())
        ranks, totals = np.empty(len(flat), dtype=np.int32), np.empty((2, len(flat) + 1))
        take_cells(order, flat, volumes, ranks, totals)
        return cls(edges, ranks.reshape(cells.shape).T, *totals)

    @property
    def last_logit(self) -> qt.Array:
        """The logit of all the cells' probability."""
        return _logit(self.probabilities[-1])

    def logit(self, Z: qt.Array) -> qt.Array:
        """Return the logit of the probability that is taken before each point's cell."""
        cell = tuple(map(np.searchsorted, self.edges[:, 1:-1], np.moveaxis(Z, -1, 0)))
        lower, upper = self.edges[:, 0], self.edges[:, -1]
        past = (np.maximum(lower - Z, Z - upper) / (upper - lower)).max(axis=-1).clip(0, IMPOSSIBLE)
        ranks = np.where(past > 0, -1, self.ranks[cell])
        return _logit(self.probabilities[ranks]) + past / STRIDE

    def taken(self, cutoffs: qt.Vector) -> qt.Indices:
        """Return the number of cells within each cutoff."""
        levels = (1 + 1e-13) / (1 + np.exp(-cutoffs.clip(LEAST_LOGIT)))
        counts = np.searchsorted(self.probabilities[:-1], levels, side="right")
        return np.where(cutoffs < LEAST_LOGIT, 0, counts)

    def boxes(self, cutoffs: qt.Vector) -> qt.Array:
        """Return the (L, 2, m) corners of the cells within each cutoff, or of a box past them."""
        axes, taken = range(self.ranks.ndim), self.taken(cutoffs)[:, None, None]
        firsts = np.array([self.ranks.min(tuple(j for j in axes if j != i)) for i in axes])
        lower = np.where(firsts < taken, self.edges[:, :-1], np.inf).min(axis=-1)
        upper = np.where(firsts < taken, self.edges[:, 1:], -np.inf).max(axis=-1)
        past = (
            (cutoffs - self.last_logit).clip(0, IMPOSSIBLE)[:, None]
            * STRIDE
            * np.ptp(self.edges, 1)
        )
        return np.stack([lower - past, upper + past], axis=1)

    def extremes(
        self, cutoffs: qt.Vector, directions: qt.Matrix, outcomes: Callable[[qt.Array], qt.Array]
    ) -> qt.Matrix:
        """Return the (L, m) furthest corners of the cells; `outcomes` is `Predictive.box`."""
        cells = np.stack([self.edges[:, :-1].T, self.edges[:, 1:].T], axis=1)
        # A little within each cell, since an edge belongs to one of its two cells alone.
        cells = outcomes(cells - 1e-9 * OUTWARDS * np.diff(cells, axis=1))
        found, axes = np.full(directions.shape, np.nan), np.arange(len(self.edges))
        for i, (taken, aim) in enumerate(zip(self.taken(cutoffs), directions, strict=True)):
            if cutoffs[i] > self.last_logit:
                with np.errstate(over="ignore"):
                    lower, upper = outcomes(self.boxes(cutoffs[[i]])[0])
                found[i] = qt.box_extreme(lower, upper, aim)
            elif taken:
                ends = qt.box_extreme(cells[:, 0], cells[:, 1], aim)
                corners = ends[np.argwhere(self.ranks < taken), axes]
                found[i] = corners[(corners @ aim).argmax()]
        return found


def grids(densities: RowDensities, n_grid: int, even: bool) -> Iterable[Grid]:
    """Return each row's grid. Only a few are remembered; more are made one at a time."""
    capacity = max(1, REMEMBERED_CELLS // n_grid ** len(densities.predictive.transform))
    if len(densities.X) > capacity:
        return _lay_grids(densities, n_grid, even)
    return densities.recall(
        f"grid {n_grid} {even}", lambda rows: [*_lay_grids(rows, n_grid, even)], capacity
    )


def _lay_grids(densities: RowDensities, n_grid: int, even: bool) -> Iterator[Grid]:
    distributions, predictive = densities.distributions, densities.predictive
    guides = distributions.cubature(GUIDES, predictive.seed)[0]
    axes, outside = [], OUTSIDE_EVEN if even else OUTSIDE
    for j in range(guides.shape[2]):
        lower, upper = distributions.quantile(
            j, np.array([outside, 1 - outside]), predictive.seed
        ).T
        axes.append(graded_axes(guides[..., j], lower, upper, n_grid))
    edges = np.stack(axes, axis=1)
    if even:
        first, last = predictive.transform.inverse(edges[..., [0, -1]].mT).swapaxes(0, 1)
        lines = predictive.transform.forward(np.linspace(first, last, n_grid + 1, axis=1))
        edges = np.ascontiguousarray(lines.mT)
    for row, sides in enumerate(predictive.transform.inverse(edges.mT).mT):
        cells = distributions.cell_probabilities(row, edges[row])
        yield Grid.of(edges[row], sides, cells, predictive.limits)


def _volumes(widths: qt.Matrix) -> qt.Array:
    return functools.reduce(np.multiply.outer, widths[::-1]).T


def _logit(probability: qt.Array) -> qt.Array:
    held = np.clip(probability, 1e-300, 1 - 1e-12)
    return np.maximum(np.log(held / (1 - held)), LEAST_LOGIT)
