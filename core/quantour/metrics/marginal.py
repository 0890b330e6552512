"""Coverage and size, averaged over all rows."""

from typing import Any

import numpy as np
from scipy import special

from quantour.arrays import Array, Mask, Vector
from quantour.inputs.sample import check_weights, effective_size
from quantour.inputs.settings import check_level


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
    inside: Any, sample_weight: Any = None, confidence: float = 0.95
) -> tuple[Array, Array]:
    """Return the Clopper–Pearson interval of `coverage`, at Kish's effective number of rows."""
    inside, weights = check_inside(inside, sample_weight)
    size, tail = effective_size(weights), (1 - check_level(confidence, "confidence")) / 2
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
    if not hasattr(inside, "contains"):
        mask = np.asarray(inside)
        if (
            mask.ndim in (1, 2)
            and mask.size
            and (mask.dtype == bool or np.isin(mask, (0, 1)).all())
        ):
            return mask.astype(bool, copy=False), check_weights(sample_weight, mask.shape[-1])
    raise ValueError("inside must be Booleans of shape (n,) or (L, n), as from region.contains(Y).")


def _check_log_volume(log_volume: Any, sample_weight: Any) -> tuple[Array, Vector]:
    if not hasattr(log_volume, "contains"):
        values = np.atleast_1d(np.asarray(log_volume, dtype=float))
        if values.ndim <= 2 and values.size and not np.isnan(values).any():
            weights = check_weights(sample_weight, values.shape[-1])
            return values[..., weights > 0], weights[weights > 0]
    raise ValueError("log_volume must be of shape (n,) or (L, n), as from region.log_volume().")
