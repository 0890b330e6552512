"""A fitted density in the user's units, which an estimator shares with its regions."""

from quantour.predictive.limits import OUTWARDS, Limits
from quantour.predictive.memory import Memory
from quantour.predictive.predictive import (
    BEYOND,
    ROWS_AT_ONCE,
    SUMMIT,
    Cubature,
    Landscapes,
    Predictive,
)

__all__ = [
    "BEYOND",
    "OUTWARDS",
    "ROWS_AT_ONCE",
    "SUMMIT",
    "Cubature",
    "Landscapes",
    "Limits",
    "Memory",
    "Predictive",
]
