"""Finding the covariates that too few rows speak for, such as the dummy of a rare label.

A check-loss fit rests on the few rows at its contour, and so can put such rows' regions anywhere.
These covariates only shift a region, by their effect on its centre.
"""

import numpy as np
from scipy.sparse import csr_array

import quantour as qt
from quantour_plugins.estimators import trends

# A covariate has m + 1 parameters: its effects on the responses and on the size.
ROWS_PER_PARAMETER = 5


def supported_columns(sample: qt.Sample) -> qt.Mask:
    """Mark the covariates that still vary independently without the rows of high leverage."""
    X, weights = sample.X, sample.weights
    if not X.shape[1]:
        return np.ones(0, dtype=bool)
    mean, covariance = qt.weighted_moments(X, weights)
    transform, leverage = qt.whitener(covariance), np.ones(len(X))
    for some, block in qt.column_blocks(X):
        leverage[some] += ((transform @ (block - mean[:, None])) ** 2).sum(axis=0)
    # That of a row of average weight, so that a heavy row is not singled out.
    most = max(len(X) / (ROWS_PER_PARAMETER * (sample.Y.shape[1] + 1)), 2 * (1 + len(transform)))
    if leverage.max() >= most:
        covariance = qt.weighted_moments(X, weights * (leverage < most))[1]
    return ~qt.dependent_columns(covariance)


def sparse_in_windows(
    columns: qt.Matrix, windows: csr_array, means: qt.Matrix, covariances: qt.Array, m: int
) -> qt.Mask:
    """Mark, for k CSR windows, their two-valued columns if few rows are like the query in those.

    The (p, N) `columns` are 0 at the query, and have these means and covariances.
    """
    weights, starts, firsts = windows.data, windows.indptr, windows.indptr[:-1]
    low, high = (end.reduceat(columns, firsts, axis=1).T for end in (np.minimum, np.maximum))
    # A variance reaches this bound only if all the weight is at the ends (Bhatia and Davis).
    bound = (high - means) * (means - low) * (1 - 1e-9)
    marks = (low < high) & (covariances.diagonal(axis1=1, axis2=2) >= bound)
    if not marks.any():
        return marks
    # The equivalent kernel: each row's share in a least-squares fit at the query.
    inverses = np.linalg.pinv(covariances * (marks[:, None] & marks[..., None]), 1e-10, True)
    slopes, sizes = means[:, None] @ inverses, np.diff(starts)
    levels = 1 + (slopes[:, 0] * means).sum(axis=1)
    shares = weights * (levels.repeat(sizes) - trends.map_windows(slopes, columns, starts)[0])
    rows = np.add.reduceat(weights, firsts) ** 2 / np.add.reduceat(shares**2, firsts)
    return marks & (rows < ROWS_PER_PARAMETER * (m + 1))[:, None]
