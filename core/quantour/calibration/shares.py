"""How many of a fitted model's rows its calibration rests on."""

from typing import Any

from quantour.calibration.conformal import Conformal
from quantour.holdout.layers import layers
from quantour.holdout.rows import Rows
from quantour.holdout.splits import check_share


def calibration_share(model: Any, rows: Rows) -> float | None:
    """Return the share of the training `rows` that set the thresholds; None if uncalibrated."""
    fitted = (s for s in layers(model) if isinstance(s, Conformal) and s.__sklearn_is_fitted__())
    if (step := next(fitted, None)) is None:
        return None
    if step.cross_fitted_ or step.prefit:
        return 1
    if isinstance(step.calibration_size, float):
        return step.calibration_size
    return check_share(step.calibration_size, "calibration_size", rows.units().max() + 1)
