"""Coverage that holds in finite samples, for any estimator."""

from quantour.calibration.calibrators import Expectation, Tolerance
from quantour.calibration.conformal import Conformal
from quantour.calibration.regions import CrossBox, CrossRegion, Relabelled
from quantour.calibration.scores import Scores
from quantour.part import Part

COMPONENTS: dict[str, type[Part]] = {
    "conformal": Conformal,
    "cross_conformal": CrossRegion,
    "cross_box": CrossBox,
    "expectation": Expectation,
    "tolerance": Tolerance,
    "relabelled": Relabelled,
    "held_out_scores": Scores,
}

__all__ = ["COMPONENTS", "Conformal", "Expectation", "Tolerance"]
