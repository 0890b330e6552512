"""Checking a solver's answers by their duality gaps."""

import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.interfaces.cones import PSD, Cone, Nonnegative, SecondOrder, Zero
from quantour.interfaces.problem import Answer, Problem, ProblemBatch
from quantour.problems import certificate_kernel

# A loss that is rounding error, for data of unit spread.
PERFECT = 1e-13


def certify(batch: ProblemBatch, answer: Answer) -> tuple[Matrix, Vector, Vector, Vector]:
    """Return the first four fields of `Fits`; a failed answer has a gap of NaN or infinity.

    The answer's duals are made feasible in place.
    """
    cones, thetas = batch.space.cones, answer.parameters
    pulls, constants, first = np.zeros(thetas.shape), np.zeros(len(batch)), 0
    for cone in cones:
        duals = answer.cone_duals[:, first : first + cone.constant.size]
        duals += 0 if cone.cone is Zero else shortfall(cone.cone, duals)
        pulls += (batch.changes @ (duals @ cone.matrix)[..., None])[..., 0]
        constants += duals @ cone.constant.ravel()
        first += cone.constant.size
    results = np.full((3, len(batch)), np.nan)
    certificate_kernel.certify(
        batch.columns,
        batch.weights,
        batch.offsets,
        batch.levels,
        *batch.space.kernel_arguments(),
        thetas,
        answer.duals,
        pulls,
        not any(cone.constant.any() for cone in cones),
        results,
    )
    objective, bound, lift = results
    parameters = (thetas[:, None] @ batch.changes)[:, 0]
    gap = np.abs(objective - bound + constants) / np.maximum(objective, 1e-300)
    if len(batch.space.matrices) == 1 and not cones:
        # With a fixed shape, a perfect fit is an answer like any other.
        gap[objective < PERFECT] = 0
    for cone in cones:
        values = np.nan_to_num(parameters) @ cone.matrix.T + cone.constant.ravel()
        # A breach is measured against the largest term that could make up the cone's value.
        terms = np.abs(parameters).max(axis=1, keepdims=True) * np.abs(cone.matrix).max(axis=1)
        sizes = np.maximum(terms, np.abs(cone.constant).ravel()).clip(1e-300)
        sizes = sizes.max(axis=1, keepdims=True) if cone.cone in (PSD, SecondOrder) else sizes
        gap = np.maximum(gap, (np.abs(shortfall(cone.cone, values)) / sizes).max(axis=1))
    return parameters, objective, gap, lift


def duality_gap(problem: Problem, answer: Answer) -> float:
    """Return the relative gap by which the core will judge an answer; infinite if it has none."""
    gap = certify(ProblemBatch.of(problem), Answer.stack([answer]))[2][0]
    return float(gap) if gap >= 0 else np.inf


def shortfall(cone: type[Cone], values: Array) -> Array:
    """Return what must be added to each row of values to bring it into the cone."""
    if cone is SecondOrder:
        lacking = np.linalg.norm(values[:, 1:], axis=1) - values[:, 0]
        return np.outer(lacking.clip(0), np.arange(values.shape[1]) == 0)
    if cone is PSD:
        size = round(values.shape[1] ** 0.5)
        roots, axes = np.linalg.eigh(np.nan_to_num(values).reshape(-1, size, size))
        return ((axes * (-roots).clip(0)[:, None]) @ axes.mT).reshape(values.shape)
    return (-values).clip(0) if cone is Nonnegative else -values
