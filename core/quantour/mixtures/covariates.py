"""Which covariates a mixture models together with the responses, and which it regresses on."""

from collections.abc import Callable

import numpy as np

from quantour.arrays import Matrix, Vector
from quantour.inputs.sample import Sample, effective_size
from quantour.inputs.settings import check_choice, random_stream
from quantour.interfaces.density import Density

FEWEST_VALUES = 13
LARGEST_TIE = 0.2
SCREENED_ROWS, BINS = 20_000, 5
COMPARED_ROWS, N_FOLDS = 6000, 3


def split_covariates(
    X: Matrix, Y: Matrix, covariates: str | tuple[int, ...], most: int | None = None
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the positions of the joint covariates and of the linear ones.

    "auto" takes the continuous ones as joint, or the `most` that a straight line serves worst.
    A tuple names their positions.
    """
    columns = range(X.shape[1])
    if isinstance(covariates, tuple) and set(covariates) <= set(columns):
        joint = sorted(set(covariates))
    elif covariates == "auto":
        joint = [j for j in columns if is_continuous(X[:, j])]
        if most is not None and len(joint) > most:
            every = -(-len(X) // SCREENED_ROWS)
            misfit = _misfit(X[::every], Y[::every])[joint]
            joint = sorted(joint[i] for i in np.argsort(-misfit, kind="stable")[:most])
    else:
        check_choice(covariates, "covariates", ("auto", "joint", "linear"))
        joint = list(columns) if covariates == "joint" else []
    return tuple(joint), tuple(j for j in columns if j not in joint)


def choose_covariates(
    sample: Sample,
    covariates: str | tuple[int, ...],
    fit: Callable[[Sample, tuple[int, ...]], Density],
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """As `split_covariates`, but "auto" makes none joint unless that predicts held-out rows better.

    The gain must exceed its standard error. `fit` makes a quick fit with some covariates joint, and
    the folds keep related rows together. No seed plays a part.
    """
    most = affordable(int(effective_size(sample.weights)))
    joint, linear = split_covariates(sample.X, sample.Y, covariates, most)
    if covariates != "auto" or not joint:
        return joint, linear
    places = random_stream(0, 5).permutation(sample.units.max() + 1)[sample.units]
    rows = np.argsort(places, kind="stable")[:COMPARED_ROWS]
    sample, places, gains = sample.take(rows), places[rows], np.zeros(len(rows))
    folds = [places % N_FOLDS == fold for fold in range(N_FOLDS)]
    if min(np.count_nonzero(~held) for held in folds) >= 2 * (
        sample.X.shape[1] + len(sample.names) + 1
    ):
        for held in filter(np.any, folds):
            X, Y = sample.X[held], sample.Y[held, None]
            scores = [fit(sample.take(~held), option).log_density(X, Y) for option in (joint, ())]
            gains[held] = np.subtract(*scores)[:, 0]
    # Outliers, which no region holds, must not decide.
    gains = gains.clip(*np.quantile(gains, [0.01, 0.99]))
    gain = np.average(gains, weights=sample.weights)
    error = np.linalg.norm(np.bincount(places, sample.weights * (gains - gain))) / len(gains)
    return (joint, linear) if gain > error else ((), tuple(range(sample.X.shape[1])))


def is_continuous(column: Vector) -> bool:
    """Tell whether a column has many values, none so common that a component would sit on it."""
    counts = np.unique(column, return_counts=True)[1]
    return len(counts) >= FEWEST_VALUES and counts.max() <= LARGEST_TIE * len(column)


def affordable(n_rows: int) -> int:
    """Return how many joint covariates this many rows can support."""
    return int(np.clip(n_rows // 60, 2, 6))


def _misfit(X: Matrix, Y: Matrix) -> Vector:
    """Measure how much the linear residuals' level and size vary along each covariate."""
    design = np.column_stack([np.ones(len(X)), X - X.mean(axis=0)])
    residuals = Y - design @ np.linalg.lstsq(design, Y)[0]
    ranks = np.hstack([residuals, np.abs(residuals)]).argsort(axis=0).argsort(axis=0)
    ranks = ranks - ranks.mean(axis=0)
    bins = (np.array_split(ranks[np.argsort(x)], BINS) for x in X.T)
    return np.array([sum((part.sum(axis=0) ** 2).sum() for part in parts) for parts in bins])
