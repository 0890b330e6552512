"""Clarabel, SCS and MOSEK, through CVXPY."""

from typing import Any, ClassVar

import attrs
import numpy as np

import quantour as qt


@attrs.frozen
class ConicSolver(qt.Solver):
    """A solver that CVXPY drives, on one thread, since levels and windows run side by side.

    Parameters
    ----------
    options : dict
        Passed to the solver, over quantour's own settings.
    """

    cvxpy_name: ClassVar[str]
    attempts: ClassVar[tuple[dict[str, Any], ...]]

    options: dict[str, Any] = attrs.field(factory=dict, hash=False)

    def iteration_limit(self) -> tuple[str, int] | None:
        settings = (self.attempts[-1] | self.options).items()
        return next(((f"options[{k!r}]", v) for k, v in settings if k.startswith("max_iter")), None)

    def solve(self, problem: qt.Problem) -> qt.Answer:
        """Try each of the settings until the gap is small, rescaling around the last answer."""
        from quantour_plugins.solvers.cvxpy_model import solve_with_cvxpy

        best, least, iterations = None, np.inf, 0
        for settings in self.attempts:
            answer = solve_with_cvxpy(problem, self.cvxpy_name, settings | self.options)
            gap, iterations = qt.duality_gap(problem, answer), iterations + int(answer.iterations)
            if best is None or gap < least:
                best, least = answer, gap
            if least < (0.1 if problem.rough else self.accuracy / 5):
                break
            if gap < np.inf:
                problem = attrs.evolve(problem, start=answer.parameters)
        assert best is not None
        return attrs.evolve(best, iterations=iterations)


@attrs.frozen
class ClarabelSolver(ConicSolver):
    """Clarabel, an interior-point method that takes every cone."""

    cvxpy_name = "CLARABEL"
    attempts = tuple(
        {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10, "max_threads": 1} | care
        for care in ({}, {}, {"max_step_fraction": 0.9}, {"static_regularization_constant": 1e-11})
    )


@attrs.frozen
class SCSSolver(ConicSolver):
    """SCS, a first-order method: less exact, and on these problems seldom faster."""

    accuracy = 1e-4
    cvxpy_name = "SCS"
    attempts = tuple(
        {"eps_abs": error, "eps_rel": error, "max_iters": limit}
        for error, limit in [(1e-4, 1000), (1e-5, 2500), (1e-6, 5000), (1e-7, 20_000)]
    )


@attrs.frozen
class MosekSolver(ConicSolver):
    """MOSEK, which needs the extra ``quantour[mosek]`` and a licence."""

    cvxpy_name = "MOSEK"
    # A stalled solve has the status "unknown", and often a good answer.
    attempts = ({"accept_unknown": True, "mosek_params": {"MSK_IPAR_NUM_THREADS": 1}},) * 3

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
