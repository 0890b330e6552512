"""What a calibrated fit covers, in words."""

import math
from collections.abc import Sequence

import numpy as np

from quantour.arrays import Vector
from quantour.calibration.scores import IMPOSSIBLE, Scores
from quantour.holdout.rows import Rows
from quantour.interfaces.calibrator import Calibrator
from quantour.repeats import Related


def exact_claim(
    rule: Calibrator, scores: Sequence[Scores], levels: Vector, by: str | int | None
) -> str:
    """State the guarantee that the calibrator gives with these scores, if rows are exchangeable."""
    size = min(category.size for category in scores)
    if scores[0].n_folds > 1:
        floors = (2 * levels - 1 - math.sqrt(2 / size)).clip(0)
        pairs = zip(levels, np.floor(100 * floors) / 100, strict=True)
        claims = [
            f"at least {floor:g} on average, and near {level:.15g} in practice"
            for level, floor in pairs
        ]
    else:
        claims = [rule.guarantee(size, level) for level in levels.tolist()]
        if max(s.thresholds(rule, levels).max() for s in scores) > IMPOSSIBLE:
            claims[-1] += (
                ", but by a region without bounds: too many held-out rows lie beyond a limit that "
                "the fit took from the other rows. State the limits with support="
            )
    claim = "; ".join(claims if len(claims) <= 3 else [claims[0], "…", claims[-1]])
    return claim if by is None else f"{claim}, within each {by!r}"


def qualified(claim: str, rows: Rows, related: Related, equal_groups: bool) -> str:
    """Weaken a claim to what these rows' weights and groups allow."""
    sizes = np.bincount(related.units)
    if rows.weighted:
        cause = "the rows are weighted"
    elif related.reason:
        cause = "related rows were found, not given"
    elif np.ptp(sizes) and not equal_groups:
        cause = "the groups differ in size"
    else:
        return claim + ", for a row of a new group" * bool(sizes.max() > 1)
    return f"{claim.replace('at least', 'about')}; there is no exact bound, as {cause}"
