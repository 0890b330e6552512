"""Tracing the zero contour of a margin, in one, two or three dimensions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector

GRID_POINTS = {1: 4096, 2: 256, 3: 48}


class Surface(NamedTuple):
    """A triangle mesh: (k, 3) vertices, and (f, 3) faces that index them."""

    vertices: Matrix
    faces: Indices


def trace_boundary(
    margin: Callable[[Matrix], Vector], lower: Vector, upper: Vector, n_points: int | None = None
) -> Any:
    """Return the boundary of {y: margin(y) <= 0} within a box, as `Region.boundary` does.

    Parameters
    ----------
    margin : callable
        Maps (s, m) points to (s,) values.
    lower, upper : (m,) arrays
        The box. Where the set reaches beyond it, the boundary is closed just outside the box.
    n_points : int, optional
        Grid points along each axis.
    """
    m = len(lower)
    if not (lower < upper).all():
        return (np.zeros((0, 2)), [], Surface(np.zeros((0, 3)), np.zeros((0, 3), int)))[m - 1]
    if not np.isfinite(upper - lower).all():
        raise ValueError("The region is unbounded, so its boundary cannot be traced.")
    n_points = n_points or GRID_POINTS[m]
    # Two cells of padding: one clear of the set, and a rim that closes every contour.
    pad = 2.01 * (upper - lower) / (n_points - 5)
    axes = np.linspace(lower - pad, upper + pad, n_points).T
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    values = margin(points.reshape(-1, m)).reshape(points.shape[:-1]).clip(-1e100, 1e100)
    rim = np.pad(np.zeros((n_points - 2,) * m, dtype=bool), 1, constant_values=True)
    values = np.where(rim & (values <= 0), 1e100, values)
    if m == 1:
        return _intervals(margin, axes[0], values)
    return _curves(axes, values) if m == 2 else _surface(axes, values)


def _intervals(margin: Callable[[Matrix], Vector], axis: Vector, values: Vector) -> Matrix:
    before = np.flatnonzero(np.diff(values <= 0))
    if not len(before):
        return np.zeros((0, 2))
    entering = values[before] > 0
    inside, outside = axis[before + entering], axis[before + ~entering]
    for _ in range(30):
        middle = (inside + outside) / 2
        holds = margin(middle[:, None]) <= 0
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return inside.reshape(-1, 2)


def _curves(axes: Matrix, values: Matrix) -> list[Matrix]:
    import contourpy

    generator = contourpy.contour_generator(axes[0], axes[1], values.T, line_type="Separate")
    return [np.asarray(curve) for curve in generator.lines(0.0)]


def _surface(axes: Matrix, values: Array) -> Surface:
    """Surface nets: a vertex in each cell that the surface cuts, a quad around each cut edge."""
    crossings, cells = [], []
    for axis in range(3):
        along, first, second = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        start = np.argwhere(np.diff(values <= 0, axis=axis))
        here, there = values[tuple(start.T)], values[tuple((start + along).T)]
        crossings.append(start + along * (here / (here - there))[:, None])
        around = start[:, None] - np.array([0 * first, first, first + second, second])
        cells.append(np.where((here <= 0)[:, None, None], around, around[:, ::-1]))
    numbers = np.ravel_multi_index(tuple(np.concatenate(cells).reshape(-1, 3).T), values.shape)
    _, corners, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    positions = np.zeros((len(counts), 3))
    np.add.at(positions, corners, np.concatenate(crossings).repeat(4, axis=0))
    vertices = axes[:, 0] + positions / counts[:, None] * (axes[:, 1] - axes[:, 0])
    quads = corners.reshape(-1, 4)
    return Surface(vertices, np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]]))
