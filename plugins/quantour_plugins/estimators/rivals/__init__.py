"""The classical methods, whose regions are made of ordinary quantile regressions."""

from quantour_plugins.estimators.rivals.box import BoxQuantile
from quantour_plugins.estimators.rivals.conditional import ConditionalQuantile
from quantour_plugins.estimators.rivals.directional import DirectionalQuantile

__all__ = ["BoxQuantile", "ConditionalQuantile", "DirectionalQuantile"]
