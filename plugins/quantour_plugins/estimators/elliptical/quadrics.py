"""The residual z'Az + z'(g + Gx) - x̃'Cx̃, with x̃ = (1, x), as a design and as ellipsoids."""

import functools

import attrs
import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

import quantour as qt
from quantour_plugins.estimators.elliptical.frame import Frame, triangle


@functools.cache
def _pairs(m: int, p: int, n_curved: int) -> qt.Indices:
    """List the monomials over the columns (1, z, x); only the first `n_curved` x are multiplied."""
    z, x = np.arange(1, 1 + m), np.arange(1 + m, 1 + m + p)
    blocks: list[ArrayLike] = [
        z[np.array(triangle(m)[:2])],
        [np.tile(z, 1 + p), np.repeat(np.r_[0, x], m)],
        x[np.array(triangle(n_curved)[:2])],
        [np.r_[x, 0], np.zeros(1 + p, dtype=int)],
    ]
    return np.ascontiguousarray(np.hstack(blocks).T, dtype=np.intp)


def quadric_design(
    frame: Frame,
    columns: qt.Matrix,
    weights: qt.Vector,
    windows: qt.Indices,
    n_curved: int,
    free_slopes: bool = False,
) -> qt.Design:
    """Pose the fit over `columns` (1, z, x). Equalities on b hold at every x, or else at x = 0."""
    m = len(frame.center)
    p, space, basis = len(columns) - 1 - m, frame.space, frame.basis
    pairs = _pairs(m, p, n_curved)
    if basis is not None:
        slopes = [np.eye(m) if free_slopes else frame.slopes] * p
        basis = scipy.linalg.block_diag(basis, *slopes, np.eye(len(pairs) - basis.shape[1] - m * p))
        cones = tuple(
            attrs.evolve(c, matrix=np.pad(c.matrix, [(0, 0), (0, len(basis) - c.matrix.shape[1])]))
            for c in space.cones
        )
        space = attrs.evolve(space, cones=cones)
    return qt.Design(columns, weights, windows, pairs, basis, space)


def read_quadrics(frame: Frame, design: qt.Design, fits: qt.Fits) -> tuple[qt.Array, ...]:
    """Complete the square: the centre is -A⁻¹b/2, and κ is x̃'Cx̃ + centre'A centre.

    Return A, the centre's (1 + p, m) coefficients and κ's form, after the fits' (L, k) axes.
    """
    m, q = len(frame.center), len(design.columns)
    # Columns (1, z, x) are reordered to (z, 1, x).
    first, second = np.r_[m, :m, m + 1 : q][design.pairs].T
    form = np.zeros((*fits.lift.shape, q, q))
    form[..., first, second] = design.coefficients(fits.parameters) / 2
    form += form.mT.copy()
    A, cross = form[..., :m, :m], form[..., :m, m:]
    centers = -np.linalg.solve(A, cross)
    kappa = -form[..., m:, m:] - cross.mT @ centers
    kappa[..., 0, 0] += fits.lift
    centers = np.linalg.solve(frame.transform, centers).mT
    centers[..., 0, :] += frame.center
    return frame.user_matrix(A), centers, frame.scale * kappa


def ellipsoids(
    center: qt.Array, matrix: qt.Array, kappa: qt.Array, levels: qt.Vector
) -> "qt.Ellipsoid":
    """Return the (L, n) regions."""
    kappa = enlarged(center, matrix, kappa)
    return qt.Ellipsoid(center, matrix, kappa, level=levels, n_rows=kappa.shape[1])


def enlarged(center: qt.Array, matrix: qt.Array, kappa: qt.Array) -> qt.Matrix:
    """Return κ, with room for the rounding that could push contour rows outside."""
    diagonal = matrix.diagonal(axis1=-2, axis2=-1)
    blur = 4e-16 * np.sqrt(diagonal * np.square(center)).sum(axis=-1)
    return np.square(np.sqrt(kappa.clip(0)) + blur) * (1 + 1e-11)
