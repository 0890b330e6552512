"""The point of any region that is furthest in a direction, from its margin and bounds alone.

The best of many probes start a few evolution strategies (CMA-ES with the rank-μ update), which need
no smoothness. They are slow with many responses, so there SLSQP finishes the climb.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

PROBES, TRIES = 1024, 4
# After these rounds only the leading try goes on.
FIRST_ROUNDS = 24
# Above FEW responses SLSQP follows. It takes over early above MANY, or if the margin is smooth.
FEW, MANY = 12, 24
DIFFERENCE = 1e-6


def box_extreme(lower: Array, upper: Array, directions: Array) -> Array:
    """Return the furthest corner of each box, or the middle of its furthest face; NaN if empty."""
    with np.errstate(invalid="ignore"):
        middle = np.where(np.isfinite(upper - lower), (lower + upper) / 2, np.clip(0, lower, upper))
    corners = np.select([directions > 0, directions < 0], [upper, lower], middle)
    return np.where((lower > upper).any(axis=-1, keepdims=True), np.nan, corners)


def search_extreme(
    region: "Region",
    directions: Array,
    starts: Array | None = None,
    outcomes: Callable[[Array], Array] = np.asarray,
    smooth: bool = False,
) -> Array:
    """Return the (L, n, m) points of a region with the greatest ``directions · outcomes(point)``.

    Parameters
    ----------
    directions : (L, n, m) array
    starts : (L, n, k, m) array, optional
        Promising points, in pieces that random probes may miss.
    outcomes : callable
        Increasing in each response, such as the inverse of a transform.
    smooth : bool
        Whether the margin has a gradient, which with many responses saves most of the search.

    Notes
    -----
    A region whose bounds are infinite in the direction counts as reaching their corner.
    """
    lower, upper = np.broadcast_arrays(*region.compute_bounds(), directions)[:2]
    found, m = box_extreme(lower, upper, directions), directions.shape[-1]
    starts = found[:, :, None] if starts is None else starts
    rounds = FIRST_ROUNDS if m > (FEW if smooth else MANY) else m * (12 + m)

    def search(task: tuple[int, Indices]) -> Matrix:
        part = region.take([task[0]], task[1])
        searches = _Search(part, lower[task], upper[task], directions[task], outcomes)
        return searches.run(starts[task], rounds)

    open_rows = [np.flatnonzero(np.isfinite(points).all(axis=1)) for points in found]
    tasks = [
        (level, rows[piece])
        for level, rows in enumerate(open_rows)
        for piece in batches(len(rows), PROBES * m, 2**18)
        if len(rows)
    ]
    for task, points in zip(tasks, parallel_map(search, tasks), strict=True):
        found[task] = points
    return found


class _Search:
    """The searches in k regions, in coordinates where each one's bounds are the unit cube."""

    def __init__(
        self, region: "Region", lower: Matrix, upper: Matrix, directions: Matrix, outcomes: Any
    ) -> None:
        self.region, self.directions, self.outcomes = region, directions[..., None], outcomes
        self.lower, self.upper = lower[:, None], upper[:, None]
        middle = box_extreme(self.lower, self.upper, np.zeros(1))
        bounded = np.isfinite(self.upper - self.lower) & (self.lower < self.upper)
        self.width = np.where(bounded, self.upper - self.lower, 1 + np.abs(middle))
        self.origin = middle - self.width / 2

    def run(self, starts: Array, rounds: int) -> Matrix:
        """Return the (k, m) best points; NaN where none was found inside."""
        k, _, m = starts.shape
        rng = np.random.default_rng(0)
        # At all distances from the middle, since a round region fills little of a large cube.
        radii = rng.random((PROBES, 1)) ** (1 - 2 / max(m, 2))
        probes = 0.5 + radii * rng.uniform(-0.5, 0.5, (PROBES, m))
        points = np.tile(probes, (k, 1, 1))
        given = (starts - self.origin) / self.width
        points[:, : given.shape[1]] = np.where(np.isfinite(given), given, 0.5)
        # Each try has its own share of the points, so that between them they reach other pieces.
        points = points.reshape(k, -1, TRIES, m).swapaxes(1, 2)
        best = self._evolve(self._ranked(points)[:, :, 0], rounds, rng)
        best = self._ranked(best[:, None])[:, 0, :1]
        if m > FEW:
            best = np.array([self._row(row)._polish(best[row, 0]) for row in range(k)])[:, None]
        return np.where(self._margins(best) <= 0, self._place(best)[:, 0], np.nan)

    def _evolve(self, best: Array, rounds: int, rng: np.random.Generator) -> Array:
        """Return the (k, tries, m) best points of strategies that start at these."""
        m = best.shape[-1]
        size = 16 * min(m, 8)
        weights = np.log((size // 4 + 0.5) / np.arange(1, size // 4 + 1))
        weights /= weights.sum()
        rate = min(0.7, 2 / (weights @ weights) / (m + 2) ** 2)
        means, roots = best, np.eye(m) * 0.1 / m
        for done in range(rounds):
            if done == FIRST_ROUNDS:
                leader = np.arange(len(best))[:, None], self._order(best[:, None])[:, 0, :1]
                best, means, roots = best[leader], means[leader], roots[leader]
            normal = rng.normal(size=(size // 2, m))
            normal = np.vstack([np.zeros(m), normal, -normal])
            points = means[:, :, None] + normal @ roots.mT
            points[:, :, 0] = best
            order = self._order(points)
            best = np.take_along_axis(points, order[..., :1, None], axis=2)[:, :, 0]
            chosen = normal[order[order > 0].reshape(*order.shape[:2], -1)[..., : len(weights)]]
            means = means + (roots @ (weights @ chosen)[..., None])[..., 0]
            spread = (chosen.mT * weights) @ chosen
            roots = roots @ np.linalg.cholesky((1 - rate) * np.eye(m) + rate * spread)
        return best

    def _polish(self, start: Vector) -> Vector:
        from scipy.optimize import minimize

        m = len(start)
        steps = DIFFERENCE * np.eye(m)

        def smooth(function: Callable[[Array], Matrix], unit: float) -> dict[str, Any]:
            def slope(u: Vector) -> Vector:
                inwards = np.where(u > 0.5, -1, 1)
                values = function(np.vstack([u, u + inwards * steps])[None])[0]
                return unit * inwards * (values[1:] - values[0]) / DIFFERENCE

            return {"fun": lambda u: unit * function(u[None, None]).item(), "jac": slope}

        goal = smooth(self._heights, -1 / np.linalg.norm(smooth(self._heights, 1)["jac"](start)))
        inside = smooth(self._margins, -1) | {"type": "ineq"}
        settings = {"bounds": [(0, 1)] * m, "tol": 1e-9, "options": {"maxiter": 300}}
        end = minimize(x0=start, constraints=inside, method="SLSQP", **goal, **settings).x
        # It may end a little outside.
        line = end + np.r_[0, np.geomspace(1e-9, 1, 64)][:, None] * (start - end)
        return self._ranked(np.vstack([start, line])[None, None])[0, 0, 0]

    def _row(self, row: int) -> "_Search":
        arrays = self.lower[[row], 0], self.upper[[row], 0], self.directions[[row], :, 0]
        return _Search(self.region.take(row=[row]), *arrays, self.outcomes)

    def _ranked(self, points: Array) -> Array:
        return np.take_along_axis(points, self._order(points)[..., None], axis=2)

    def _order(self, points: Array) -> Indices:
        """Order (k, tries, s, m) points: those inside by height, and then the others by margin."""
        flat = points.reshape(len(points), -1, points.shape[-1])
        keys = np.stack([-self._heights(flat), self._margins(flat).clip(0)])
        return np.lexsort(keys.reshape(2, *points.shape[:-1]))

    def _place(self, points: Array) -> Array:
        return (self.origin + self.width * points).clip(self.lower, self.upper)

    def _margins(self, points: Array) -> Matrix:
        return self.region.compute_margin(self._place(points)[None])[0]

    def _heights(self, points: Array) -> Matrix:
        return (self.outcomes(self._place(points)) @ self.directions)[..., 0]
