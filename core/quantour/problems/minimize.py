"""Minimising the check loss of a design: the door through which estimators reach solvers."""

from typing import Any

import attrs
import numpy as np

from quantour import registry
from quantour.arrays import Matrix, Vector
from quantour.errors import IterationLimitError, SolverError
from quantour.interfaces.problem import ParameterSpace
from quantour.interfaces.solver import Solver
from quantour.part import Part
from quantour.problems.design import Design
from quantour.problems.reduction import Fits, Guesses, Reduction, interpolate
from quantour.problems.ties import merge_ties
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

FEW_LEVELS = 8


@attrs.frozen(eq=False)
class Solution(Part):
    """How a fit was solved. Numbers have a level axis if the fit had one.

    Attributes
    ----------
    solver : str
    status : str
        Always ``"optimal"``: anything else raises `SolverError`.
    iterations : int
    gap : float
        The duality gap, relative to the objective.
    objective : float
        The weighted mean check loss.
    multipliers : dict
        By constraint name, in the user's units: the rate at which the objective falls as the
        constraint is relaxed, or, for an equality, as its right-hand side rises from 0. Each has
        the shape of its cone's expression; a constraint with several cones has a tuple.
    """

    solver: str
    status: str
    iterations: Any
    gap: Any
    objective: Any
    multipliers: dict[str, Any] = attrs.field(factory=dict)

    def first(self) -> "Solution":
        """Return the first level's solution, without the level axis."""

        def pick(values: Any) -> Any:
            if isinstance(values, tuple):
                return tuple(map(pick, values))
            return values[0] if values.ndim > 1 else values[0].item()

        numbers = map(pick, (self.iterations, self.gap, self.objective))
        multipliers = {name: pick(values) for name, values in self.multipliers.items()}
        return Solution(self.solver, self.status, *numbers, multipliers)  # type: ignore[call-arg]


def choose_solver(solver: Any, space: ParameterSpace) -> Solver:
    """Return the solver asked for; ``"auto"`` is native where it can, and Clarabel otherwise."""
    if isinstance(solver, str) and solver == "auto":
        native = registry.resolve("native", Solver)
        return registry.resolve("clarabel", Solver) if native.decline(space) else native
    chosen = registry.resolve(solver, Solver)
    if reason := chosen.decline(space):
        name = registry.name_of(chosen)
        raise ValueError(f"The solver {name!r} cannot take this problem: {reason}")
    return chosen


def minimize_check_loss(design: Design, levels: Vector, solver: Solver) -> Fits:
    """Fit every window of a design at every level; the results' leading axes are (L, k).

    Raises
    ------
    SolverError
        If an answer's duality gap is above the solver's `accuracy`; `rows` lists the windows.
    """
    design = merge_ties(design)
    # This choice must not depend on the windows, or they would sway each other's rounding.
    interpolated = len(levels) > FEW_LEVELS
    fits = (_solve_by_interpolation if interpolated else _solve)(design, levels, solver)
    if not fits.gap.max() <= solver.accuracy:
        raise _failure(fits, levels, solver)
    return fits


def row_duals(design: Design, levels: Vector, solver: Solver) -> Matrix:
    """Return the (L, n) duals of a design's rows, for weights of mean 1 in each window."""
    windows, found = np.arange(len(design.windows) - 1), []
    for level in levels:
        duals, gaps = Reduction(design, windows, np.full(len(windows), level), solver).duals()
        if failed := windows[~(gaps <= solver.accuracy)].tolist():
            raise SolverError(f"No duals could be verified at level {level:.15g}.", failed)
        found.append(duals)
    return np.array(found)


def _failure(fits: Fits, levels: Vector, solver: Solver) -> SolverError:
    failed = ~(fits.gap <= solver.accuracy)
    first, windows = tuple(np.argwhere(failed)[0]), np.flatnonzero(failed.any(axis=0)).tolist()
    name, level, gap = registry.name_of(solver), levels[first[0]], fits.gap[first]
    if (limit := solver.iteration_limit()) and fits.iterations[first] >= limit[1]:
        message = f"The solver {name!r} ran out of iterations at level {level:.15g}; raise its"
        return IterationLimitError(f"{message} {limit[0]}, which is {limit[1]}.", windows)
    cause = f"the duality gap is {gap:.1e}, and the limit is {solver.accuracy:g}"
    return SolverError(
        f"The solver {name!r} found no answer that could be verified at level {level:.15g}: "
        f"{cause if np.isfinite(gap) else 'it broke down, and left no duality gap'}. "
        "Try another solver.",
        windows,
    )


def _solve(design: Design, levels: Vector, solver: Solver, guesses: Guesses | None = None) -> Fits:
    n_windows, d = len(design.windows) - 1, design.n_parameters
    problems = np.arange(len(levels) * n_windows)

    def solve(chunk: slice) -> Fits:
        level, window = np.divmod(problems[chunk], n_windows)
        own = guesses and Guesses(guesses.parameters[chunk], guesses.shares[chunk])
        fits = Reduction(design, window, levels[level], solver).run(own)
        # A level that can be fitted alone must not fail for having started from a guess.
        if own and (failed := ~(fits.gap <= solver.accuracy)).any():
            afresh = Reduction(design, window[failed], levels[level[failed]], solver).run()
            for old, new in zip(fits, afresh, strict=True):
                old[failed] = new
        return fits

    chunks = batches(len(problems), d * (d + len(design.weights) // n_windows))
    pieces: list[Any] = parallel_map(solve, chunks) if len(chunks) > 1 else [solve(chunks[0])]
    joined = map(np.concatenate, zip(*pieces, strict=True)) if len(pieces) > 1 else pieces[0]
    return Fits(*(part.reshape(len(levels), n_windows, *part.shape[1:]) for part in joined))


def _solve_by_interpolation(design: Design, levels: Vector, solver: Solver) -> Fits:
    """Fit some of the levels first, since their answers nearly settle those in between."""
    order = levels.argsort()
    picks = np.r_[0 : len(order) - 1 : max(2, len(order) // 16), len(order) - 1]
    first, rest = order[picks], np.delete(order, picks)
    anchors = _solve(design, levels[first], solver)
    guesses = interpolate(design, levels[first], anchors, levels[rest])
    others, places = _solve(design, levels[rest], solver, guesses), np.r_[first, rest].argsort()
    return Fits(*(np.concatenate(parts)[places] for parts in zip(anchors, others, strict=True)))
