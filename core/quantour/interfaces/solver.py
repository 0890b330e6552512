"""The interface of solvers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from quantour.interfaces.problem import Answer, ParameterSpace, Problem, ProblemBatch
from quantour.part import Part
from quantour.runtime.parallel import raise_if_stopped, run_stoppable


class Solver(Part, ABC):
    """Minimises the check loss. It sees small, well-scaled problems, and the core checks its work.

    Attributes
    ----------
    accuracy : float
        The largest relative duality gap at which an answer is accepted.
    run_stoppable : function
        Runs a compiled solver's kernel in such a way that Ctrl-C stops it.
    """

    kind = "solver"
    accuracy: ClassVar[float] = 1e-6
    run_stoppable = staticmethod(run_stoppable)

    def decline(self, space: ParameterSpace) -> str | None:
        """Return the reason why problems over this space cannot be solved, if there is one."""
        return None

    def iteration_limit(self) -> tuple[str, int] | None:
        """Return the setting that limits the iterations, and its value, for error messages."""
        return None

    @abstractmethod
    def solve(self, problem: Problem) -> Answer:
        """Solve one problem; raise `SolverError`, or return NaN parameters, on failure."""

    def solve_many(self, batch: ProblemBatch) -> Answer:
        """Solve a batch, and stack the answers."""
        answers = []
        for i in range(len(batch)):
            raise_if_stopped()
            answers.append(self.solve(batch[i]))
        return Answer.stack(answers)
