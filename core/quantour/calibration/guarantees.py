"""What a calibrated fit covers, in words."""

import math
from typing import TYPE_CHECKING

import numpy as np

from quantour.calibration.scores import IMPOSSIBLE
from quantour.holdout.rows import Rows
from quantour.repeats import Related

if TYPE_CHECKING:
    from quantour.calibration.conformal import Conformal


def guarantee(model: "Conformal", rows: Rows, related: Related) -> str:
    """State the guarantee that these rows, their split and the calibrator give, and no more."""
    levels, rule = model.level_.ravel(), model.calibrator_
    size = min(scores.size for scores in model.scores_)
    if model.cross_fitted_:
        floors = (2 * levels - 1 - math.sqrt(2 / size)).clip(0)
        pairs = zip(levels, np.floor(100 * floors) / 100, strict=True)
        claims = [
            f"at least {floor:g} on average, and near {level:.15g} in practice"
            for level, floor in pairs
        ]
    else:
        claims = [rule.guarantee(size, level) for level in levels.tolist()]
        if max(s.thresholds(rule, levels).max() for s in model.scores_) > IMPOSSIBLE:
            claims[-1] += (
                ", but by a region without bounds: too many held-out rows lie beyond a limit that "
                "the fit took from the other rows. State the limits with support="
            )
    claim = "; ".join(claims if len(claims) <= 3 else [claims[0], "…", claims[-1]])
    if model.by is not None:
        claim += f", within each {model.by!r}"
    sizes = np.bincount(related.units)
    if rows.weighted:
        cause = "the rows are weighted"
    elif related.reason:
        cause = "related rows were found, not given"
    elif np.ptp(sizes) and model.group_weights != "equal":
        cause = "the groups differ in size"
    else:
        return claim + ", for a row of a new group" * bool(sizes.max() > 1)
    return f"{claim.replace('at least', 'about')}; there is no exact bound, as {cause}"
