"""The promises of a constraint, and of a solver."""

from typing import Any

import numpy as np

from quantour import registry
from quantour.arrays import Matrix, Vector
from quantour.errors import SolverError
from quantour.interfaces import cones
from quantour.interfaces.constraint import Constraint
from quantour.interfaces.solver import Solver
from quantour.problems.certificate import shortfall
from quantour.problems.constraints import NORMALISATIONS, ConstraintSystem
from quantour.testing.promises import check_copies, example, promise, require, require_close

TOLERANCE, TRIALS = 1e-5, 24


def _elliptical(**settings: object) -> Any:
    return registry.create("estimator", "elliptical").set_params(**settings)


def check_constraint(constraint: Constraint, n_outputs: int = 2) -> None:
    """Check that a constraint's cones are affine, can be met, hold for a fit, and bind.

    Examples
    --------
    >>> import quantour as qt
    >>> check_constraint(qt.FixedCenter([1, 2]))
    """
    with promise(constraint, "it must return cones that are affine in A and b"):
        system = ConstraintSystem.read(constraint, n_outputs)
    with promise(constraint, "some ellipsoid must satisfy it"):
        Y = example(0, n_outputs)[1] * np.linspace(1, 2, n_outputs) + 1
        region = _elliptical(constraints=constraint).fit(Y).predict_region()
    A, b = region.matrix, -2 * region.matrix @ region.center
    auxiliary = [np.ones(system.n_auxiliary)] if constraint.n_auxiliary else []
    with promise(constraint, "it must hold for the fitted ellipsoid"):
        # A fit does not report the auxiliary variables at which such cones hold.
        for cone in [] if auxiliary else constraint.cones(A, b):
            if not isinstance(cone, NORMALISATIONS):
                breach = shortfall(type(cone), cone.value.reshape(1, -1))
                require(np.abs(breach) <= TOLERANCE, f"{type(cone).__name__} is {cone.value}.")
    with promise(constraint, "it must rule out some ellipsoid"):
        normalises = any(isinstance(c, NORMALISATIONS) for c in constraint.cones(A, b, *auxiliary))
        require(normalises or any(_binds(constraint, n_outputs, seed) for seed in range(TRIALS)))

    def values(copy: Constraint) -> Vector:
        return np.concatenate([[], *(cone.value.ravel() for cone in copy.cones(A, b, *auxiliary))])

    check_copies(constraint, values)


def _binds(constraint: Constraint, m: int, seed: int) -> bool:
    """Tell whether it raises the loss, on rows that a higher seed flattens and moves out."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(m, m))).Q if seed % 2 else np.eye(m)
    scales = rng.permutation(np.geomspace(1, 2 * 10 ** (seed / 8), m))
    Y = (example(0, m)[1][:60] * scales) @ axes + rng.normal(size=m) * 10 ** (seed / 4)
    try:
        return (
            _elliptical(constraints=constraint).fit(Y).objective_
            > 1.001 * _elliptical().fit(Y).objective_
        )
    except SolverError:
        return False


class _Elongated(Constraint):
    """A constraint with each kind of cone that is linear or semidefinite."""

    def cones(self, A: Matrix, b: Vector) -> list[cones.Cone]:
        return [
            cones.Nonnegative(A[0, 0] - 2 * A[1, 1]),
            cones.PSD(3 * np.eye(2) - A),
            cones.Zero(b[0] - 0.1),
        ]


def check_solver(solver: Solver) -> None:
    """Check that a solver's answers are certified optimal on every kind of problem that it takes.

    Examples
    --------
    >>> import quantour as qt
    >>> check_solver(qt.NativeSolver())
    """
    X, Y = example(1)
    weights, levels = np.linspace(0.5, 2, len(Y)), [0.3, 0.9]
    cases = {
        "an interval": ("c2", None, Y[:, :1]),
        "an ellipse": ("c2", None, Y),
        "an ellipse under c4": ("c4", None, Y),
        "a circle": ("spherical", None, Y),
        "a regression": ("c2", X, Y),
        "an ellipse with further cones": (_Elongated(), None, Y),
    }
    n_solved = 0
    for name, (constraints, covariates, responses) in cases.items():
        with promise(solver, f"it must solve or decline {name}"):
            model = _elliptical(level=levels, constraints=constraints, solver=solver)
            try:
                together = model.fit(covariates, responses, weights).objective_
            except ValueError as error:
                if "cannot take this problem" not in str(error):
                    raise
                continue
        with promise(solver, f"a batch must give the answers of its single problems, for {name}"):
            alone = model.set_params(level=levels[1]).fit(covariates, responses, weights).objective_
            require_close(alone, together[1], 2 * solver.accuracy, 0)
        n_solved += 1
    with promise(solver, "it must take some problem"):
        require(n_solved)
    check_copies(solver, lambda copy: copy.accuracy)
