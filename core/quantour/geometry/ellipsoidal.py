"""Volumes of what is made from ellipsoids, in too many dimensions for counting points in a box."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from quantour.arrays import Array, Matrix, Vector

FEW_DIMENSIONS = 6
POINTS, RAYS, HALVINGS, SLICES = 2048, 256, 14, 2000


def are_wide_ellipsoids(regions: Sequence[Any]) -> bool:
    """Tell whether these are all ellipsoids, of more than a few responses."""
    return all(r.n_outputs > FEW_DIMENSIONS and hasattr(r, "kappa") for r in regions)


def weighted_log_volume(region: Any, log_weight: Callable[[Array], Array]) -> Array:
    """Return the log integral of a weight over each of (L, n) ellipsoids.

    The points are drawn in proportion to the best exponential weight, whose integral is known.
    """
    log_volumes = np.array(region.compute_log_volume())
    for level, row in np.argwhere(np.isfinite(log_volumes)):
        center, root = _frame([region], level, row)
        log_volumes[level, row] += _log_mean_in_ball(log_weight, center, root)
    return log_volumes


def radial_log_volume(region: Any, members: Sequence[Any]) -> Array:
    """Return the (L, n) log volumes of a region that is near the mean of some ellipsoids.

    In the axes of that mean, the volume is the unit ball's times the mean m-th power of the radius.
    """
    m, log_volumes = region.n_outputs, np.max([e.compute_log_volume() for e in members], axis=0)
    directions = _directions(m)[:RAYS]
    log_ball = m / 2 * math.log(math.pi) - math.lgamma(m / 2 + 1)
    for level, row in np.argwhere(np.isfinite(log_volumes)):
        center, root = _frame(members, level, row)
        single, rays, logs = region.take([level], [row]), directions @ root.T, np.zeros(RAYS)
        for step in 0.5 ** np.arange(HALVINGS):
            points = center + np.exp(logs)[:, None] * rays
            logs += np.where(single.compute_margin(points[None, None])[0, 0] <= 0, step, -step)
        log_volumes[level, row] = log_ball + np.linalg.slogdet(root)[1] + _log_mean(m * logs)
    return log_volumes


def _frame(ellipsoids: Sequence[Any], level: int, row: int) -> tuple[Vector, Matrix]:
    """Return the centre of their mean, and the matrix that maps the unit ball onto it."""
    singles = [one for e in ellipsoids if (one := e.take(level, row)).kappa > 0]
    matrix = np.mean([one.matrix / one.kappa for one in singles], axis=0)
    center = np.mean([one.center for one in singles], axis=0)
    return center, np.linalg.inv(np.linalg.cholesky(matrix)).T


def _log_mean_in_ball(log_weight: Callable[[Array], Array], center: Vector, root: Matrix) -> float:
    """Return the log mean weight at center + root @ u, over the unit ball."""
    m, point = len(center), np.zeros(len(center))
    heights = (2 * np.arange(SLICES) + 1) / SLICES - 1
    sections = (m - 1) / 2 * np.log1p(-(heights**2))
    for _ in range(3):
        # The slope across the bulk of the points, which lie about 1/√m along each axis.
        middle, steps = center + root @ point, root.T / math.sqrt(m)
        slope = (log_weight(middle + steps) - log_weight(middle - steps)) * math.sqrt(m) / 2
        size = float(np.linalg.norm(slope))
        axis, tilted = slope / size if size else np.eye(m)[0], sections + size * heights
        point = axis * heights[tilted.argmax()]
    shares = np.cumsum(np.exp(tilted - tilted.max()))
    along = heights[shares.searchsorted(shares[-1] * (np.arange(POINTS) + 0.5) / POINTS)]
    across = _directions(m) - np.outer(_directions(m) @ axis, axis)
    # Multiples of the golden ratio are even in (0, 1), and unrelated to the heights.
    radii = (np.arange(1, POINTS + 1) * 0.6180339887 % 1) ** (1 / (m - 1)) * np.sqrt(1 - along**2)
    points = along[:, None] * axis + across * (radii / np.linalg.norm(across, axis=1))[:, None]
    rest = log_weight(center + points @ root.T) - size * along
    return _log_mean(tilted) - _log_mean(sections) + _log_mean(rest)


@functools.lru_cache(maxsize=4)
def _directions(m: int) -> Matrix:
    """Return unit vectors in opposite pairs."""
    normals = np.random.default_rng(0).normal(size=(POINTS // 2, 1, m)) * [[1], [-1]]
    return (normals / np.linalg.norm(normals, axis=2, keepdims=True)).reshape(POINTS, m)


def _log_mean(logs: Vector) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).mean()))
