"""Elliptical quantiles (Hlubinka and Šiman 2013)."""

from quantour_plugins.estimators.elliptical.estimator import EllipticalQuantile
from quantour_plugins.estimators.elliptical.outliers import OutlierRule
from quantour_plugins.estimators.elliptical.sizes import SizeCurve

__all__ = ["EllipticalQuantile", "OutlierRule", "SizeCurve"]
