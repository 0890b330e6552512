"""The bounding box of a superlevel set, found by climbing along its edge."""

from collections.abc import Callable

import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.predictive import Predictive

MOST_STEPS = 12
FRACTIONS = np.array([2, 1, 0.95, 0.7, 0.4, 0.15, 0.04, 0.01])
# On the fitted scale, where columns have unit spread.
DIFFERENCE = 1e-5
# The share of its width by which the box is widened, for what the climb leaves.
PADDING = 0.002

Excess = Callable[[qt.Array], qt.Array]


def extent(predictive: Predictive, X: qt.Matrix, limits: qt.Matrix) -> tuple[qt.Array, qt.Array]:
    """Return the (k, L, m) corners, on the fitted scale, of the sets up to (k, L) depths."""
    evaluate, m = predictive.density.evaluator(X), len(predictive.coordinates)
    starts = np.concatenate([_starts(predictive, X[r], limits[r]) for r in predictive.batches(X)])
    faces = np.concatenate([-np.eye(m), np.eye(m)])
    corners = []
    for levels in qt.batches(limits.shape[1], len(X) * 8 * m**4):

        def excess(points: qt.Array, limit: qt.Matrix = limits[:, levels]) -> qt.Array:
            flat = points.reshape(len(X), -1, m)
            depth = predictive.depth_of(flat, evaluate(flat)).reshape(*limit.shape, -1)
            return (depth - limit[..., None]).reshape(points.shape[:-1]).clip(-1e100, 1e100)

        corners.append(_climb(excess, starts[:, levels], faces).max(axis=2))
    reach = np.concatenate(corners, axis=1)
    padding = PADDING * (reach[..., :m] + reach[..., m:])
    return -reach[..., :m] - padding, reach[..., m:] + padding


def _starts(predictive: Predictive, X: qt.Matrix, limits: qt.Matrix) -> qt.Array:
    Z, depths, _ = predictive.cubature(X)
    return np.stack([_outermost(Z, depths, limit) for limit in limits.T], axis=1)


def _outermost(Z: qt.Array, depths: qt.Matrix, limit: qt.Vector) -> qt.Array:
    """Return (k, tries, 2m, m) starts: the last points inside, each way, of interleaved subsets.

    Several tries are likely to reach every piece or lobe that may stick out furthest.
    """
    inside = (depths <= limit[:, None])[:, None]
    fallback = depths.argmin(axis=1)[:, None]
    tries, picks = (3 if Z.shape[-1] <= 4 else 1), []
    for first in range(tries):
        values, held = Z.mT[..., first::tries], inside[..., first::tries]
        lowest = np.where(held, values, np.inf).argmin(axis=-1)
        highest = np.where(held, values, -np.inf).argmax(axis=-1)
        found = first + tries * np.concatenate([lowest, highest], axis=-1)
        picks.append(np.where(held.any(axis=-1), found, fallback))
    return Z[np.arange(len(Z))[:, None, None], np.stack(picks, axis=1)]


def _climb(excess: Excess, points: qt.Array, faces: qt.Matrix) -> qt.Array:
    """Return how far each (..., 2m, m) point gets along its face's normal without leaving the set.

    Each step heads for the extreme point of the ellipsoid that a quadratic model of the depth
    gives, which is the answer for a Gaussian.
    """
    reach = (points * faces).sum(axis=-1)
    active = np.ones(reach.shape, dtype=bool)
    for _ in range(MOST_STEPS):
        value, gradient, inverse = _quadratic(excess, points)
        to_centre = -np.einsum("...ij,...j->...i", inverse, gradient)
        along = np.einsum("...ij,...j->...i", inverse, faces)
        squared = (-2 * value - (gradient * to_centre).sum(axis=-1)).clip(0)
        step = to_centre + along * np.sqrt(squared / (along * faces).sum(axis=-1))[..., None]
        trials = points[..., None, :] + FRACTIONS[:, None] * step[..., None, :]
        heights = np.where(excess(trials) <= 1e-5, (trials * faces[:, None]).sum(axis=-1), -np.inf)
        gain = heights.max(axis=-1) - reach
        best = np.take_along_axis(trials, heights.argmax(axis=-1)[..., None, None], -2)[..., 0, :]
        moved = active & (gain > 0)
        points, reach = (
            np.where(moved[..., None], best, points),
            np.where(moved, reach + gain, reach),
        )
        active &= gain > 1e-4 * (reach + np.roll(reach, len(faces) // 2, axis=-1))
        if not active.any():
            break
    return reach


def _quadratic(excess: Excess, points: qt.Array) -> tuple[qt.Array, qt.Array, qt.Array]:
    """Return the value, gradient and inverse Hessian, made positive definite, by differences."""
    m = points.shape[-1]
    unit, (i, j) = np.eye(m), np.triu_indices(m, 1)
    stencil = np.concatenate([np.zeros((1, m)), unit, -unit, unit[i] + unit[j]])
    h = DIFFERENCE * np.maximum(1, np.abs(points).max(axis=-1, keepdims=True))
    values = excess(points[..., None, :] + h[..., None] * stencil)
    centre, up, down, both = np.split(values, [1, m + 1, 2 * m + 1], axis=-1)
    gradient, hessian = (up - down) / (2 * h), np.empty((*points.shape, m))
    hessian[..., range(m), range(m)] = (up + down - 2 * centre) / h**2
    hessian[..., i, j] = hessian[..., j, i] = (both - up[..., i] - up[..., j] + centre) / h**2
    curvatures, axes = np.linalg.eigh(hessian)
    curvatures = np.maximum(np.abs(curvatures), 0.1 + 1e-8 * np.abs(curvatures).max(-1)[..., None])
    return centre[..., 0], gradient, axes / curvatures[..., None, :] @ axes.mT
