"""Which response makes a row unusual, and in which direction."""

from collections.abc import Callable
from typing import Any

import numpy as np

import quantour as qt
from quantour.predictive import Predictive, RowDensities

# The quantiles one standard deviation either side of a normal's median.
SPREAD = np.array([0.158655, 0.5, 0.841345])
# Beyond this normal score a probability rounds to 0 or 1, and distance must rank the responses.
LARGEST_SCORE = 7.0
# A value that the transform does not take stands this far out on the fitted scale.
FAR = 1e6


def response_centiles(
    view: Callable[[list[int], list[int]], Predictive], X: qt.Matrix, Y: qt.Matrix
) -> qt.Array:
    """Return each response's centile and normal score, alone and given the rest: (2, n, m, 2).

    `view` gives the distribution of some responses given others. Gaps in `Y` stay gaps.
    """
    joint, found = view(list(range(Y.shape[1])), []), np.full((2, *Y.shape, 2), np.nan)
    Z = joint.transform.forward(joint.limits.seat(Y)).clip(-FAR, FAR)
    found[0] = joint.map(_locate, X, np.nan_to_num(Y)) + 0 * Y[..., None]
    for rows, present in qt.gap_patterns(Y):
        for j in present:
            others = [i for i in present if i != j]
            given = np.hstack([X[rows], Z[rows][:, others]])
            found[1, rows, j] = view([j], others).map(_locate, given, Y[rows, j, None])[:, 0]
    return found


def explanation(names: qt.Names, centiles: qt.Vector, found: qt.Array, index: Any) -> Any:
    """Lay out the rows' centiles and `response_centiles` as a data frame."""
    import pandas as pd

    # Responses that move together are each ordinary given the rest, so extremes alone count too.
    (alone, given), scores = found[..., 0], np.hstack(list(found[..., 1]))
    worst, judged = np.nan_to_num(np.abs(scores), nan=-1).argmax(axis=1), ~np.isnan(centiles)
    high, worst = scores[np.arange(len(worst)), worst] > 0, worst % len(names)
    columns: dict[str, Any] = {
        "centile": centiles,
        "reason": np.array([*names, None], dtype=object)[np.where(judged, worst, -1)],
        "direction": np.array(["low", "high", None])[np.where(judged, high, -1)],
    }
    for j, name in enumerate(names):
        columns |= {f"{name}_centile": alone[:, j], f"{name}_given_rest": given[:, j]}
    return pd.DataFrame(columns, index=index)


def _locate(rows: RowDensities, Y: qt.Array) -> qt.Array:
    """Return the centile and the normal score of each response: (k, r, m) -> (k, r, m, 2).

    The centile is P(Y ≤ y). A tied value gets the least extreme score of those that it spans.
    """
    from scipy.special import ndtri

    distributions, seed, found = rows.distributions, rows.predictive.seed, np.empty((*Y.shape, 2))
    cells = np.clip(rows.predictive.limits.cells(Y, rows.predictive.transform), -FAR, FAR)
    for j in range(Y.shape[2]):
        ends = np.sort(cells[..., j], axis=0)
        below, centiles = (distributions.cdf(j, end, seed) for end in cells[..., j])
        lower, middle, upper = distributions.quantile(j, SPREAD, seed).T[..., None]
        scores = ndtri(np.clip(0.5, np.minimum(below, centiles), np.maximum(below, centiles)))
        distances = 2 * (middle.clip(*ends) - middle) / (upper - lower)
        far = np.sign(distances) * LARGEST_SCORE + distances
        found[..., j, 0] = centiles
        found[..., j, 1] = np.where(np.abs(scores) < LARGEST_SCORE, scores, far)
    return found
