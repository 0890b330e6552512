"""The stacked density and its built-in members."""

import quantour as qt
from quantour_plugins.densities.stacked.boosted.density import BoostedDensity, Booster
from quantour_plugins.densities.stacked.neighbours.density import NeighbourDensity
from quantour_plugins.densities.stacked.neighbours.index import LeafIndex
from quantour_plugins.densities.stacked.neighbours.kriging import Kriging
from quantour_plugins.densities.stacked.neighbours.regression import NeighbourRegression
from quantour_plugins.densities.stacked.network.density import NetworkDensity
from quantour_plugins.densities.stacked.network.hats import Hats
from quantour_plugins.densities.stacked.network.perceptron import Perceptron
from quantour_plugins.densities.stacked.pool import ConditionedPool
from quantour_plugins.densities.stacked.shrunken_mixture import ShrunkenMixture
from quantour_plugins.densities.stacked.shrunken_student import ShrunkenStudent
from quantour_plugins.densities.stacked.stack import StackedDensity
from quantour_plugins.densities.stacked.trend import Trend

__all__ = [
    "COMPONENTS",
    "BoostedDensity",
    "NeighbourDensity",
    "NetworkDensity",
    "ShrunkenMixture",
    "ShrunkenStudent",
    "StackedDensity",
]

COMPONENTS: dict[str, type[qt.Part]] = {
    "stacked": StackedDensity,
    "network": NetworkDensity,
    "neighbours": NeighbourDensity,
    "boosted": BoostedDensity,
    "shrunken_mixture": ShrunkenMixture,
    "shrunken_student": ShrunkenStudent,
    "conditioned_pool": ConditionedPool,
    "neighbour_archive": NeighbourRegression,
    "leaf_index": LeafIndex,
    "kriging": Kriging,
    "hats": Hats,
    "perceptron": Perceptron,
    "booster": Booster,
    "linear_trend": Trend,
}
