"""One quantile regression for each face, over columns that all the faces share."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

import quantour as qt

# The coefficient of a face's target plays the part of A, and the normalisation holds it at 1.
SPACE = qt.ParameterSpace(matrices=np.ones((1, 1, 1)), interior=np.ones(1))
# Rows times levels, below which threads cost more than they save.
LITTLE_WORK = 2000
# Faces that regress on the other responses take memory as the cube of their number.
MOST_RESPONSES = 200
# The columns (1, x, e) of k windows end to end, their rows' weights, and the k + 1 starts.
Columns = tuple[qt.Matrix, qt.Vector, qt.Indices]


class Faces(NamedTuple):
    """Face f regresses ``targets[f] @ e`` on x and on ``others[f] @ e``: (F, m) and (F, r, m)."""

    targets: qt.Matrix
    others: qt.Array


def check_slanted(n_outputs: int) -> None:
    """Refuse too many responses for faces that each involve all of them."""
    if n_outputs > MOST_RESPONSES:
        raise ValueError(
            f"Y has {n_outputs} responses, but the limit for a polytope is {MOST_RESPONSES}; "
            "use BoxQuantile, or model fewer."
        )


def fit_faces(
    faces: Faces, design: Columns, levels: qt.Vector, solver: str | qt.Solver
) -> tuple[qt.Array, qt.Array]:
    """Fit every face in k windows.

    Returns
    -------
    coefficients : (L, k, F, 1 + p + m) array
        A row is inside a face if its columns times these sum to at most 0.
    objective : (L, k, F) array
    """
    task = functools.partial(_fit_face, design, levels, qt.choose_solver(solver, SPACE))
    alone = len(design[2]) > 2 or len(design[1]) * len(levels) <= LITTLE_WORK
    fits = qt.parallel_map(task, zip(*faces, strict=True), 1 if alone else None)
    coefficients, objective = (np.stack(parts, axis=2) for parts in zip(*fits, strict=True))
    return coefficients, objective


def sort_faces(faces: Faces, design: Columns, levels: qt.Vector) -> qt.Array:
    """Return the coefficients of faces without regressors: one sort gives every level."""
    (columns, weights, starts), (n_faces, m) = design, faces.targets.shape
    coefficients = np.empty((len(levels), len(starts) - 1, n_faces, 1 + m))
    coefficients[..., 1:] = faces.targets
    for j, (start, stop) in enumerate(itertools.pairwise(starts)):
        values = faces.targets @ columns[1:, start:stop]
        orders = values.argsort()
        for face, totals in enumerate(weights[start:stop].take(orders).cumsum(axis=1)):
            rows = orders[face, totals.searchsorted(levels * totals[-1])]
            coefficients[:, j, face, 0] = -values[face, rows]
    return coefficients


def _fit_face(
    design: Columns, levels: qt.Vector, solver: qt.Solver, face: tuple[qt.Vector, qt.Matrix]
) -> tuple[qt.Array, qt.Matrix]:
    responses, q = np.vstack(face), len(design[0])
    first = q - responses.shape[1]
    basis = np.vstack([np.pad(responses, [(0, 0), (first, 0)]), np.eye(first, q)[::-1]])
    used = np.flatnonzero(basis.any(axis=0))
    pairs = np.column_stack([used, 0 * used])
    fits = qt.minimize_check_loss(qt.Design(*design, pairs, basis[:, used], SPACE), levels, solver)
    coefficients = np.einsum("lkd,dq->lkq", fits.parameters, basis)
    coefficients[..., 0] -= fits.lift
    return coefficients, fits.objective
