"""Optimal transport between weighted rows and points that fill the unit ball."""

import functools

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import betaincinv
from scipy.stats import qmc

import quantour as qt

# A matching costs the cube of its size, so a large sample is dealt out to several.
TARGETS, FEWEST_MATCHINGS, MOST_MATCHINGS = 512, 2, 16


@functools.lru_cache(maxsize=8)
def ball_points(m: int, count: int) -> qt.Matrix:
    """Return evenly spread points, in opposite pairs, whose radius and direction are uniform."""
    cube = qmc.Sobol(m, rng=0).random(count // 2).clip(1e-9)
    # Each coordinate of a direction is a Beta share of the length that the earlier ones leave.
    shapes = np.arange(m - 1, 0, -1) / 2
    cosines = 2 * betaincinv(shapes, shapes, cube[:, 1:]) - 1
    half = np.column_stack([cube[:, 0], np.sqrt(1 - cosines**2)]).cumprod(axis=1)
    half[:, :-1] *= cosines
    return np.vstack([half, -half])


def match(Z: qt.Matrix, weights: qt.Vector) -> tuple[qt.Matrix, qt.Vector]:
    """Return targets u and their potentials φ: a row z goes where z'u − φ is greatest."""
    targets = ball_points(Z.shape[1], TARGETS)
    count = int(np.clip(np.ceil(len(Z) / TARGETS), FEWEST_MATCHINGS, MOST_MATCHINGS))
    # Systematic sampling from the centre outwards. The irrational start keeps clear of rounding.
    order = np.linalg.norm(Z, axis=1).argsort(kind="stable")
    shares = (np.arange(count * TARGETS) + 0.5**0.5) / (count * TARGETS)
    drawn = Z[order[weights[order].cumsum().searchsorted(shares * weights.sum())]]
    found = [(targets**2).sum(axis=1)]
    for i in range(count):
        found.append(_potentials(drawn[i::count], targets, found[-1]))
    return targets, np.mean(found[1:], axis=0)


def _potentials(Z: qt.Matrix, targets: qt.Matrix, guess: qt.Vector) -> qt.Vector:
    """Solve one assignment, and return the midpoint of its extreme dual solutions.

    With zᵢ matched to uᵢ, a solution has φᵢ − φⱼ ≤ zᵢ'(uᵢ − uⱼ), so shortest paths bound it.
    """
    # A guess at the potentials changes no matching, but shortens the search for it.
    gains = Z @ targets.T
    gains = gains[linear_sum_assignment(guess - gains)[1].argsort()]
    lengths = gains.diagonal()[:, None] - gains
    center = int(np.linalg.norm(targets, axis=1).argmin())
    return (_distances(lengths.T.copy(), center) - _distances(lengths, center)) / 2


def _distances(lengths: qt.Matrix, start: int) -> qt.Vector:
    """Bellman and Ford's shortest paths. SciPy's refuse the cycles of −1e-16 that ties leave."""
    distances, changed = lengths[start], np.arange(len(lengths))
    for _ in lengths:
        shorter = (distances[changed, None] + lengths[changed]).min(axis=0)
        changed, distances = np.flatnonzero(shorter < distances - 1e-9), shorter.clip(max=distances)
        if not len(changed):
            break
    return distances
