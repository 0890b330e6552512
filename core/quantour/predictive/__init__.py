"""A fitted density in the user's units, which an estimator shares with its regions."""

from quantour.predictive.limits import OUTWARDS, Limits
from quantour.predictive.memory import Memory
from quantour.predictive.predictive import (
    IMPOSSIBLE,
    LEAST_LOGIT,
    ROWS_AT_ONCE,
    Cubature,
    Predictive,
    RowDensities,
)

__all__ = [
    "IMPOSSIBLE",
    "LEAST_LOGIT",
    "OUTWARDS",
    "ROWS_AT_ONCE",
    "Cubature",
    "Limits",
    "Memory",
    "Predictive",
    "RowDensities",
]
