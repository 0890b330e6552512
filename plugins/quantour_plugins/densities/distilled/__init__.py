"""One small network that stands for any density."""

import quantour as qt
from quantour_plugins.densities.distilled.contours import Readout
from quantour_plugins.densities.distilled.density import DistilledDensity
from quantour_plugins.densities.distilled.student import Student

__all__ = ["COMPONENTS", "DistilledDensity"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "distilled": DistilledDensity,
    "distilled_student": Student,
    "contour_readout": Readout,
}
