"""The compiled interior-point solver."""

import attrs
import numpy as np

import quantour as qt

# Rows × parameters², below which a batch takes a fraction of a second.
BRIEF_WORK = 1e8


@attrs.frozen
class NativeSolver(qt.Solver):
    """A primal-dual interior-point method in Numba, for every built-in constraint.

    Parameters
    ----------
    tolerance : float
        The relative duality gap to aim for.
    max_iterations : int
    """

    accuracy = 1e-7

    tolerance: float = 1e-10
    max_iterations: int = 500

    def decline(self, space: qt.ParameterSpace) -> str | None:
        if not space.cones:
            return None
        cone = space.cones[0]
        return (
            f"the constraint {cone.source!r} needs a {cone.cone.__name__} cone, and only "
            "equalities without constants are built in. Use solver='clarabel' or 'scs'."
        )

    def iteration_limit(self) -> tuple[str, int]:
        return "max_iterations", self.max_iterations

    def solve(self, problem: qt.Problem) -> qt.Answer:
        answer = self.solve_many(qt.ProblemBatch.of(problem))
        return qt.Answer(answer.parameters[0], answer.duals, int(np.sum(answer.iterations)))

    def solve_many(self, batch: qt.ProblemBatch) -> qt.Answer:
        from quantour_plugins.solvers.interior_point import solve_batch

        thetas, duals = batch.starts.copy(), np.empty(len(batch.weights))
        iterations = np.empty(len(batch), dtype=np.intp)
        self.run_stoppable(
            solve_batch,
            batch.columns,
            batch.weights,
            batch.offsets,
            batch.levels,
            *batch.space.kernel_arguments(),
            1e-3 if batch.rough else float(self.tolerance),
            int(self.max_iterations),
            thetas,
            duals,
            iterations,
            brief=batch.columns.size * len(batch.columns) < BRIEF_WORK,
        )
        return qt.Answer(thetas, duals, iterations)
