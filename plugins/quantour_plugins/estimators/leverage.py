"""Finding the covariates that too few rows speak for, such as the dummy of a rare label.

A check-loss fit rests on the few rows at its contour, and so can put such rows' regions anywhere.
These covariates only shift a region, by their least-squares effect.
"""

import numpy as np

import quantour as qt

ROWS_PER_PARAMETER, ENOUGH_ROWS = 5, 1000


def fewest_rows(m: int) -> int:
    """Return how many rows a covariate needs for its effects on m responses and on the size."""
    return ROWS_PER_PARAMETER * (m + 1)


def supported_columns(sample: qt.Sample) -> qt.Mask:
    """Mark the covariates that still vary independently without the rows of high leverage."""
    step = len(sample.X) // ENOUGH_ROWS
    # What some of the rows support, all of them do.
    if step > 1 and (marks := _supported(sample, slice(None, None, step))).all():
        return marks
    return _supported(sample, slice(None))


def _supported(sample: qt.Sample, rows: slice) -> qt.Mask:
    X, weights = sample.X[rows], sample.weights[rows]
    if not X.shape[1]:
        return np.ones(0, dtype=bool)
    mean, covariance = qt.weighted_moments(X, weights)
    transform, leverage = qt.whitener(covariance), np.ones(len(X))
    for some, block in qt.column_blocks(X):
        leverage[some] += ((transform @ (block - mean[:, None])) ** 2).sum(axis=0)
    # That of a row of average weight, so that a heavy row is not singled out.
    most = max(len(X) / fewest_rows(sample.Y.shape[1]), 2 * (1 + len(transform)))
    if leverage.max() >= most:
        covariance = qt.weighted_moments(X, weights * (leverage < most))[1]
    return ~qt.dependent_columns(covariance)


def sparse_in_windows(
    columns: qt.Matrix,
    weights: qt.Vector,
    starts: qt.Indices,
    moments: tuple[qt.Matrix, qt.Matrix],
    m: int,
) -> qt.Mask:
    """Mark, for k windows, the (p, N) columns that have two values and few rows at one of them.

    `moments` are their (k, p) means and variances.
    """
    (means, variances), firsts = moments, starts[:-1]
    low, high = (end.reduceat(columns, firsts, axis=1).T for end in (np.minimum, np.maximum))
    # A variance reaches this bound only if all the weight is at the ends (Bhatia and Davis).
    two_valued = (low < high) & (variances >= (high - means) * (means - low) * (1 - 1e-9))
    sizes = np.add.reduceat(weights, firsts) ** 2 / np.add.reduceat(weights**2, firsts)
    rarer = np.minimum(high - means, means - low) * sizes[:, None]
    return two_valued & (rarer < fewest_rows(m) * (high - low))
