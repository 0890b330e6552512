"""Finding a covariate, such as a date, in which rows that are next to each other err alike.

Trees cut every covariate coarsely, so they seldom bring together two sites on the same day.
"""

from typing import NamedTuple

import numpy as np

import quantour as qt

LAGS, RUN = (1, 2, 3, 4), 12
# The autocorrelation must be this many standard errors above 0.
CRITICAL_Z = 3.0


class TimeAxis(NamedTuple):
    """The covariate's position, and the typical gap in it across a run of a few rows."""

    column: int
    gap: float


def find_time_axis(X: qt.Matrix, errors: qt.Matrix, rng: np.random.Generator) -> TimeAxis | None:
    """Return the covariate along which the errors are most correlated, if they clearly are."""
    errors = (errors / (errors.std(axis=0) + 1e-300)).clip(-2, 2)
    errors -= errors.mean(axis=0)
    # Shuffled, so that tied rows are in no order.
    shuffled, best, strongest = rng.permutation(len(X)), None, CRITICAL_Z
    for column, values in enumerate(X.T if len(X) > RUN else []):
        order = shuffled[values[shuffled].argsort(kind="stable")]
        gap, run = float(np.median(values[order[RUN:]] - values[order[:-RUN]])), errors[order]
        products = sum(np.vdot(run[lag:], run[:-lag]) for lag in LAGS)
        strength = products / np.sqrt(len(LAGS) * errors.size)
        if gap > 0 and strength > strongest:
            best, strongest = TimeAxis(column, gap), strength
    return best
