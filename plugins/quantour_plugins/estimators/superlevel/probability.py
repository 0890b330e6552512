"""The probability of a box of outcomes."""

from typing import Any

import numpy as np

import quantour as qt
from quantour.predictive import Predictive

# Evenly spread points that give a box's probability to about 0.001.
POINTS, ROWS_AT_ONCE = 2**15, 8
# A value this many steps from a rounded one is that value.
ON_LATTICE = 1e-3


def find_lattice(Y: qt.Matrix) -> qt.Matrix:
    """Return the (2, m) least value and step of each count or rounded column; else a step of 0."""
    lattice = np.zeros((2, Y.shape[1]))
    for j, column in enumerate(Y.T):
        values = np.unique(column)
        if 1 < len(values) < len(column):
            step = np.diff(values).min()
            places = (values - values[0]) / step
            if np.abs(places - places.round()).max() < ON_LATTICE:
                lattice[:, j] = values[0], step
    return lattice


def to_cell_edges(corners: qt.Array, lattice: qt.Matrix) -> qt.Array:
    """Move (2, n, m) limits halfway between two rounded values: the continuity correction."""
    origin, step = lattice[0], np.where(lattice[1] > 0, lattice[1], 1)
    first = np.ceil((corners[0] - origin) / step - ON_LATTICE) - 0.5
    last = np.floor((corners[1] - origin) / step + ON_LATTICE) + 0.5
    return np.where(lattice[1] > 0, origin + step * np.array([first, last]), corners)


def box_probability(
    predictive: Predictive, X: qt.Matrix, lower: qt.Matrix, upper: qt.Matrix
) -> qt.Vector:
    """Return the probability, at each of n rows, that all responses are within (n, m) limits."""
    ends, edges = predictive.limits.ends, predictive.limits.edges
    # Whatever the density puts beyond a limit is on that limit.
    corners = np.stack([lower, upper], axis=1)
    Z = predictive.transform.forward(corners.clip(*edges))
    Z = np.where(np.stack([lower <= ends[0], upper >= ends[1]], axis=1), [[-np.inf], [np.inf]], Z)
    empty = ((lower > upper) | (lower > ends[1]) | (upper < ends[0])).any(axis=1)
    most = ROWS_AT_ONCE if lower.shape[1] > 1 else 1024
    return np.where(empty, 0, predictive.map(_within, X, Z, most=most).clip(0, 1))


def _within(rows: Any, corners: qt.Array) -> qt.Matrix:
    """Return the probabilities of r boxes at each of k rows: (k, r, 2, m) -> (k, r)."""
    distributions, seed = rows.distributions, rows.predictive.seed
    if corners.shape[3] == 1:
        lower, upper = (distributions.cdf(0, corners[:, :, side, 0], seed) for side in (0, 1))
        return upper - lower
    points, _, masses = distributions.cubature(POINTS, seed)
    boxes = corners.transpose(1, 2, 0, 3)[..., None, :]
    inside = (((points >= lower) & (points <= upper)).all(axis=2) for lower, upper in boxes)
    return np.column_stack([(masses * held).sum(axis=1) for held in inside])
