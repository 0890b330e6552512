"""Built-in estimators."""

import quantour as qt
from quantour_plugins.estimators import superlevel
from quantour_plugins.estimators.box import BoxQuantile
from quantour_plugins.estimators.conditional import ConditionalQuantile
from quantour_plugins.estimators.directional import DirectionalQuantile
from quantour_plugins.estimators.elliptical import EllipticalQuantile, SizeCurve
from quantour_plugins.estimators.local import LocalQuantile


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "elliptical": EllipticalQuantile,
        "size_curve": SizeCurve,
        "local": LocalQuantile,
        "box": BoxQuantile,
        "directional": DirectionalQuantile,
        "conditional": ConditionalQuantile,
        **superlevel.COMPONENTS,
    }
