"""The region that the grid algorithm of Camehl, Fok and Gruber gives."""

import functools
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.centile_region import SUMMIT, CentileRegion
from quantour_plugins.regions.level_sets.grid import Grid
from quantour_plugins.regions.level_sets.tracing import trace_on_axes

MOST_CELLS = 50_000_000
CELLS_ALONG = {1: 4096, 2: 160, 3: 48, 4: 24}
FEWEST_ALONG = 16
TRACED_POINTS = {1: 2**15, 2: 1024, 3: 112}


@attrs.frozen(eq=False, repr=False, slots=False)
class GridCells(CentileRegion[Grid]):
    """The densest cells of a grid, taken until their probability reaches the level.

    Attributes
    ----------
    n_grid : int or None
        Cells along each axis; by default from 4,096 for one response to 16 for five or six.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(500, 2))
    >>> region = qt.SuperlevelQuantile(density="em", level_set="grid").fit(Y).predict_region()
    >>> print(region.probability.round(3))
    0.9
    """

    n_grid: int | None = None

    def __attrs_post_init__(self) -> None:
        m = len(self.predictive.coordinates)
        if self._along**m > MOST_CELLS:
            raise ValueError(
                f"A grid of {self._along} cells along each of {m} responses is over the limit of "
                f"5e7 ({MOST_CELLS:,}) cells; use level_set='auto', or fewer outputs."
            )

    @property
    def probability(self) -> qt.Array:
        """The probability that each region's cells achieve under the fitted density."""
        region = self.batched()
        pairs = zip(region._summaries(), region.cutoff.T, strict=True)
        held = np.column_stack([grid.probabilities[grid.taken(cutoff)] for grid, cutoff in pairs])
        return held.reshape(self.shape)[()]

    def compute_logits(self, points: qt.Array) -> qt.Array:
        pairs = zip(self._summaries(), self.predictive.coordinates.forward(points), strict=True)
        return np.array([grid.logit(Z) for grid, Z in pairs])

    def compute_log_volume(self) -> qt.Array:
        log_volume, inverse = np.empty(self.shape), self.predictive.coordinates.inverse
        with np.errstate(divide="ignore"):
            for row, grid in enumerate(self._summaries()):
                cutoff = self.cutoff[:, row]
                log_volume[:, row] = np.log(grid.volumes[grid.taken(cutoff)])
                for level in np.flatnonzero(cutoff > grid.logits[-1]):
                    sides = np.diff(inverse(grid.box(cutoff[level])), axis=0)
                    log_volume[level, row] = np.log(sides).sum()
        return np.where(self._everything, np.inf, log_volume)

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        corners = np.empty((*self.shape, 2, len(self.predictive.coordinates)))
        corners[:] = [[np.inf], [-np.inf]]
        for row, grid in enumerate(self._summaries()):
            for level in np.flatnonzero(self.cutoff[:, row] >= SUMMIT):
                box = grid.box(self.cutoff[level, row])
                corners[level, row] = self.predictive.coordinates.inverse(box)
        corners[self._everything] = [[-np.inf], [np.inf]]
        return corners[:, :, 0], corners[:, :, 1]

    def compute_boundary(self) -> Any:
        grid, cutoff = next(self._summaries()), self.cutoff[0, 0]
        if not SUMMIT <= cutoff <= grid.logits[-1]:
            return super().compute_boundary()
        return trace_on_axes(
            lambda Z: np.where(grid.logit(Z) <= cutoff, -1.0, 1.0),
            grid.edges,
            self.predictive.coordinates,
            TRACED_POINTS[len(grid.edges)],
        )

    @property
    def _along(self) -> int:
        return self.n_grid or CELLS_ALONG.get(len(self.predictive.coordinates), FEWEST_ALONG)

    def _summarise(self, X: qt.Matrix) -> list[Grid]:
        task = functools.partial(Grid.of, self.predictive, n_grid=self._along)
        return qt.parallel_map(task, X, self.predictive.n_jobs)

    def _capacity(self) -> int:
        return max(1, 2**21 // self._along ** len(self.predictive.coordinates))
