"""Nonparametric regression: a weighted fit around each query point."""

from quantour_plugins.estimators.local.estimator import LocalQuantile

__all__ = ["LocalQuantile"]
