"""Superlevel-set quantiles (Camehl, Fok and Gruber), for any conditional density."""

from quantour_plugins.estimators.superlevel.estimator import SuperlevelQuantile

__all__ = ["SuperlevelQuantile"]
