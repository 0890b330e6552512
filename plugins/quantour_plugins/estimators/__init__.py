"""Built-in estimators."""

import quantour as qt
from quantour_plugins.estimators import around, online
from quantour_plugins.estimators.band import Band
from quantour_plugins.estimators.elliptical import EllipticalQuantile, OutlierRule, SizeCurve
from quantour_plugins.estimators.local import LocalQuantile
from quantour_plugins.estimators.rivals import BoxQuantile, ConditionalQuantile, DirectionalQuantile
from quantour_plugins.estimators.superlevel import SuperlevelQuantile
from quantour_plugins.estimators.superlevel.averaged import AveragedDensity
from quantour_plugins.estimators.superlevel.own_scale import StandardisedDensity
from quantour_plugins.estimators.transformed import Transformed
from quantour_plugins.estimators.transport import RankMap, TransportQuantile, TransportRegion


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "elliptical": EllipticalQuantile,
        "size_curve": SizeCurve,
        "outlier_rule": OutlierRule,
        "local": LocalQuantile,
        "box": BoxQuantile,
        "directional": DirectionalQuantile,
        "conditional": ConditionalQuantile,
        "transport": TransportQuantile,
        "transport_region": TransportRegion,
        "rank_map": RankMap,
        "transformed": Transformed,
        "superlevel": SuperlevelQuantile,
        "standardised_density": StandardisedDensity,
        "averaged_density": AveragedDensity,
        "band": Band,
        **around.COMPONENTS,
        **online.COMPONENTS,
    }
