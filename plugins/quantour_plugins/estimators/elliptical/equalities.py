"""Equalities without constants, which are solved in advance instead of being given to a solver."""

import functools

import attrs
import numpy as np

import quantour as qt


@attrs.frozen(eq=False, slots=False)
class Equalities:
    """The solutions of a system's homogeneous equalities, in the user's units.

    Attributes
    ----------
    solved, remaining : tuples of AffineCone
        The equalities, and the system's other cones.
    matrices, offsets : (a, m, m) and (a, m) arrays
        A basis of the matrices A that are allowed, each with a vector b that goes with it.
    free : (f, m) array
        A basis of the vectors that may be added to b.
    """

    solved: tuple[qt.AffineCone, ...]
    remaining: tuple[qt.AffineCone, ...]
    matrices: qt.Array
    offsets: qt.Matrix
    free: qt.Matrix
    stacked: qt.Matrix
    pivots: list[int]

    @staticmethod
    @functools.lru_cache(maxsize=16)
    def of(system: qt.ConstraintSystem) -> "Equalities":
        m = system.n_outputs
        size = m * (m + 3) // 2
        solved = tuple(
            cone
            for cone in system.cones
            if cone.cone is qt.Zero and not cone.constant.any() and not cone.matrix[:, size:].any()
        )
        remaining = tuple(cone for cone in system.cones if cone not in solved)
        stacked = np.vstack([np.zeros((0, size)), *(cone.matrix[:, :size] for cone in solved)])
        basis, pivots = null_space(stacked)
        triangles, offsets = basis[:, :-m], basis[:, -m:]
        shaped = triangles.any(axis=1)
        matrices = system.symmetric(triangles[shaped])
        return Equalities(
            solved, remaining, matrices, offsets[shaped], offsets[~shaped], stacked, pivots
        )

    def multipliers(self, imbalance: qt.Matrix) -> list[qt.Array]:
        """Return each cone's λ, such that stacked'λ cancels each row of `imbalance`."""
        values = -imbalance[:, self.pivots] @ self._inverse
        ends = np.cumsum([cone.constant.size for cone in self.solved])
        pieces = zip(np.split(values, ends[:-1], axis=1), self.solved, strict=True)
        return [piece.reshape(-1, *cone.constant.shape) for piece, cone in pieces]

    @functools.cached_property
    def _inverse(self) -> qt.Matrix:
        return np.linalg.pinv(self.stacked[:, self.pivots], rcond=0)


def null_space(matrix: qt.Matrix) -> tuple[qt.Matrix, list[int]]:
    """Return a basis of the null space, as rows, and the columns that were solved for.

    Elimination, unlike an SVD, keeps zeros exact, which matters when units differ by 1e12. It
    starts from the last column, so that b is expressed through A wherever it can be.
    """
    rows = matrix.copy()
    pivots: list[int] = []
    used: list[int] = []
    for column in reversed(range(rows.shape[1])):
        sizes = np.abs(rows[:, column])
        touched = np.flatnonzero(sizes)
        sizes[used] = 0
        if not sizes.any():
            continue
        pivot = int(sizes.argmax())
        leading = rows[pivot] / rows[pivot, column]
        reduced = rows[touched] - rows[touched, column, None] * leading
        rows[touched] = np.where(np.abs(reduced) > 1e-12 * np.abs(rows[touched]), reduced, 0)
        rows[pivot] = leading
        pivots.append(column)
        used.append(pivot)
    basis = np.eye(rows.shape[1])
    basis[:, pivots] = -rows[used].T
    return np.delete(basis, pivots, axis=0), pivots


def definite_member(matrices: qt.Array, root: qt.Matrix) -> qt.Matrix | None:
    """Return a positive definite combination of `matrices` near root'root, or None if none exists.

    The guess is projected onto their span in its own metric. If that leaves the cone, the guess
    moves most of the way there, which brings the span's definite part closer.
    """
    identity = np.eye(len(root))
    for _ in range(30 if len(matrices) else 0):
        inverse = np.linalg.inv(root)
        images = (inverse.T @ matrices @ inverse).reshape(len(matrices), -1)
        lengths = np.linalg.norm(images, axis=1)
        weights = np.linalg.lstsq(images.T / lengths, identity.ravel())[0] / lengths
        member = np.tensordot(weights, matrices, 1)
        if member.diagonal().min() > 0:
            scales = np.sqrt(member.diagonal())
            if np.linalg.eigvalsh(member / scales / scales[:, None])[0] > 1e-13:
                return member
        change = (weights @ images).reshape(identity.shape) - identity
        step = 0.9 / max(1, -np.linalg.eigvalsh(change)[0])
        root = np.linalg.cholesky(identity + step * change).T @ root
    return None
