"""Working coordinates, in which the data have unit spread and the answer is near the identity.

With z = T (y - center), the user's A and b are ``scale`` T'A_z T and ``scale`` T'b_z - 2A center.
Solvers given raw data report wrong answers as optimal, and most constraints change with the
coordinates, so they are carried through here.
"""

import functools

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.equalities import (
    Equalities,
    definite_member,
    null_space,
)


@functools.cache
def triangle(m: int) -> tuple[qt.Indices, qt.Indices, qt.Vector]:
    """Return the upper triangle's rows and columns, and how often each entry occurs in y'Ay."""
    rows, columns = np.triu_indices(m)
    return rows, columns, np.where(rows == columns, 1.0, 2.0)


@attrs.frozen(eq=False)
class Frame:
    """The coordinates z, and the parameters of A_z and b_z that the constraints leave.

    Attributes
    ----------
    basis : (d, m(m+3)/2) array or None
        Each parameter's coefficients of the monomials zᵢzⱼ and zᵢ; None if unconstrained.
    slopes : (f, m) array
        The directions in which b_z may vary with covariates.
    cone_scales : list of arrays
        What the entries of each of the space's cones were divided by.
    """

    system: qt.ConstraintSystem
    center: qt.Vector
    transform: qt.Matrix
    scale: float
    space: qt.ParameterSpace
    basis: qt.Matrix | None
    slopes: qt.Matrix
    cone_scales: list[qt.Vector] = attrs.field(factory=list)

    @classmethod
    def of(
        cls,
        system: qt.ConstraintSystem,
        center: qt.Vector,
        covariance: qt.Matrix,
        guess: qt.Matrix | None = None,
    ) -> "Frame":
        """Choose coordinates for data of these moments; `guess` is an A near the answer's shape."""
        m, equalities = len(center), Equalities.of(system)
        transform = _transform(system, covariance, guess)
        start = np.eye(m)
        if "c4" in system.normalisations.values():
            inverse = np.linalg.inv(transform)
            if guess is None and not equalities.remaining:
                # Small responses may matter as much as large ones, and A shrinks more easily than
                # it grows, so a solver starts from the data's own shape.
                root = _allowed(system, covariance, qt.whitener(covariance)) @ inverse
                start = root.T @ root
            scale = float((inverse**2).sum() / m)
            metric = inverse.T @ inverse / scale
        else:
            scale, metric = float(np.exp(-2 * np.linalg.slogdet(transform)[1] / m)), None
        if not system.cones:
            rows, columns, counts = triangle(m)
            matrices = np.ascontiguousarray(system.symmetric(np.diag(1 / counts)))
            space = qt.ParameterSpace(matrices, start[rows, columns] * counts, metric)
            return cls(system, center, transform, scale, space, None, np.eye(m))
        matrices, basis, slopes = _parameters(equalities, center, np.linalg.inv(transform))
        interior = (matrices * start).sum(axis=(1, 2))
        basis = np.insert(basis, [len(matrices)] * system.n_auxiliary, 0, axis=0)
        space = qt.ParameterSpace(matrices, interior, metric)
        frame = cls(system, center, transform, scale, space, basis, slopes)
        return frame._with_cones(equalities.remaining) if equalities.remaining else frame

    def quadratic(self, coefficients: qt.Array) -> qt.Array:
        """Return A_z, from coefficients that start with those of the monomials zᵢzⱼ."""
        counts = triangle(len(self.center))[2]
        return self.system.symmetric(coefficients[..., : len(counts)] / counts)

    def user_matrix(self, quadratic: qt.Array) -> qt.Array:
        """Return the user's A from A_z."""
        matrix = self.transform.T @ quadratic @ self.transform
        return (matrix + matrix.mT) * (self.scale / 2)

    def distortion(self, matrices: qt.Array) -> qt.Vector:
        """Return the condition number of A_z, for each of the user's (L, m, m) matrices."""
        inverse = np.linalg.inv(self.transform)
        return np.linalg.cond(inverse.T @ matrices @ inverse)

    def _with_cones(self, cones: tuple[qt.AffineCone, ...]) -> "Frame":
        assert self.basis is not None
        m, first = len(self.center), len(self.space.matrices)
        rows, columns, _ = triangle(m)
        A = self.user_matrix(self.quadratic(self.basis))
        b = self.scale * self.basis[:, -m:] @ self.transform - 2 * A @ self.center
        user = np.column_stack([A[:, rows, columns], b])
        matrix = np.vstack([cone.matrix for cone in cones])
        main, auxiliary = matrix[:, : user.shape[1]] @ user.T, matrix[:, user.shape[1] :]
        # Auxiliary variables take the size of what they are compared with.
        sizes = np.abs(main).max(axis=1, keepdims=True)
        reach = (np.abs(auxiliary) / np.where(sizes > 0, sizes, np.inf)).max(axis=0)
        main[:, first : first + len(reach)] = auxiliary / np.where(reach > 0, reach, 1)
        ends = np.cumsum([cone.constant.size for cone in cones])
        moved = [_balanced(*pair) for pair in zip(cones, np.split(main, ends[:-1]), strict=True)]
        space = attrs.evolve(self.space, cones=tuple(cone for cone, _ in moved))
        on_b = np.vstack([cone.matrix for cone in space.cones])[:, first + len(reach) :]
        slopes = null_space(np.where(np.abs(on_b) > 1e-12, on_b, 0))[0] @ self.slopes
        return attrs.evolve(self, space=space, slopes=slopes, cone_scales=[s for _, s in moved])


def _transform(
    system: qt.ConstraintSystem, covariance: qt.Matrix, guess: qt.Matrix | None
) -> qt.Matrix:
    """Return T such that T'T is an allowed A, and a fair guess at the answer."""
    if guess is not None:
        root: qt.Matrix = np.linalg.cholesky(guess).T
    elif "c4" in system.normalisations.values():
        # Under C4, A is near covariance^(-1/2). This is close, and safe for any units.
        order = np.argsort(-covariance.diagonal())
        sorted_root = qt.whitener(covariance[np.ix_(order, order)])
        root = sorted_root / np.sqrt(sorted_root.diagonal())[:, None]
        root = root[:, np.argsort(order)]
    else:
        root = qt.whitener(covariance)
        if not Equalities.of(system).solved:
            return root
    return _allowed(system, covariance, root)


def _allowed(system: qt.ConstraintSystem, covariance: qt.Matrix, root: qt.Matrix) -> qt.Matrix:
    """Return T such that T'T is an allowed A near root'root, and the data have unit spread."""
    m, equalities = len(covariance), Equalities.of(system)
    if len(equalities.matrices) < m * (m + 1) // 2:
        member = definite_member(equalities.matrices, root)
        if member is None:
            sources = list(dict.fromkeys(cone.source for cone in equalities.solved))
            raise ValueError(f"The constraints {sources} contradict each other: no ellipsoid fits.")
        root = np.linalg.cholesky(member).T
    return root * np.sqrt(m / np.trace(root @ covariance @ root.T))


def _parameters(
    equalities: Equalities, center: qt.Vector, inverse: qt.Matrix
) -> tuple[qt.Array, qt.Matrix, qt.Matrix]:
    """Return orthonormal matrices A_z, the basis that they start, and the free part of b_z."""
    m, n_shape = len(center), len(equalities.matrices)
    rows, columns, counts = triangle(m)
    free = equalities.free @ inverse
    slopes = np.linalg.qr((free / np.linalg.norm(free, axis=1, keepdims=True)).T).Q.T
    flat = (inverse.T @ equalities.matrices @ inverse).reshape(n_shape, -1)
    offsets = (equalities.offsets + 2 * equalities.matrices @ center) @ inverse
    offsets -= offsets @ slopes.T @ slopes
    orthonormal, mixing = np.linalg.qr(flat.T)
    matrices = orthonormal.T.reshape(n_shape, m, m)
    matrices = (matrices + matrices.mT) / 2
    basis = np.zeros((n_shape + len(slopes), len(rows) + m))
    basis[:n_shape, :-m] = matrices[:, rows, columns] * counts
    basis[:n_shape, -m:] = np.linalg.inv(mixing).T @ offsets
    basis[n_shape:, -m:] = slopes
    return np.ascontiguousarray(matrices), basis, slopes


def _balanced(cone: qt.AffineCone, matrix: qt.Matrix) -> tuple[qt.AffineCone, qt.Array]:
    """Return the cone with a new matrix and entries near 1, and what they were divided by."""
    scales = np.maximum(np.abs(matrix).max(axis=1), np.abs(cone.constant).ravel())
    scales = np.where(scales > 0, scales, 1).reshape(cone.constant.shape)
    if cone.cone is qt.PSD:
        scales = np.sqrt(np.outer(scales.diagonal(), scales.diagonal()))
    elif cone.cone is qt.SecondOrder:
        scales[:] = max(np.abs(matrix).max(), np.abs(cone.constant).max()) or 1
    moved = attrs.evolve(
        cone, matrix=matrix / scales.reshape(-1, 1), constant=cone.constant / scales
    )
    return moved, scales
