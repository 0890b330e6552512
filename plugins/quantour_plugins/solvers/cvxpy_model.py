"""The one CVXPY model that the conic solvers share."""

import contextlib
import copy
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

import quantour as qt

SCS_INTERRUPTED = -5

_filters = threading.Lock()


def solve_with_cvxpy(problem: qt.Problem, solver: str, options: dict[str, Any]) -> qt.Answer:
    """Build the model, solve it, and return the answer, whose quality the caller checks."""
    space, level, (n, d) = problem.space, problem.level, problem.features.shape
    # Conic solvers want numbers near 1. So the unknown is a whitened step from the start,
    # residuals are in units of the start's, and A is seen where the start's is the identity.
    start = problem.start * _growth(problem)
    residuals = problem.features @ start
    tail = min(level, 1 - level)
    unit = problem.weights @ (residuals * (level - (residuals < 0))) / tail or 1.0
    n_shape = len(space.matrices)
    frame = np.linalg.inv(np.linalg.cholesky(np.tensordot(start[:n_shape], space.matrices, 1)))
    shapes = np.zeros((d, frame.size))
    shapes[:n_shape] = (frame @ space.matrices @ frame.T).reshape(n_shape, -1)
    gram = problem.features.T * problem.weights @ problem.features / unit**2 + shapes @ shapes.T
    gram += np.diag(1e-12 * gram.diagonal() + (gram.diagonal() == 0))
    row_scales = np.sqrt(n * problem.weights)
    step, above, below = cp.Variable(d), cp.Variable(n, nonneg=True), cp.Variable(n, nonneg=True)
    theta = start + np.linalg.inv(np.linalg.cholesky(gram)).T @ step
    A = cp.reshape(shapes.T @ theta, frame.shape, order="C")
    split = above - below == (problem.features * (row_scales[:, None] / unit)) @ theta
    cones = [_cone(cone, theta) for cone in space.cones]
    loss = row_scales @ (level * above + (1 - level) * below) / tail
    model = cp.Problem(cp.Minimize(loss), [split, *cones, *_normalisation(space, A, frame)])
    _solve(model, solver, copy.deepcopy(options))
    if model.status == cp.INFEASIBLE:
        sources = list(dict.fromkeys(cone.source for cone in space.cones))
        raise ValueError(f"The constraints {sources} contradict each other or the other ones.")
    if theta.value is None or split.dual_value is None:
        n_cone_duals = sum(cone.constant.size for cone in space.cones)
        return qt.Answer(np.full(d, np.nan), np.zeros(n), 0, np.zeros(n_cone_duals))
    cone_duals = [
        np.ravel(dual.value) * (-1 if cone.cone is qt.Zero else 1)
        for cone, constraint in zip(space.cones, cones, strict=True)
        for dual in constraint.dual_variables
    ]
    return qt.Answer(
        theta.value,
        -split.dual_value * row_scales * tail / n,
        model.solver_stats.num_iters or 0,
        np.concatenate([np.zeros(0), *cone_duals]) * unit * tail / n,
    )


def _growth(problem: qt.Problem) -> float:
    """Return the factor by which the cones' constants force θ to be larger than the start."""
    least = 0.0
    for cone in problem.space.cones:
        forced = np.abs(cone.constant) if cone.cone is qt.Zero else -cone.constant
        if cone.cone is qt.PSD:
            forced = np.diag(forced.diagonal())
        elif cone.cone is qt.SecondOrder:
            forced = forced * (np.arange(len(forced)) == 0)
        reach = np.abs(cone.matrix).sum(axis=1)
        least = max(least, (forced.ravel() / np.where(reach > 0, reach, np.inf)).max())
    return max(1.0, least / np.abs(problem.start).max())


def _solve(model: cp.Problem, solver: str, options: dict[str, Any]) -> None:
    """Do what ``model.solve`` does, safely on threads; a failure leaves the model no values."""
    with _quietly():
        data, chain, inverse = model.get_problem_data(solver, solver_opts=options)
    try:
        result = chain.solve_via_data(model, data, solver_opts=options)
    except BaseException as error:
        # Clarabel panics when an eigendecomposition fails, and that class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return
    # SCS takes Ctrl-C for itself, and CVXPY would report it as a failed solve.
    if solver == cp.SCS and result["info"]["status_val"] == SCS_INTERRUPTED:
        raise KeyboardInterrupt
    with _quietly(), contextlib.suppress(cp.SolverError):
        model.unpack_results(result, chain, inverse)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hide warnings about accuracy, which the duality gap settles. Threads share the filters."""
    with _filters, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(inaccurate|geo_mean)")
        yield


def _cone(cone: qt.AffineCone, theta: cp.Expression) -> cp.Constraint:
    value = cone.matrix @ theta + cone.constant.ravel()
    if cone.cone is qt.PSD:
        return cp.reshape(value, cone.constant.shape, order="C") >> 0
    if cone.cone is qt.SecondOrder and value.size > 1:
        return cp.SOC(value[0], value[1:])
    return value == 0 if cone.cone is qt.Zero else value >= 0


def _normalisation(space: qt.ParameterSpace, A: cp.Expression, frame: qt.Matrix) -> list[Any]:
    """Normalise the space's matrix, given A = frame × that matrix × frame'."""
    m, fixed_shape = len(frame), len(space.matrices) == 1
    if space.metric is not None:
        root = frame @ np.linalg.cholesky(space.metric)
        if fixed_shape:
            return [A[0, 0] >= (root**2).sum() / m]
        bound = cp.Variable((m, m), symmetric=True)
        return [cp.bmat([[A, root], [root.T, bound]]) >> 0, cp.trace(bound) <= m]
    least = np.exp(2 * np.log(frame.diagonal()).mean())
    if fixed_shape:
        return [A[0, 0] >= least]
    # det A >= Π diag T, for triangular T. The solvers fail far more often on log_det.
    T = cp.vec_to_upper_tri(cp.Variable(m * (m + 1) // 2)).T
    diagonal = cp.diag(T)
    return [cp.bmat([[A, T], [T.T, cp.diag(diagonal)]]) >> 0, cp.geo_mean(diagonal) >= least]
