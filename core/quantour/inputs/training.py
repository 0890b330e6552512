"""From the arguments of ``fit`` to a checked sample."""

from typing import Any

import numpy as np

from quantour.inputs.covariates import Covariates
from quantour.inputs.sample import Sample, check_lengths, check_weights
from quantour.inputs.tables import check_numbers


def split_arguments(X: Any, Y: Any) -> tuple[Any, Any]:
    """Return (X, Y), reading a lone table as the responses."""
    return (None, X) if Y is None else (X, Y)


def check_training(X: Any, Y: Any, sample_weight: Any) -> tuple[Sample, Covariates]:
    """Check everything that ``fit`` was given, and drop the rows that have no weight."""
    X, Y = split_arguments(X, Y)
    Y, names = check_numbers(Y, "Y")
    if not names:
        raise ValueError("Y has no columns; at least one response is needed.")
    covariates, X = (Covariates(), np.zeros((len(Y), 0))) if X is None else Covariates.read(X)
    check_lengths("X", len(X), "Y", len(Y))
    weights = check_weights(sample_weight, len(Y))
    if sample_weight is not None:
        if not weights.all():
            X, Y, weights = X[weights > 0], Y[weights > 0], weights[weights > 0]
        weights /= weights.mean()
    covariates, X = covariates.narrow(X)
    return Sample(X, Y, weights, names), covariates
