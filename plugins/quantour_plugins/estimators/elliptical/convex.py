"""The convex fit, to all the rows or to windows of them."""

from typing import Any, NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.degeneracy import require_minimiser
from quantour_plugins.estimators.elliptical.frame import Frame
from quantour_plugins.estimators.elliptical.multipliers import multipliers
from quantour_plugins.estimators.elliptical.quadrics import quadric_design, read_quadrics
from quantour_plugins.estimators.elliptical.sizes import SizeCurve

MOST_DISTORTION, MOST_REFITS = 1e3, 4


class Fit(NamedTuple):
    """The (L, m, m) shapes, the (L, 1 + p, m) centres over (1, x), the sizes, the solution.

    `designs` holds, as (L,) objects, the problem that each level solved, or None.
    """

    matrix: qt.Array
    center: qt.Array
    size: Any
    solution: qt.Solution
    designs: np.ndarray


def merge(old: Any, new: Any, levels: qt.Mask, source: Any = slice(None)) -> Any:
    """Return results whose arrays hold, at some `levels`, the `source` levels of new ones."""
    if isinstance(old, np.ndarray):
        old = old.copy()
        old[levels] = new[source]
    elif isinstance(old, dict):
        old = {name: merge(old[name], new[name], levels, source) for name in old}
    elif isinstance(old, qt.Solution | SizeCurve):
        names = getattr(old, "by_level", ("iterations", "gap", "objective", "multipliers"))
        fields = ({name: getattr(each, name) for name in names} for each in (old, new))
        old = attrs.evolve(old, **merge(next(fields), next(fields), levels, source))
    elif isinstance(old, tuple):
        parts = [merge(a, b, levels, source) for a, b in zip(old, new, strict=True)]
        old = Fit(*parts) if isinstance(old, Fit) else tuple(parts)
    return old


def fit_convex(
    sample: qt.Sample,
    levels: qt.Vector,
    system: qt.ConstraintSystem,
    solver: str | qt.Solver,
    covariates: tuple[qt.Vector, qt.Matrix, int] | None = None,
) -> Fit:
    """Fit all the rows. `covariates` holds X's origin, its transform, and how many are curved."""
    frame = Frame.of(system, *sample.moments)
    if not frame.space.cones:
        return _fit_in(frame, sample, levels, solver, covariates)
    # A cone can hold A far from the data's shape. The solver then fails, or breaks the cone by an
    # amount that only looks small, so the fit is made again in coordinates nearer the answer.
    try:
        fit = _fit_in(frame, sample, levels, solver, covariates)
    except qt.SolverError:
        frame = Frame.of(system, *sample.moments, guess=np.eye(system.n_outputs))
        fit = _fit_in(frame, sample, levels, solver, covariates)
    for _ in range(MOST_REFITS):
        distortion = frame.distortion(fit.matrix)
        again = distortion > MOST_DISTORTION
        if not again.any():
            break
        frame = Frame.of(system, *sample.moments, guess=fit.matrix[distortion.argmax()])
        fit = merge(fit, _fit_in(frame, sample, levels[again], solver, covariates), again)
    return fit


def _fit_in(
    frame: Frame,
    sample: qt.Sample,
    levels: qt.Vector,
    solver: str | qt.Solver,
    covariates: tuple[qt.Vector, qt.Matrix, int] | None,
) -> Fit:
    solver = qt.choose_solver(solver, frame.space)
    tables, n_curved = [(sample.Y, frame.center, frame.transform)], 0
    if covariates is not None:
        origin, transform, n_curved = covariates
        tables.append((sample.X, origin, transform))
    windows = np.array([0, len(sample.Y)])
    design = quadric_design(frame, qt.stack_columns(*tables), sample.weights, windows, n_curved)
    require_minimiser(frame, design, sample.names)
    fits = qt.minimize_check_loss(design, levels, solver)
    matrix, center, kappa = (part[:, 0] for part in read_quadrics(frame, design, fits))
    solution = qt.Solution(
        solver=qt.name_of(solver),
        status="optimal",
        iterations=fits.iterations[:, 0],
        gap=fits.gap[:, 0],
        objective=frame.scale * fits.objective[:, 0],
        multipliers=multipliers(frame, fits, matrix),
    )
    return Fit(matrix, center, kappa, solution, np.full(len(levels), design))
