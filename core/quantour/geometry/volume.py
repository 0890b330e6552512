"""The volume of any region, by counting quasi-random points in its bounding box.

A region that is thin, or has many dimensions, fills too little of its box for that. It is then
sampled from a normal distribution that closes in on it (Rubinstein's cross-entropy method).
"""

import functools
import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.inputs.sample import effective_size, weighted_moments
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from quantour.interfaces.region import Region

FEWEST_HITS, MOST_ROUNDS = 400, 60
# Each round keeps at least this share of its points: those with the lowest margins.
KEPT = 0.1


@functools.cache
def _unit_points(m: int) -> Matrix:
    from scipy.stats import qmc

    # A round region fills less of its box with each dimension, so it needs more points.
    return qmc.Sobol(m, rng=0).random_base2(min(11 + m, 16))


@functools.cache
def _normal_points(m: int) -> Matrix:
    from scipy.special import ndtri

    return ndtri(_unit_points(m)[: 2 ** min(12 + m // 4, 16)].clip(1e-12))


def count_log_volume(region: "Region", thrift: int = 1) -> Array:
    """Return the log volumes of an (L, n) region; an unbounded one counts as infinite.

    A region whose margins are costly may ask for `thrift` times fewer points, a power of 2.
    """
    lower, upper = region.compute_bounds()
    unit = _unit_points(lower.shape[-1])
    unit = unit[: len(unit) // thrift]
    columns = unit.T.copy()
    empty = ~(lower < upper).all(axis=-1)
    unbounded = ~empty & ~(np.isfinite(lower) & np.isfinite(upper)).all(axis=-1)
    settled = np.asarray(empty | unbounded)[..., None]
    lower, upper = np.where(settled, 0, lower), np.where(settled, 1, upper)

    def count(task: tuple[int, slice]) -> Vector:
        start, end = lower[task][:, None], upper[task][:, None]
        # Each response's values lie together, so that NumPy's inner loops are long.
        points = np.add(start.mT, (end - start).mT * columns, order="C").mT
        return (region.take([task[0]], task[1]).compute_margin(points[None])[0] <= 0).mean(axis=1)

    tasks = itertools.product(range(len(region)), batches(region.shape[1], unit.size, 2**17))
    share = np.concatenate(parallel_map(count, tasks)).reshape(region.shape)
    with np.errstate(divide="ignore"):
        log_volume = np.log(share) + np.log(upper - lower).sum(axis=-1)
    scarce = (share * len(unit) < FEWEST_HITS / thrift**0.5) & ~settled[..., 0]
    for level, row in np.argwhere(scarce):
        single, hits = region.take([level], [row]), share[level, row] * len(unit)
        estimate, worth = _close_in(single, lower[level, row], upper[level, row])
        if worth > hits:
            log_volume[level, row] = estimate
    return np.select([empty, unbounded], [-np.inf, np.inf], log_volume)


def _close_in(region: "Region", lower: Vector, upper: Vector) -> tuple[float, float]:
    """Return a (1, 1) region's log volume, and the effective number of hits behind it."""
    m, best, previous, rounds_inside = len(lower), (-np.inf, 0.0), np.inf, 0
    normal = _normal_points(m)
    log_weights = ((normal**2).sum(axis=1) + m * math.log(2 * math.pi)) / 2 - math.log(len(normal))
    center, root = (lower + upper) / 2, np.diag(upper - lower) / 3
    for _ in range(MOST_ROUNDS):
        margins = region.compute_margin((center + normal @ root.T)[None, None])[0, 0]
        weights = np.exp(log_weights - log_weights.max())
        if (inside := margins <= 0).any():
            scale = log_weights.max() + np.log(root.diagonal()).sum()
            best = (scale + math.log(weights[inside].sum()), effective_size(weights[inside]))
        cutoff = max(float(np.quantile(margins, KEPT, method="lower")), 0)
        rounds_inside += cutoff == 0
        if rounds_inside == 4 or 0 < previous <= cutoff:
            break
        kept, previous = margins <= cutoff, cutoff
        # Capped, so that a few far points cannot flatten the next distribution.
        weights = np.minimum(weights[kept], np.quantile(weights[kept], 0.8))
        mean, covariance = weighted_moments(normal[kept], weights)
        center = center + root @ mean
        root = root @ np.linalg.cholesky(covariance * (1 + 1 / m) + 1e-6 * np.eye(m))
    return best
