"""The bounding box of a superlevel set, found by Newton searches along its edge."""

from typing import cast

import numpy as np

import quantour as qt
from quantour.mixtures import RowMixtures
from quantour.predictive import OUTWARDS, RowDensities
from quantour_plugins.regions.level_sets.profile import Profiles, thresholds

# Searches for each face: each costs more with more responses.
TRIES, TRIES_WITH_MANY, MANY_RESPONSES = 4, 2, 5
# A reduced cubature's points start further from the edge, and would miss lobes twice as often.
TRIES_IF_REDUCED = 6
SPOKES, TRIES_FROM_SPOKES = 20, 3
MOST_STEPS = 40
# The share of its width by which the box is widened, for what the searches leave.
PADDING = 0.002
# Thresholds on the score beyond this reach further than floating point does.
LARGEST_SCORE = 1e12


def extent(densities: RowDensities, cutoffs: qt.Matrix) -> qt.Array:
    """Return the (k, L, 2, m) corners, on the fitted scale, of the sets within (k, L) cutoffs."""
    starts, limits = _starts(densities, cutoffs)
    k, L, tries, faces, m = starts.shape
    batches = qt.batches(L, k * tries * faces * m**2, 2**18)
    found = [_search(densities, starts[:, at], limits[:, at]).max(axis=2) for at in batches]
    reach = np.concatenate(found, axis=1).reshape(k, L, 2, m)
    return (reach + PADDING * reach.sum(axis=2, keepdims=True)) * [[-1], [1]]


def _starts(densities: RowDensities, cutoffs: qt.Matrix) -> tuple[qt.Array, qt.Matrix]:
    """Return the (k, L, tries, 2 m, m) outermost points of the cubature, and the (k, L) scores.

    If the thresholds are known without a cubature, a few points around each component will do.
    """
    m, limits = len(densities.predictive.transform), np.empty(cutoffs.shape)
    if densities.predictive.density.shortcut:
        limits = thresholds(densities, cutoffs).clip(max=LARGEST_SCORE)
        Z = cast(RowMixtures, densities.distributions).spokes(SPOKES)
        Z = densities.predictive.fitted_limits.to_latent(Z)
        return _outermost(Z, densities.scores_at(Z), limits, TRIES_FROM_SPOKES), limits
    tries = TRIES if m < MANY_RESPONSES else TRIES_WITH_MANY
    tries = TRIES_IF_REDUCED if densities.reduced else tries
    starts = np.empty((*cutoffs.shape, tries, 2 * m, m))
    for rows, cubature in densities.cubatures():
        profiles = Profiles.note(densities.predictive.memory, densities.X[rows], cubature)
        limits[rows] = profiles.score(cutoffs[rows]).clip(max=LARGEST_SCORE)
        starts[rows] = _outermost(cubature.points, cubature.scores, limits[rows], tries)
    return starts, limits


def _outermost(Z: qt.Array, scores: qt.Matrix, limits: qt.Matrix, tries: int) -> qt.Array:
    from quantour_plugins.regions.level_sets.extent_kernels import outermost

    picks = np.empty((*limits.shape, tries, 2 * Z.shape[2]), dtype=np.intp)
    picks.T[:] = scores.argmin(axis=1)
    outermost(np.require(Z.mT, float, ["C", "W"]), scores, limits, picks)
    return Z[np.arange(len(Z))[:, None, None, None], picks]


def _search(densities: RowDensities, starts: qt.Array, limits: qt.Matrix) -> qt.Array:
    """Return how far outwards each search gets without leaving its set: (k, L, tries, 2 m)."""
    from quantour_plugins.regions.level_sets import extent_kernels as kernels

    m, pivot = starts.shape[-1], densities.predictive.transform.pivot
    faces = np.concatenate([-np.eye(m), np.eye(m)])
    # The Jacobian can raise a piece of almost no probability at the pivot, so it is searched too.
    anchors = np.concatenate([starts, starts[:, :, :1]], axis=2)
    heights, points = np.einsum("...fj,fj->...f", anchors, faces), anchors.copy()
    points[:, :, -1] = np.where(np.isnan(pivot), starts[:, :, 0], pivot)
    # It has nowhere to fall back to, and so gives up at its first failure.
    anchors[:, :, -1] = np.inf
    best, sent = heights.max(axis=2, keepdims=True), np.ones(heights.shape, dtype=bool)
    sent[:, :, -1] = np.einsum("...fj,fj->...f", points[:, :, -1], faces) > best[:, :, 0]
    records = np.full((4, *heights.shape), np.inf)
    records[kernels.REACH], records[kernels.OPPOSITE] = heights, np.roll(best, m, axis=-1)
    points, anchors, active = points.reshape(-1, m), anchors.reshape(-1, m), np.flatnonzero(sent)
    walls = densities.predictive.fitted_limits
    furthest, bounded = (OUTWARDS * walls.edges).ravel(), np.isfinite(walls.edges).any()
    for _ in range(MOST_STEPS):
        if bounded:
            active = active[records[kernels.REACH].take(active) < furthest[active % (2 * m)]]
            points[active] = walls.to_latent(points[active])
        if not len(active):
            break
        rows, sets = active // heights[0].size, active // heights[0, 0].size
        scores, *slopes = densities.derivatives(rows, points.take(active, axis=0))
        if bounded:
            _pin(walls.pinned(points[active], slopes[0]), *slopes)
        excess = scores - limits.take(sets)
        going = kernels.advance(active, excess, *slopes, points, anchors, records.reshape(4, -1))
        active = active[:going]
    return records[kernels.REACH]


def _pin(held: qt.Mask, gradients: qt.Matrix, hessians: qt.Array) -> None:
    """Change the derivatives so that Newton's step leaves the held coordinates alone."""
    gradients[held] = 0
    hessians[held] = hessians.mT[held] = 0
    rows, columns = np.nonzero(held)
    hessians[rows, columns, columns] = 1
