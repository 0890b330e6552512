"""Ordinary quantile regression (Koenker and Bassett 1978), as a check-loss design."""

from typing import Any

import numpy as np

from quantour import registry
from quantour.arrays import Matrix, Vector
from quantour.inputs.sample import weighted_moments, whitener
from quantour.interfaces.problem import ParameterSpace
from quantour.problems.design import Design, stack_columns
from quantour.problems.minimize import Solution, choose_solver, minimize_check_loss

# The response's coefficient plays the part of A, and the normalisation holds it at 1.
SPACE = ParameterSpace(matrices=np.ones((1, 1, 1)), interior=np.ones(1))


def quantile_regression(
    X: Matrix, y: Vector, weights: Vector, levels: Vector, solver: Any = "auto"
) -> tuple[Matrix, Solution]:
    """Regress the quantiles of `y` on `X`, which may have no columns or dependent ones.

    The arrays must have been checked. Rows on a fitted plane count as below it.

    Returns
    -------
    coefficients : (L, 1 + p) array
        The intercept comes first.
    solution : Solution

    Examples
    --------
    >>> x = np.arange(5.0)
    >>> y = 1 + 2 * x + np.array([0, 0, 9, 0, 0])
    >>> quantile_regression(x[:, None], y, np.ones(5), np.array([0.5]))[0].round(6)
    array([[1., 2.]])
    """
    center, covariance = weighted_moments(X, weights)
    some, transform = y[:: 1 + len(y) // 256], whitener(covariance)
    middle, scale = some.mean(keepdims=True), some.std() or np.ptp(y) or 1.0
    columns = stack_columns((X, center, transform), (y[:, None], middle, np.eye(1) / scale))
    pairs = np.zeros((len(columns), 2), dtype=np.intp)
    pairs[:, 0] = np.arange(len(columns))[::-1]
    design = Design(columns, weights, np.array([0, len(y)]), pairs, None, SPACE)
    solver = choose_solver(solver, SPACE)
    fits = minimize_check_loss(design, levels, solver)
    plane = -scale * fits.parameters[:, 0, :0:-1]
    slopes = plane[:, 1:] @ transform
    rounding = 8 * np.finfo(float).eps * (abs(middle) + np.abs(plane).sum(axis=1))
    intercept = plane[:, 0] + middle + scale * fits.lift[:, 0] + rounding - slopes @ center
    numbers = fits.iterations[:, 0], fits.gap[:, 0], scale * fits.objective[:, 0]
    solution = Solution(registry.name_of(solver), "optimal", *numbers)
    return np.column_stack([intercept, slopes]), solution
