"""Ordinary quantile regression (Koenker and Bassett 1978), as a check-loss design."""

from typing import Any

import numpy as np

from quantour import registry
from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.errors import SolverError, WindowError
from quantour.inputs.sample import weighted_moments, whitener
from quantour.interfaces.problem import ParameterSpace
from quantour.problems.design import Design, local_regressors, stack_columns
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
    windows = np.array([0, len(y)])
    coefficients, solution = _fit(
        X, center, whitener(covariance), y, weights, windows, levels, solver
    )
    coefficients = coefficients[:, 0]
    coefficients[:, 0] -= coefficients[:, 1:] @ center
    return coefficients, solution


def local_quantile_regression(
    X: Matrix, y: Vector, windows: Any, origins: Matrix, levels: Vector, solver: Any = "auto"
) -> Array:
    """Regress `y` on ``X - origins[i]`` under each row i of the (k, n) CSR weights `windows`.

    Returns the (L, k, 1 + p) coefficients, the intercepts first.
    """
    regressors, offsets = local_regressors(X, windows, origins), windows.indptr.astype(np.intp)
    try:
        return _fit(*regressors, y, windows.data, offsets, levels, solver, windows.indices)[0]
    except SolverError as error:
        raise WindowError(
            "Its rows are too few or too alike to fix a plane.", error.rows
        ) from error


def _fit(
    X: Matrix,
    center: Array,
    transform: Matrix,
    y: Vector,
    weights: Vector,
    windows: Indices,
    levels: Vector,
    solver: Any,
    rows: Indices | slice = slice(None),
) -> tuple[Array, Solution]:
    some = y[:: 1 + len(y) // 256]
    middle, scale = some.mean(keepdims=True), some.std() or np.ptp(y) or 1.0
    columns = stack_columns((X, center, transform), (y[rows, None], middle, np.eye(1) / scale))
    pairs = np.zeros((len(columns), 2), dtype=np.intp)
    pairs[:, 0] = np.arange(len(columns))[::-1]
    solver = choose_solver(solver, SPACE)
    fits = minimize_check_loss(
        Design(columns, weights, windows, pairs, None, SPACE), levels, solver
    )
    plane = -scale * fits.parameters[..., :0:-1]
    rounding = 8 * np.finfo(float).eps * (abs(middle) + np.abs(plane).sum(axis=-1))
    intercept = plane[..., 0] + middle + scale * fits.lift + rounding
    numbers = fits.iterations[:, 0], fits.gap[:, 0], scale * fits.objective[:, 0]
    coefficients = np.concatenate([intercept[..., None], plane[..., 1:] @ transform], axis=-1)
    return coefficients, Solution(registry.name_of(solver), "optimal", *numbers)
