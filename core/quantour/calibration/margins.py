"""Measuring fits on the rows that were held out of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quantour.arrays import Array, Indices, Matrix
from quantour.holdout.models import level_behind, predict_batches
from quantour.holdout.rows import Rows
from quantour.interfaces.region import Region

CHECKED_ROWS = 16


def held_out_margins(fits: Sequence[Any], rows: Rows, folds: Indices) -> tuple[Array, Matrix]:
    """Return the fits' levels, and the (L, n) margins under each row's fold's fit, or NaN."""
    margins = np.empty((0, len(rows)))
    for fold in np.unique(folds[folds >= 0]):
        fit, pieces = fits[fold], []
        for batch, region in predict_batches(fit, rows.take(folds == fold)):
            pieces.append(np.atleast_2d(region.margin(batch.outcomes, gaps=True)))
            if np.isnan(pieces[-1]).any():
                raise ValueError(f"The regions of {type(fit).__name__} have margins that are NaN.")
        if not margins.size:
            margins = np.full((len(pieces[0]), len(rows)), np.nan)
        margins[:, folds == fold] = np.hstack(pieces)
    _require_expansion(region, np.nan_to_num(batch.values))
    return level_behind(region, fit), margins


def _require_expansion(region: Region, Y: Matrix) -> None:
    """Refuse a region that does not grow to hold points, as the guarantee rests on that."""
    Y = Y[:CHECKED_ROWS]
    region = region.batched().take(0, 0 if region.n_rows is None else slice(len(Y)))
    t = np.quantile(margins := region.margin(Y), 0.75, method="higher")
    if (
        abs(t) < 1e299
        and not region.expand(t + 1e-6 * (1 + abs(t))).contains(Y)[margins <= t].all()
    ):
        raise ValueError(
            f"{type(region).__name__}.expand(t) must hold every point whose margin is at most t, "
            "but it does not."
        )
