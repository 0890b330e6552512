"""Which response makes a row unusual, and in which direction."""

from collections.abc import Callable
from typing import Any

import numpy as np

import quantour as qt
from quantour.predictive import Predictive

# The quantiles one standard deviation either side of a normal's median.
SPREAD = np.array([0.158655, 0.5, 0.841345])
# Beyond this normal score a probability rounds to 0 or 1, and distance must rank the responses.
LARGEST_SCORE = 7.0
# A value that the transform does not take stands this far out on the fitted scale.
FAR = 1e6


def response_centiles(
    view: Callable[[list[int], list[int]], Predictive], X: qt.Matrix, Y: qt.Matrix
) -> qt.Array:
    """Return each response's centile alone and given the rest, and how extreme that is: (3, n, m).

    `view` gives the distribution of some responses given others. Gaps in `Y` stay gaps.
    """
    joint, found = view(list(range(Y.shape[1])), []), np.full((3, *Y.shape), np.nan)
    Z = joint.transform.forward(joint.limits.seat(Y)).clip(-FAR, FAR)
    found[0] = joint.map(_alone, X, np.nan_to_num(Z)) + 0 * Y
    for rows, present in qt.gap_patterns(Y):
        for j in present:
            others = [i for i in present if i != j]
            given = np.hstack([X[rows], Z[rows][:, others]])
            found[1:, rows, j] = view([j], others).map(_given, given, Z[rows, j]).T
    lower, upper = joint.limits.ends
    for beyond, centile in (lower > Y, 0), (upper < Y, 1):
        found[:, beyond] = [[centile], [centile], [np.inf]]
    return found


def explanation(names: qt.Names, centiles: qt.Vector, found: qt.Array, index: Any) -> Any:
    """Lay out the rows' centiles and `response_centiles` as a data frame."""
    import pandas as pd

    alone, given, extremes = found
    worst, judged = np.nan_to_num(extremes, nan=-1).argmax(axis=1), ~np.isnan(centiles)
    high = given[np.arange(len(worst)), worst] > 0.5
    columns: dict[str, Any] = {
        "centile": centiles,
        "reason": np.array([*names, None], dtype=object)[np.where(judged, worst, -1)],
        "direction": np.array(["low", "high", None])[np.where(judged, high, -1)],
    }
    for j, name in enumerate(names):
        columns |= {f"{name}_centile": alone[:, j], f"{name}_given_rest": given[:, j]}
    return pd.DataFrame(columns, index=index)


def _alone(rows: Any, Z: qt.Array) -> qt.Array:
    cdf, seed = rows.distributions.cdf, rows.predictive.seed
    return np.stack([cdf(j, Z[..., j], seed) for j in range(Z.shape[2])], axis=2)


def _given(rows: Any, Z: qt.Matrix) -> qt.Array:
    from scipy.special import ndtri

    centiles = rows.distributions.cdf(0, Z, rows.predictive.seed)
    lower, middle, upper = rows.distributions.quantile(0, SPREAD, rows.predictive.seed).T[..., None]
    scores, distances = np.abs(ndtri(centiles)), 2 * np.abs(Z - middle) / (upper - lower)
    return np.stack(
        [centiles, np.where(scores < LARGEST_SCORE, scores, LARGEST_SCORE + distances)], 2
    )
