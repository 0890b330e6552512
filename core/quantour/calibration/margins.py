"""Measuring fits on the rows that were held out of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.holdout.models import final_step, level_behind, predict_batches, predict_quietly
from quantour.holdout.rows import Rows

TIES_CHECKED = 32
# A margin above this is that of an outcome which the fit takes to be impossible.
IMPOSSIBLE = 1e299


def held_out_margins(fits: Sequence[Any], rows: Rows, folds: Indices) -> tuple[Array, Matrix]:
    """Return the fits' levels, and the (L, n) margins under each row's fold's fit, or NaN."""
    margins = np.empty((0, len(rows)))
    for fold, fit in enumerate(fits):
        held = folds == fold
        if not held.any():
            continue
        level, found = _margins(fit, rows.take(held))
        ruled_out = found > IMPOSSIBLE
        if ruled_out.any() and hasattr(final_step(fit), "admit"):
            # These rows disprove a limit that the fit learnt. They stay the worst, as a new row
            # beyond a limit would be, but need no longer make the regions infinite.
            final_step(fit).admit(rows.values[held])
            found = _margins(fit, rows.take(held))[1]
            worst = np.where(found > IMPOSSIBLE, -np.inf, found).max(axis=1, keepdims=True)
            found = np.where(ruled_out, np.maximum(found, worst), found)
        if not margins.size:
            margins = np.full((len(found), len(rows)), np.nan)
        margins[:, held] = found
    return level, margins


def _margins(fit: Any, rows: Rows) -> tuple[Array, Matrix]:
    pieces = []
    for batch, region in predict_batches(fit, rows):
        pieces.append(np.atleast_2d(region.margin(batch.values)))
    margins = np.hstack(pieces)
    if np.isnan(margins).any():
        raise ValueError(f"The regions of {type(fit).__name__} have margins that are NaN.")
    return level_behind(region, fit), margins


def rounding_allowance(
    fit: Any, rows: Rows, margins: Matrix, sources: Indices, thresholds: Matrix
) -> Vector:
    """Return what to add to the thresholds so that a margin equal to one stays inside.

    ``expand(t)`` may round the wrong way, and with tied margins many rows would fall out at once.

    Parameters
    ----------
    margins : (L, n) array
    sources : (K,) array of int
        The fitted level behind each calibrated one.
    thresholds : (K, n) array

    Returns
    -------
    (L,) array
    """
    allowance = np.zeros(len(margins))
    on_edge = (margins[sources] == thresholds) & np.isfinite(thresholds)
    edges = [np.flatnonzero(edge)[:TIES_CHECKED] for edge in on_edge]
    chosen = np.unique(np.concatenate(edges))
    if not len(chosen):
        return allowance
    tested = rows.take(chosen)
    regions = predict_quietly(fit, tested.X).batched()
    for source, edge, threshold in zip(sources, edges, thresholds, strict=True):
        if not len(edge):
            continue
        at = np.searchsorted(chosen, edge)
        region = regions.take(source, 0 if rows.X is None else at)
        points = tested.values[at]
        t = threshold[edge[0] if rows.X is None else edge]
        # Measured afresh, in case the estimator's predictions are themselves random.
        due = region.margin(points) <= t + 1e-12 * np.abs(t)
        step = np.spacing(np.abs(t).max() or np.finfo(float).eps)
        for _ in range(64):
            if region.expand(t + allowance[source]).contains(points)[due].all():
                break
            allowance[source] = step = 4 * max(step, allowance[source])
        else:
            raise ValueError(
                f"{type(region).__name__}.expand(t) must hold every point whose margin is at "
                "most t, but it does not."
            )
    return allowance
