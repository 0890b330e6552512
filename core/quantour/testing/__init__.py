"""Checks that a part keeps the promises of its interface, for plugins' own tests.

Each takes an instance, and raises an ``AssertionError`` that says which promise it broke.
"""

from quantour.testing.calibrators import check_calibrator
from quantour.testing.densities import check_density
from quantour.testing.estimators import check_estimator
from quantour.testing.problems import check_constraint, check_solver
from quantour.testing.regions import check_region
from quantour.testing.weightings import check_weighting
from quantour.testing.wrappers import check_wrapper

__all__ = [
    "check_calibrator",
    "check_constraint",
    "check_density",
    "check_estimator",
    "check_region",
    "check_solver",
    "check_weighting",
    "check_wrapper",
]
