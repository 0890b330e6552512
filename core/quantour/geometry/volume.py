"""The volume of any region, by counting quasi-random points in its bounding box.

A region that is thin, or has many dimensions, fills too little of its box for that. It is then
sampled from a normal distribution that closes in on it (Rubinstein's cross-entropy method).
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.geometry.ellipsoidal import are_wide_ellipsoids, weighted_log_volume
from quantour.inputs.sample import weighted_moments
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


def count_log_volume(
    region: "Region", thrift: int = 1, log_weight: Callable[[Array], Array] | None = None
) -> Array:
    """Return the log volumes of an (L, n) region; an unbounded one counts as infinite.

    A region whose margins are costly may ask for `thrift` times fewer points, a power of 2. With
    `log_weight`, a function of (..., m) points such as a log Jacobian, that is integrated instead.
    """
    if log_weight is not None and are_wide_ellipsoids([region]):
        return weighted_log_volume(region, log_weight)
    lower, upper = region.compute_bounds()
    unit = _unit_points(lower.shape[-1])
    unit = unit[: len(unit) // thrift]
    columns = unit.T.copy()
    empty = ~(lower < upper).all(axis=-1)
    unbounded = ~empty & ~(np.isfinite(lower) & np.isfinite(upper)).all(axis=-1)
    settled = np.asarray(empty | unbounded)[..., None]
    lower, upper = np.where(settled, 0, lower), np.where(settled, 1, upper)

    def count(task: tuple[int, slice]) -> Matrix:
        start, end = lower[task][:, None], upper[task][:, None]
        # Each response's values lie together, so that NumPy's inner loops are long.
        points = np.add(start.mT, (end - start).mT * columns, order="C").mT
        inside = region.take([task[0]], task[1]).compute_margin(points[None])[0] <= 0
        return _integrate(inside, None if log_weight is None else log_weight(points))

    tasks = itertools.product(range(len(region)), batches(region.shape[1], unit.size, 2**17))
    log_mean, hits = np.hstack(parallel_map(count, tasks)).reshape(2, *region.shape)
    log_volume = log_mean + np.log(upper - lower).sum(axis=-1)
    scarce = (hits < FEWEST_HITS / thrift**0.5) & ~settled[..., 0]
    for level, row in np.argwhere(scarce):
        single = region.take([level], [row])
        estimate, worth = _close_in(single, lower[level, row], upper[level, row], log_weight)
        if worth > hits[level, row]:
            log_volume[level, row] = estimate
    return np.select([empty, unbounded], [-np.inf, np.inf], log_volume)


def _integrate(inside: Mask, logs: Array | None) -> Matrix:
    """Return the log mean of the weights inside, and their effective number: (2, k)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if logs is None:
            return np.array([np.log(inside.mean(axis=1)), inside.sum(axis=1)])
        top = logs.max(axis=1, where=inside, initial=-1e300)
        weights = np.exp(np.where(inside, logs - top[:, None], -np.inf))
        hits = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
        return np.array([top + np.log(weights.mean(axis=1)), np.nan_to_num(hits)])


def _close_in(
    region: "Region", lower: Vector, upper: Vector, log_weight: Callable[[Array], Array] | None
) -> tuple[float, float]:
    """Return a (1, 1) region's log volume, and the effective number of hits behind it."""
    m, best, previous, rounds_inside = len(lower), (-np.inf, 0.0), np.inf, 0
    normal = _normal_points(m)
    rarities = ((normal**2).sum(axis=1) + m * math.log(2 * math.pi)) / 2
    center, root = (lower + upper) / 2, np.diag(upper - lower) / 3
    for _ in range(MOST_ROUNDS):
        points = center + normal @ root.T
        margins = region.compute_margin(points[None, None])[0, 0]
        logs = rarities if log_weight is None else rarities + log_weight(points)
        if (inside := margins <= 0).any():
            log_mean, hits = _integrate(inside[None], logs[None])[:, 0]
            best = (log_mean + np.log(root.diagonal()).sum(), hits)
        cutoff = max(float(np.quantile(margins, KEPT, method="lower")), 0)
        rounds_inside += cutoff == 0
        if rounds_inside == 4 or 0 < previous <= cutoff:
            break
        kept, previous = margins <= cutoff, cutoff
        # Capped, so that a few far points cannot flatten the next distribution.
        weights = np.exp(logs[kept] - logs[kept].max())
        weights = np.minimum(weights, np.quantile(weights, 0.8))
        mean, covariance = weighted_moments(normal[kept], weights)
        center = center + root @ mean
        root = root @ np.linalg.cholesky(covariance * (1 + 1 / m) + 1e-6 * np.eye(m))
    return best
