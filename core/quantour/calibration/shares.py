"""How many of a fitted model's rows its calibration rests on."""

from typing import Any

from quantour.calibration.conformal import Conformal
from quantour.holdout import models
from quantour.holdout.rows import Rows
from quantour.holdout.splits import check_share
from quantour.holdout.wrapper import Wrapper


def calibration_share(model: Any, rows: Rows) -> float | None:
    """Return the share of the training `rows` that set the thresholds; None if uncalibrated."""
    step = models.final_step(model)
    if not isinstance(step, Conformal):
        return calibration_share(step.inner, rows) if isinstance(step, Wrapper) else None
    if step.cross_fitted_ or step.prefit:
        return 1
    return check_share(step.calibration_size, "calibration_size", rows.units().max() + 1)
