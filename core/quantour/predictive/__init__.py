"""A fitted density in the user's units, which an estimator shares with its regions."""

from quantour.interfaces.explanation import FAR, SPREAD, ranks
from quantour.predictive.limits import ON_LATTICE, OUTWARDS, THICKNESS, Limits
from quantour.predictive.memory import Memory
from quantour.predictive.predictive import (
    IMPOSSIBLE,
    LEAST_LOGIT,
    REMEMBERED,
    ROWS_AT_ONCE,
    Cubature,
    Predictive,
    RowDensities,
)

__all__ = [
    "FAR",
    "IMPOSSIBLE",
    "LEAST_LOGIT",
    "ON_LATTICE",
    "OUTWARDS",
    "REMEMBERED",
    "ROWS_AT_ONCE",
    "SPREAD",
    "THICKNESS",
    "Cubature",
    "Limits",
    "Memory",
    "Predictive",
    "RowDensities",
    "ranks",
]
