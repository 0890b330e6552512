"""Built-in estimators."""

import quantour as qt
from quantour_plugins.estimators.elliptical import EllipticalQuantile, SizeCurve


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "elliptical": EllipticalQuantile,
        "size_curve": SizeCurve,
    }
