"""Built-in weightings."""

import quantour as qt
from quantour_plugins.weightings.forest import ForestWeights
from quantour_plugins.weightings.nearest import KNearest
from quantour_plugins.weightings.smoothing import Epanechnikov, GaussianKernel

__all__ = ["Epanechnikov", "ForestWeights", "GaussianKernel", "KNearest"]


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    return {
        "epanechnikov": Epanechnikov,
        "gaussian": GaussianKernel,
        "knn": KNearest,
        "forest": ForestWeights,
    }
