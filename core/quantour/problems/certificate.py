"""Checking a solver's answers by weak duality.

An answer's gap adds up how far its loss is from the bound that its duals give, how far those duals
are from feasible, and how far its parameters break a cone. No part can make up for another.
"""

from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np

from quantour import registry
from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.errors import SolverError
from quantour.interfaces.cones import PSD, Cone, Nonnegative, SecondOrder, Zero
from quantour.interfaces.problem import AffineCone, Answer, ParameterSpace, Problem, ProblemBatch
from quantour.interfaces.solver import Solver
from quantour.problems import certificate_kernel

# A loss that is rounding error, for data of unit spread.
PERFECT = 1e-13
EPSILON = np.finfo(float).eps

Record = TypeVar("Record", ProblemBatch, ParameterSpace, AffineCone)


class Certificate(NamedTuple):
    """A batch's answers, as in `Fits`, with the feasible duals that bound their optimum.

    A failed answer has a gap of NaN or infinity.
    """

    parameters: Matrix
    objective: Vector
    gap: Vector
    lift: Vector
    iterations: Indices
    duals: Vector
    cone_duals: Matrix


def solve_copy(solver: Solver, batch: ProblemBatch) -> Answer:
    """Return a solver's answers to a copy of the batch, so that it cannot change the question."""
    cones = tuple(map(_with_own_arrays, batch.space.cones))
    copy = _with_own_arrays(batch, space=_with_own_arrays(batch.space, cones=cones))
    return _checked(solver.solve_many(copy), batch, solver)


@np.errstate(all="ignore")
def certify(batch: ProblemBatch, answer: Answer) -> Certificate:
    """Judge the answers that `solve_copy` returned, whose arrays are changed in place."""
    space, thetas, cone_duals = batch.space, answer.parameters, answer.cone_duals
    pulls, constants, first = np.zeros(thetas.shape), np.zeros(len(batch)), 0
    for cone in space.cones:
        duals = cone_duals[:, first : first + cone.constant.size]
        duals += 0 if cone.cone is Zero else shortfall(cone.cone, duals)
        pulls += (batch.changes @ (duals @ cone.matrix)[..., None])[..., 0]
        constants += duals @ cone.constant.ravel()
        first += cone.constant.size
    results = np.full((5, len(batch)), np.nan)
    certificate_kernel.certify(
        batch.columns,
        batch.weights,
        batch.offsets,
        batch.levels,
        *space.kernel_arguments(),
        thetas,
        answer.duals,
        pulls,
        len(space.cones) > 0,
        not any(cone.constant.any() for cone in space.cones),
        results,
    )
    objective, support, infeasibility, shrink, lift = results
    parameters = (thetas[:, None] @ batch.changes)[:, 0]
    error = np.abs(objective - shrink * (support - constants)) + infeasibility
    gap = error / np.maximum(objective, 1e-300)
    if len(space.matrices) == 1 and not space.cones:
        # With a fixed shape, a perfect fit is an answer like any other.
        gap[objective < PERFECT] = 0
    if space.cones:
        gap += _cone_errors(space, parameters, cone_duals / objective[:, None])
    iterations = np.asarray(answer.iterations)
    cone_duals = cone_duals * shrink[:, None]
    return Certificate(parameters, objective, gap, lift, iterations, answer.duals, cone_duals)


def duality_gap(problem: Problem, answer: Answer) -> float:
    """Return the relative gap by which the core will judge an answer; infinite if it has none."""
    batch = ProblemBatch.of(problem)
    gap = certify(batch, _checked(Answer.stack([answer]), batch)).gap[0]
    return float(gap) if gap >= 0 else np.inf


def shortfall(cone: type[Cone], values: Array) -> Array:
    """Return what must be added to each row of values to bring it into the cone."""
    if cone is SecondOrder:
        lacking = np.linalg.norm(values[:, 1:], axis=1) - values[:, 0]
        return np.outer(lacking.clip(0), np.arange(values.shape[1]) == 0)
    if cone is PSD:
        size = round(values.shape[1] ** 0.5)
        matrices = np.where(np.isfinite(values), values, 0).reshape(-1, size, size)
        symmetric = matrices / 2 + matrices.mT / 2
        roots, axes = np.linalg.eigh(symmetric)
        lacking = symmetric - matrices + (axes * (-roots).clip(0)[:, None]) @ axes.mT
        return lacking.reshape(values.shape)
    return (-values).clip(0) if cone is Nonnegative else -values


def _cone_errors(space: ParameterSpace, parameters: Matrix, relative_duals: Matrix) -> Vector:
    """Return each answer's worst breach of a cone, plus what rounding its multipliers may hide."""
    # A's parameters set the scale. A solver could inflate the others at no cost, to dwarf a breach.
    scale = np.abs(parameters[:, : len(space.matrices)]).max(axis=1, keepdims=True)
    breaches, terms = [], []
    for cone in space.cones:
        constant, slopes = cone.constant.ravel(), np.abs(cone.matrix)
        sizes = np.maximum(scale * slopes.max(axis=1), np.abs(constant)).clip(1e-300)
        if cone.cone in (PSD, SecondOrder):
            sizes = sizes.max(axis=1, keepdims=True)
        values = parameters @ cone.matrix.T + constant
        terms.append(np.abs(parameters) @ slopes.T + np.abs(constant))
        breaches.append((np.abs(shortfall(cone.cone, values)) + EPSILON * terms[-1]) / sizes)
    rounding = EPSILON * (np.abs(relative_duals) * np.hstack(terms)).sum(axis=1)
    return np.hstack(breaches).max(axis=1) + rounding


def _checked(answer: Answer, batch: ProblemBatch, solver: Solver | None = None) -> Answer:
    """Return the answer as arrays of our own, whose shapes compiled code may rely on."""
    k, n_cone_duals = len(batch), sum(cone.constant.size for cone in batch.space.cones)
    cone_duals = answer.cone_duals if n_cone_duals else np.zeros((k, 0))
    expected = {
        "parameters": (answer.parameters, batch.starts.shape),
        "duals": (answer.duals, batch.weights.shape),
        "cone_duals": (cone_duals, (k, n_cone_duals)),
    }
    for name, (values, shape) in expected.items():
        if np.shape(values) != shape:
            source = f"The solver {registry.name_of(solver)!r}" if solver else "The answer"
            message = f"{source} gave {name} of shape {np.shape(values)}, where {shape} is needed."
            raise SolverError(message)
    parameters, duals, cone_duals = (np.array(v, float, order="C") for v, _ in expected.values())
    parameters[np.isinf(parameters)] = np.nan
    return Answer(parameters, duals, np.full(k, answer.iterations), cone_duals)


def _with_own_arrays(record: Record, **changes: Any) -> Record:
    fields = attrs.asdict(record, recurse=False).items()
    changes |= {name: value.copy() for name, value in fields if isinstance(value, np.ndarray)}
    return attrs.evolve(record, **changes)
