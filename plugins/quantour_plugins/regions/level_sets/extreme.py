"""The point of a superlevel set that is furthest in a direction, by Newton steps along its edge.

A search maximises the height h(z) = direction · y(z) subject to score(z) ≤ limit. Each round tries
a few points of a quadratic model's edge and keeps the best, so it never leaves the set.
"""

import numpy as np

import quantour as qt
from quantour.predictive import OUTWARDS, RowDensities
from quantour_plugins.regions.level_sets.extent import LARGEST_SCORE, MOST_STEPS, TRIES
from quantour_plugins.regions.level_sets.profile import Profiles, thresholds

# How far inside the model's edge to aim, in units of the score, and what share of the way to go.
DEPTHS, SHARES = np.array([1e-4, 3e-3, 0.03, 0.2, 1]), np.array([1, 0.3, 0.05])
# The step of a finite difference, and the gap that keeps a point off a limit, on the fitted scale.
DIFFERENCE, CLEARANCE = 1e-4, 1e-9
# A search ends when it gains less than this share of the height in a unit of that scale.
TOLERANCE = 1e-4


def extreme(densities: RowDensities, cutoffs: qt.Matrix, directions: qt.Array) -> qt.Array:
    """Return the (k, L, m) furthest outcomes within (k, L) cutoffs; NaN if none is found."""
    starts, limits = _starts(densities, cutoffs, directions)
    Z, (k, L, _, m) = starts.reshape(-1, starts.shape[-1]), starts.shape
    rows, limits = np.arange(k).repeat(L * TRIES), limits.repeat(TRIES)
    aims, heights = directions.reshape(-1, m).repeat(TRIES, axis=0), np.full(len(Z), -np.inf)
    active = np.arange(len(Z))
    for _ in range(MOST_STEPS):
        points, unit = _proposals(densities, rows[active], Z[active], aims[active], limits[active])
        Y = densities.predictive.outcomes(points)
        excess = densities.take(rows[active]).negative_log_density(Y) - limits[active, None]
        found = np.where(excess < -CLEARANCE, (Y @ aims[active, :, None])[..., 0], -np.inf)
        # Until a search is inside, it follows the density upwards.
        best = np.arange(len(active)), np.lexsort([excess, -found])[:, 0]
        going = (found[best] > heights[active] + TOLERANCE * unit) | np.isinf(found[best])
        Z[active], heights[active] = points[best], found[best]
        if not len(active := active[going]):
            break
    leaders = np.arange(k * L) * TRIES + heights.reshape(-1, TRIES).argmax(axis=1)
    Y = densities.predictive.outcomes(Z[leaders])
    return np.where(np.isinf(heights[leaders, None]), np.nan, Y).reshape(k, L, m)


def _starts(
    densities: RowDensities, cutoffs: qt.Matrix, directions: qt.Array
) -> tuple[qt.Array, qt.Matrix]:
    """Return the (k, L, tries, m) best points of runs of the cubature, and the (k, L) scores."""
    starts = np.empty((*cutoffs.shape, TRIES, directions.shape[-1]))
    limits = np.empty(cutoffs.shape)
    for rows, cubature in densities.cubatures():
        profiles = Profiles.note(densities.predictive.memory, densities.X[rows], cubature)
        limits[rows] = thresholds(densities.take(rows), cutoffs[rows], profiles).clip(
            max=LARGEST_SCORE
        )
        Z, scores = cubature.points, cubature.scores[:, None]
        inside = scores <= limits[rows, :, None]
        heights = directions[rows] @ densities.predictive.transform.inverse(Z).mT
        for i, run in enumerate(np.array_split(np.arange(Z.shape[1]), TRIES)):
            highest = np.where(inside[..., run], heights[..., run], -np.inf).argmax(axis=-1)
            picks = np.where(inside[..., run].any(axis=-1), run[highest], scores.argmin(axis=-1))
            starts[rows, :, i] = np.take_along_axis(Z, picks[..., None], axis=1)
    return starts, limits


def _proposals(
    densities: RowDensities, rows: qt.Indices, Z: qt.Matrix, aims: qt.Matrix, limits: qt.Vector
) -> tuple[qt.Array, qt.Vector]:
    """Return (k, s, m) points to try, of which the first is `Z`, and the size of h's gradient.

    With the score's gradient g, h's gradient a, and the Lagrangian's Hessian W, the model's
    highest point is Z + W⁻¹(t a − g), where t² a'W⁻¹a = g'W⁻¹g + 2 (limit − score).
    """
    walls, identity = densities.predictive.fitted_limits, np.eye(Z.shape[1])
    scores, g, W = densities.derivatives(rows, Z)
    near = Z + DIFFERENCE * np.array([-1, 0, 1])[:, None, None]
    down, here, up = aims * densities.predictive.transform.inverse(near)
    a, piled = (up - down) / (2 * DIFFERENCE), walls.censors(Z)
    lower, upper = edges = walls.edges - CLEARANCE * OUTWARDS
    touching = (lower >= Z) | (upper <= Z)
    unit = np.linalg.norm(a, axis=1)
    cost, gain = np.linalg.norm(np.array([g, a]) * ~touching, axis=2)
    price = cost / (gain + CLEARANCE * unit)
    free = ~(piled | (touching & ((price[:, None] * a > g) == (upper <= Z))))
    a, g = a * free, g * free
    W = W - identity * (price[:, None] * (up + down - 2 * here) / DIFFERENCE**2)[:, None]
    # Curvature across the edge leaves the answer as it is, and makes up for heavy tails.
    W = np.where(free[:, None] & free[..., None], W + g[:, None] * g[..., None] / 2, identity)
    values, vectors = np.linalg.eigh(np.nan_to_num(W))
    inverse = vectors / np.abs(values).clip(1e-6)[:, None] @ vectors.mT
    ascent, descent = (inverse @ a[..., None]).mT, (inverse @ g[..., None]).mT
    room = descent @ g[..., None] + 2 * ((limits - scores)[:, None, None] - DEPTHS[:, None])
    steps = np.sqrt(room.clip(0) / (ascent @ a[..., None]).clip(1e-200)) * ascent - descent
    steps = np.hstack([0 * descent, *(share * steps for share in SHARES)])
    return np.where(piled[:, None], Z[:, None], (Z[:, None] + steps).clip(*edges)), unit
