"""Superlevel-set quantiles (Camehl, Fok and Gruber), for any conditional density."""

import quantour as qt
from quantour_plugins.estimators.superlevel.estimator import SuperlevelQuantile
from quantour_plugins.regions.level_sets.limits import Limits
from quantour_plugins.regions.level_sets.predictive import Predictive
from quantour_plugins.regions.level_sets.transform import Transform

__all__ = ["COMPONENTS", "SuperlevelQuantile"]

COMPONENTS: dict[str, type[qt.Part]] = {
    "superlevel": SuperlevelQuantile,
    "transform": Transform,
    "limits": Limits,
    "predictive": Predictive,
}
