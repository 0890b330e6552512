"""Making polytopes of fitted planes, which may enclose nothing, or have no end."""

import functools
from typing import NamedTuple

import numpy as np

import quantour as qt

EPSILON = np.finfo(float).eps
# Where faces meet, a region stays this deep, in their residuals' standard deviations.
LEAST_DEPTH = 0.01


class Planes(NamedTuple):
    """Half-spaces ``normals @ (y - centers) <= heights`` for L levels and n rows.

    Attributes
    ----------
    normals, heights : (L, n or 1, F, m) and (L, n, F) arrays
    centers : (n, m) array
        The responses' least-squares trend at each row.
    spreads, slack : (L, n or 1, F) arrays
        The standard deviation of each face's residuals, and its height at the mean covariates.
    fence : (n or 1, 2m) array
        How far above the centre each response was ever seen, and then how far below.
    """

    normals: qt.Array
    heights: qt.Array
    centers: qt.Matrix
    spreads: qt.Array
    slack: qt.Array
    fence: qt.Matrix


def uncenter(normals: qt.Array, heights: qt.Array, centers: qt.Matrix) -> qt.Array:
    """Turn heights into offsets, in place, with an allowance that keeps rows on a face inside."""
    normals = np.concatenate([normals, 4 * EPSILON * np.abs(normals)], axis=-1)
    for rows in qt.batches(len(centers), heights[:, 0].size, budget=2**16):
        points = np.hstack([centers[rows], np.abs(centers[rows])])
        if normals.shape[1] == 1:
            heights[:, rows] += points @ normals[:, 0].mT
        else:
            heights[:, rows] += (normals[:, rows] @ points[..., None])[..., 0]
    return heights


def polytopes(planes: Planes, levels: qt.Vector, always_fenced: bool) -> qt.Polytope:
    """Return the (L, n) regions, with margins that follow each one's size; uses up `planes`."""
    normals: qt.Array = planes.normals / planes.spreads[..., None]
    heights: qt.Array = np.divide(planes.heights, planes.spreads, out=planes.heights)
    slack = planes.slack / planes.spreads
    unit = np.maximum(heights.mean(axis=-1), np.maximum(slack.mean(axis=-1), 1) / 4)
    shapes = functools.partial(qt.Polytope, normals, level=levels, n_rows=normals.shape[1])
    endless = np.isinf(shapes(np.ones(slack.shape)).bounds()).any(axis=(0, 3))
    floors = np.minimum(shapes(slack).depth() / 10, LEAST_DEPTH)
    if always_fenced or endless.any():
        normals, heights = _fenced(normals, heights, np.asarray(endless), planes.fence)
    for level, floor in enumerate(np.broadcast_to(floors, heights.shape[:2])):
        _uncross(normals[level], heights[level], floor)
    offsets = uncenter(normals, heights, planes.centers)
    return qt.Polytope(normals, offsets, unit, level=levels, n_rows=offsets.shape[1])


def _uncross(normals: qt.Array, heights: qt.Matrix, floors: qt.Vector) -> None:
    """Move faces that have crossed as far apart again as they overlap, in place.

    A floor that is not positive marks a level at which even the mean covariates have no region.
    """
    rows = np.flatnonzero((floors > 0) & (heights.min(axis=1) < floors))
    if len(rows):
        normals = normals[rows] if len(normals) > 1 else normals
        depths = (
            qt.Polytope(normals, heights[rows], n_rows=len(rows)).depth().clip(max=floors[rows])
        )
        heights[rows] += (np.maximum(-depths, floors[rows]) - depths)[:, None]


def _fenced(
    normals: qt.Array, heights: qt.Array, endless: qt.Mask, fence: qt.Matrix
) -> tuple[qt.Array, qt.Array]:
    """Add 2m faces: the fence where skewed responses open a cone, or else the first face again."""
    axes = np.eye(normals.shape[-1])
    # Distances from the fence count in about its responses' standard deviations.
    units = (fence + np.roll(fence, len(axes), axis=1)) / 6
    walls = np.vstack([axes, -axes]) / units[..., None]
    walls = np.where(endless[..., None, None], walls, normals[:, :, :1])
    tops = np.where(endless[..., None], fence / units, heights[..., :1])
    return np.concatenate([normals, walls], axis=2), np.concatenate([heights, tops], axis=2)
