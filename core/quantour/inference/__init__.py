"""Checks of a fit, tests of a distribution's shape, and intervals for whatever a model can tell."""

from quantour.inference.diagnosis import Diagnosis, diagnose
from quantour.inference.hypotheses import TestResult, constraint_test, symmetry_test
from quantour.inference.uncertainty import Uncertainty, bootstrap, posterior

__all__ = [
    "Diagnosis",
    "TestResult",
    "Uncertainty",
    "bootstrap",
    "constraint_test",
    "diagnose",
    "posterior",
    "symmetry_test",
]
