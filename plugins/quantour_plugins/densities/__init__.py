"""Built-in densities."""

import quantour as qt
from quantour_plugins.densities import gibbs, stacked
from quantour_plugins.densities.em import EMMixture
from quantour_plugins.densities.gibbs import GibbsMixture, MixturePrior
from quantour_plugins.densities.kde import KernelDensity
from quantour_plugins.densities.stacked import (
    BoostedDensity,
    NeighbourDensity,
    NetworkDensity,
    ShrunkenMixture,
    StackedDensity,
)

__all__ = [
    "BoostedDensity",
    "EMMixture",
    "GibbsMixture",
    "KernelDensity",
    "MixturePrior",
    "NeighbourDensity",
    "NetworkDensity",
    "ShrunkenMixture",
    "StackedDensity",
]


@qt.hookimpl
def quantour_components() -> dict[str, type[qt.Part]]:
    own: dict[str, type[qt.Part]] = {"em": EMMixture, "kde": KernelDensity}
    return own | gibbs.COMPONENTS | stacked.COMPONENTS
