"""Regions around a user's own predictions."""

import quantour as qt
from quantour_plugins.estimators.around.estimator import Around
from quantour_plugins.estimators.around.offset import OffsetDensity, OffsetSuperlevel
from quantour_plugins.estimators.around.spread import SpreadLaw

__all__ = ["COMPONENTS", "Around"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "around": Around,
    "offset_superlevel": OffsetSuperlevel,
    "offset_density": OffsetDensity,
    "spread_law": SpreadLaw,
}
