"""The region that the grid algorithm of Camehl, Fok and Gruber gives."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE, LEAST_LOGIT, Predictive, RowDensities
from quantour_plugins.regions.level_sets.centile_region import CentileRegion
from quantour_plugins.regions.level_sets.grid import OUTSIDE, OUTSIDE_EVEN, Grid, grids
from quantour_plugins.regions.level_sets.tracing import trace_on_axes

MOST_CELLS = 50_000_000
CELLS_ALONG = {1: 4096, 2: 96, 3: 24}
# Without covariates there is one grid, so it can be finer.
ONLY_ALONG = {1: 4096, 2: 256, 3: 64, 4: 24}
FEWEST_ALONG = 16
ROWS_AT_ONCE = 64
TRACED_POINTS = {1: 2**15, 2: 1024, 3: 112}


@attrs.frozen(eq=False, repr=False, slots=False)
class GridCells(CentileRegion):
    """The densest cells of a grid, taken until their probability reaches the level.

    Attributes
    ----------
    n_grid : int or None
        Cells along each axis; by default from 4,096 for one response down to 16.
    even : bool
        Whether the lines are equally spaced in the user's units, or crowd where the density does.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(500, 2))
    >>> region = qt.SuperlevelQuantile(density="em", level_set="grid").fit(Y).predict_region()
    >>> print(region.probability.round(3))
    0.9
    """

    n_grid: int | None = None
    even: bool = False
    state_version = 2

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"even": False}

    def __attrs_post_init__(self) -> None:
        m = len(self.predictive.transform)
        if self._along**m > MOST_CELLS:
            raise ValueError(
                f"A grid of {self._along} cells along each of {m} responses is over the limit of "
                f"5e7 ({MOST_CELLS:,}) cells; use level_set='auto', or fewer outputs."
            )

        outside = 4 * m * (OUTSIDE_EVEN if self.even else OUTSIDE)
        if (self.level > 1 - outside).any():
            raise ValueError(
                f"This grid serves a level of at most {1 - outside:g}; use level_set='auto'."
            )

    @property
    def probability(self) -> qt.Array:
        """The probability that each region's cells achieve under the fitted density."""
        held = self.batched()._ask(lambda grid, cutoffs, _: grid.probabilities[grid.taken(cutoffs)])
        return held.reshape(self.shape)[()]

    def compute_logits(self, points: qt.Array) -> qt.Array:
        def logits(grid: Grid, Y: qt.Array, predictive: Predictive) -> qt.Array:
            Z = predictive.transform.forward(predictive.limits.to_latent(Y))
            return np.where(predictive.limits.excludes(Y), IMPOSSIBLE, grid.logit(Z))

        task = functools.partial(_each_grid, logits, self._along, self.even)
        return self.predictive.map(task, self.X, points, most=ROWS_AT_ONCE)

    def compute_log_volume(self) -> qt.Array:
        def log_volume(grid: Grid, cutoffs: qt.Vector, predictive: Predictive) -> qt.Vector:
            with np.errstate(divide="ignore"):
                logs = np.log(grid.volumes[grid.taken(cutoffs)])
            if (past := cutoffs > grid.last_logit).any():
                sides = np.diff(predictive.box(grid.boxes(cutoffs[past].clip(max=1e100))), axis=1)
                logs[past] = np.log(sides).sum(axis=(1, 2))
            return logs

        return np.where(self.cutoff >= IMPOSSIBLE / 2, np.inf, self._ask(log_volume))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        with np.errstate(over="ignore"):
            boxes = self._ask(lambda grid, cutoffs, predictive: predictive.box(grid.boxes(cutoffs)))
        return self._bounds(boxes, IMPOSSIBLE / 2)

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        def corners(densities: RowDensities, cutoffs: qt.Matrix, aims: qt.Array) -> qt.Array:
            rows = zip(grids(densities, self._along, self.even), cutoffs, aims, strict=True)
            return np.array(
                [grid.extremes(at, aim, densities.predictive.box) for grid, at, aim in rows]
            )

        points = self._measure(corners, ROWS_AT_ONCE, directions)
        whole = qt.box_extreme(np.array([-np.inf]), np.array([np.inf]), directions)
        return np.where(self.cutoff[..., None] >= IMPOSSIBLE / 2, whole, points)

    def compute_boundary(self) -> Any:
        ((_, density),) = self.predictive.at(self.X).by_limits()
        (grid,), cutoff = grids(density, self._along, self.even), self.cutoff[0, 0]
        if not LEAST_LOGIT <= cutoff <= grid.last_logit:
            return super().compute_boundary()
        to_latent = density.predictive.fitted_limits.to_latent
        return trace_on_axes(
            lambda Z: np.where(grid.logit(to_latent(Z)) <= cutoff, -1.0, 1.0),
            grid.edges,
            density.predictive.outcomes,
            TRACED_POINTS[len(grid.edges)],
        )

    @property
    def _along(self) -> int:
        usual = CELLS_ALONG if self.X.shape[-1] else ONLY_ALONG
        return self.n_grid or usual.get(len(self.predictive.transform), FEWEST_ALONG)

    def _ask(self, question: Callable[[Grid, qt.Vector, Predictive], qt.Array]) -> qt.Array:
        """Return the (L, n, ...) answers of each row's grid, given that row's cutoffs."""
        return self._measure(
            functools.partial(_each_grid, question, self._along, self.even), ROWS_AT_ONCE
        )


def _each_grid(
    question: Callable[[Grid, qt.Array, Predictive], qt.Array],
    n_grid: int,
    even: bool,
    densities: RowDensities,
    values: qt.Array,
) -> qt.Array:
    rows = zip(grids(densities, n_grid, even), values, strict=True)
    return np.array([question(grid, own, densities.predictive) for grid, own in rows])
