"""Tests of a distribution's shape, and intervals for whatever a model can tell."""

from quantour.inference.hypotheses import TestResult, constraint_test, symmetry_test
from quantour.inference.uncertainty import Uncertainty, bootstrap, posterior

__all__ = [
    "TestResult",
    "Uncertainty",
    "bootstrap",
    "constraint_test",
    "posterior",
    "symmetry_test",
]
