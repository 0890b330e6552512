"""Centre-outward quantiles, by optimal transport."""

from quantour_plugins.estimators.transport.estimator import TransportQuantile
from quantour_plugins.estimators.transport.rank_map import RankMap
from quantour_plugins.estimators.transport.region import TransportRegion

__all__ = ["RankMap", "TransportQuantile", "TransportRegion"]
