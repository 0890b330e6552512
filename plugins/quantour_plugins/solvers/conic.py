"""Clarabel, SCS and MOSEK, through CVXPY."""

from typing import Any, ClassVar

import attrs

import quantour as qt


@attrs.frozen
class ConicSolver(qt.Solver):
    """A solver that CVXPY drives.

    Parameters
    ----------
    options : dict
        Passed to the solver, over quantour's own settings.
    """

    cvxpy_name: ClassVar[str]
    settings: ClassVar[dict[str, Any]]
    rough_settings: ClassVar[dict[str, Any]] = {}

    options: dict[str, Any] = attrs.field(factory=dict, hash=False)

    def solve(self, problem: qt.Problem) -> qt.Answer:
        from quantour_plugins.solvers.cvxpy_model import solve_with_cvxpy

        settings = self.rough_settings if problem.rough else self.settings
        return solve_with_cvxpy(problem, self.cvxpy_name, settings | self.options)


@attrs.frozen
class ClarabelSolver(ConicSolver):
    """Clarabel, an interior-point method that takes every cone."""

    cvxpy_name = "CLARABEL"
    settings: ClassVar = {"tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9, "tol_feas": 1e-9}


@attrs.frozen
class SCSSolver(ConicSolver):
    """SCS, a first-order method: less exact, and on these problems seldom faster."""

    accuracy = 1e-4
    cvxpy_name = "SCS"
    settings: ClassVar = {"eps_abs": 1e-7, "eps_rel": 1e-7, "max_iters": 200_000}
    rough_settings: ClassVar = {"max_iters": 2000}


@attrs.frozen
class MosekSolver(ConicSolver):
    """MOSEK, which needs the extra ``quantour[mosek]`` and a licence."""

    cvxpy_name = "MOSEK"
    settings: ClassVar = {}

    def decline(self, space: qt.ParameterSpace) -> str | None:
        free = "The solvers 'native', 'clarabel' and 'scs' are free."
        try:
            import mosek
        except ImportError:
            return (
                f"MOSEK is not installed; it comes with quantour[mosek] and needs a licence. {free}"
            )
        try:
            with mosek.Env() as environment:
                environment.checkoutlicense(mosek.feature.pts)
        except mosek.Error as error:
            return f"MOSEK found no valid licence ({error.errno}). {free}"
        return None
