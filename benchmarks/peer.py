"""The peer of the speed figures: elliptical quantiles as a careful CVXPY user would write them.

It shares no code with quantour, so it also serves as the reference for correctness.
"""

import warnings

import cvxpy as cp
import numpy as np


def check_loss(residuals, weights, level):
    return np.average(residuals * (level - (residuals < 0)), weights=weights)


def cvxpy_ellipsoid(Y, level, weights=None, **tolerances):
    """Return the least mean check loss under C2, by Clarabel on whitened data."""
    weights = np.ones(len(Y)) if weights is None else weights
    Y, weights = Y[weights > 0], weights[weights > 0] / weights[weights > 0].mean()
    n, m = Y.shape
    root = np.linalg.cholesky(np.atleast_2d(np.cov(Y.T, aweights=weights)))
    Z = np.linalg.solve(root, (Y - np.average(Y, axis=0, weights=weights)).T).T
    i, j = np.triu_indices(m)
    F = np.column_stack([Z[:, i] * Z[:, j] * np.where(i == j, 1, 2), Z, -np.ones(n)])

    A, rest = cp.Variable((m, m), symmetric=True), cp.Variable(m + 1)
    T = cp.vec_to_upper_tri(cp.Variable(len(i))).T
    p, q = cp.Variable(n, nonneg=True), cp.Variable(n, nonneg=True)
    theta = cp.hstack([A[i, j], rest])
    constraints = [
        F @ theta == p - q,
        cp.bmat([[A, T], [T.T, cp.diag(cp.diag(T))]]) >> 0,
        cp.geo_mean(cp.diag(T)) >= 1,
    ]
    with warnings.catch_warnings(action="ignore"):
        loss = cp.Minimize(weights @ (level * p + (1 - level) * q))
        cp.Problem(loss, constraints).solve(solver="CLARABEL", **tolerances)
    # The loss at the returned point, scaled onto det A = 1 and back to the data's units.
    scale = (np.prod(root.diagonal()) ** 2 / np.linalg.det(A.value)) ** (1 / m)
    return scale * check_loss(F @ theta.value, weights, level)
