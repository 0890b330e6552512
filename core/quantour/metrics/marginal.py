"""Coverage and size, averaged over all rows."""

from typing import Any

import numpy as np
from scipy import special

from quantour.arrays import Array, Indices, Mask, Vector
from quantour.inputs.labels import check_aligned
from quantour.inputs.sample import check_weights, effective_size
from quantour.inputs.settings import check_level
from quantour.inputs.training import check_groups
from quantour.interfaces.region import Region


def coverage(inside: Any, sample_weight: Any = None) -> Array:
    """Return the weighted share of rows that are inside.

    Examples
    --------
    >>> print(coverage([True, True, False], sample_weight=[1, 2, 1]))
    0.75
    """
    inside, weights = check_inside(inside, sample_weight)
    return np.average(inside, axis=-1, weights=weights)


def coverage_interval(
    inside: Any, sample_weight: Any = None, confidence: float = 0.95, groups: Any = None
) -> tuple[Array, Array]:
    """Return the Clopper–Pearson interval of `coverage`, at Kish's effective number of rows.

    With `groups`, whose rows may be related, the number comes from how much the groups' coverages
    differ (Korn and Graubard, 1998).

    Examples
    --------
    >>> inside = np.repeat([True] * 9 + [False], 100)
    >>> np.round(coverage_interval(inside), 2)
    array([0.88, 0.92])
    >>> np.round(coverage_interval(inside, groups=np.arange(1000) // 100), 2)
    array([0.55, 1.  ])
    """
    check_aligned(inside=inside, sample_weight=sample_weight, groups=groups)
    inside, weights = check_inside(inside, sample_weight)
    tail = (1 - check_level(confidence, "confidence")) / 2
    size: Any = effective_size(weights)
    if (codes := check_groups(groups, len(weights))) is not None:
        size = _clustered_size(inside, weights, codes, tail)
    hits, misses = size * coverage(inside, weights), size * coverage(~inside, weights)
    lower = np.where(hits > 0, special.betaincinv(hits, misses + 1, tail), 0)
    upper = np.where(misses > 0, special.betaincinv(hits + 1, misses, 1 - tail), 1)
    return lower[()], upper[()]


def mean_log_volume(log_volume: Any, sample_weight: Any = None) -> Array:
    """Return the mean over the regions that are not empty, so read it with `empty_share`."""
    values, weights = _check_log_volume(log_volume, sample_weight)
    filled = values > -np.inf
    total, weight = np.where(filled, values, 0) @ weights, filled @ weights
    return np.divide(total, weight, out=np.full(weight.shape, -np.inf), where=weight > 0)[()]


def mean_volume(log_volume: Any, sample_weight: Any = None) -> Array:
    """Return the mean volume over all regions."""
    values, weights = _check_log_volume(log_volume, sample_weight)
    with np.errstate(over="ignore"):
        return np.average(np.exp(values), axis=-1, weights=weights)


def empty_share(log_volume: Any, sample_weight: Any = None) -> Array:
    """Return the weighted share of regions that have no volume."""
    values, weights = _check_log_volume(log_volume, sample_weight)
    return np.average(values == -np.inf, axis=-1, weights=weights)


def check_inside(inside: Any, sample_weight: Any) -> tuple[Mask, Vector]:
    """Return an (n,) or (L, n) mask and its rows' weights."""
    check_aligned(inside=inside, sample_weight=sample_weight)
    if not isinstance(inside, Region):
        mask = np.asarray(inside)
        if (
            mask.ndim in (1, 2)
            and mask.size
            and (mask.dtype == bool or np.isin(mask, (0, 1)).all())
        ):
            return mask.astype(bool, copy=False), check_weights(sample_weight, mask.shape[-1])
    raise ValueError("inside must be Booleans of shape (n,) or (L, n), as from region.contains(Y).")


def _clustered_size(inside: Mask, weights: Vector, groups: Indices, tail: Array) -> Array:
    """Return the number of independent rows that would estimate each coverage as precisely."""
    totals = np.bincount(groups, weights).astype(float)
    fewest, most = effective_size(totals), effective_size(weights)
    if fewest < 2:
        return np.full(inside.shape[:-1], fewest)
    share = coverage(inside, weights)
    hits = np.apply_along_axis(lambda row: np.bincount(groups, weights * row), -1, inside)
    errors = (hits - share[..., None] * totals) / totals.sum()
    variance = (errors**2).sum(axis=-1) * fewest / (fewest - 1)
    # The variance is itself estimated, from the groups alone.
    variance *= (special.stdtrit(fewest - 1, tail) / special.stdtrit(max(most - 1, 1), tail)) ** 2
    # Where every row is inside, nothing shows how alike a group's rows are, so assume the worst.
    return np.clip(share * (1 - share) / (variance + 1e-300), fewest, max(most, fewest))


def _check_log_volume(log_volume: Any, sample_weight: Any) -> tuple[Array, Vector]:
    check_aligned(log_volume=log_volume, sample_weight=sample_weight)
    if not isinstance(log_volume, Region):
        values = np.atleast_1d(np.asarray(log_volume, dtype=float))
        if values.ndim <= 2 and values.size and not np.isnan(values).any():
            weights = check_weights(sample_weight, values.shape[-1])
            return values[..., weights > 0], weights[weights > 0]
    raise ValueError("log_volume must be of shape (n,) or (L, n), as from region.log_volume().")
