"""The probability of a box of outcomes."""

import numpy as np

import quantour as qt
from quantour.predictive import Predictive, RowDensities

# Evenly spread points that give a box's probability to about 0.001.
POINTS, ROWS_AT_ONCE = 2**15, 8


def box_probability(predictive: Predictive, X: qt.Matrix, corners: qt.Array) -> qt.Vector:
    """Return the probability, at each of n rows, that all responses are within (n, 2, m) limits."""
    most = ROWS_AT_ONCE if corners.shape[2] > 1 else 1024
    found = predictive.map(_within, X, corners, most=most).clip(0, 1)
    return np.where((corners[:, 0] > corners[:, 1]).any(axis=1), 0, found)


def _within(rows: RowDensities, corners: qt.Array) -> qt.Matrix:
    """Return the probabilities of r boxes at each of k rows: (k, r, 2, m) -> (k, r)."""
    distributions, predictive = rows.distributions, rows.predictive
    from_, to = predictive.limits.cells(corners, predictive.transform)
    lower, upper = from_[:, :, 0], to[:, :, 1]
    if corners.shape[3] == 1:
        below, above = (
            distributions.cdf(0, side[..., 0], predictive.seed) for side in (lower, upper)
        )
        return above - below
    points, _, masses = distributions.cubature(POINTS, predictive.seed)
    boxes = zip(lower.swapaxes(0, 1)[:, :, None], upper.swapaxes(0, 1)[:, :, None], strict=True)
    inside = (((points >= low) & (points <= high)).all(axis=2) for low, high in boxes)
    return np.column_stack([(masses * held).sum(axis=1) for held in inside])
