"""Which covariates a mixture models together with the responses, and which it regresses on."""

import numpy as np

import quantour as qt

FEWEST_VALUES = 13
LARGEST_TIE = 0.2


def split_covariates(
    X: qt.Matrix, Y: qt.Matrix, covariates: str
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the positions of the joint covariates and of the linear ones."""
    qt.check_choice(covariates, "covariates", ("auto", "joint", "linear"))
    columns = range(X.shape[1])
    if covariates == "auto":
        joint = [j for j in columns if is_continuous(X[:, j])]
    else:
        joint = list(columns) if covariates == "joint" else []
    return tuple(joint), tuple(j for j in columns if j not in joint)


def is_continuous(column: qt.Vector) -> bool:
    """Tell whether a column has many values, none so common that a component would sit on it."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) >= FEWEST_VALUES and counts.max() <= LARGEST_TIE * len(column)
