"""The compiled margins and volumes of polytopes."""

import numpy as np

import quantour as qt

# Unit normals that differ by less than this belong to one face.
PARALLEL = 1e-7


@qt.compiled(fastmath=False)
def largest_excess(normals: qt.Array, offsets: qt.Array, points: qt.Array, out: qt.Array) -> None:
    """Fill the (L, n, s) maxima of normals @ y - offsets; `normals` and `points` may broadcast."""
    for level in range(out.shape[0]):
        for i in range(out.shape[1]):
            A = normals[min(level, len(normals) - 1), min(i, normals.shape[1] - 1)]
            Y = points[min(level, len(points) - 1), min(i, points.shape[1] - 1)]
            for s in range(len(Y)):
                largest = -np.inf
                for face in range(len(A)):
                    height = 0.0
                    for j in range(A.shape[1]):
                        height += A[face, j] * Y[s, j]
                    largest = max(largest, height - offsets[level, i, face])
                out[level, i, s] = largest


@qt.compiled
def _area(faces: qt.Matrix, count: int, radius: float, corners: qt.Array) -> float:
    """Clip a square by the half-planes in the rows (b, a₁, a₂), and return the area left."""
    old, size = 0, 4
    for v in range(4):
        corners[0, v, 0] = radius if v in (1, 2) else -radius
        corners[0, v, 1] = radius if v > 1 else -radius
    for face in range(count):
        b, a1, a2 = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, kept = corners[old, size - 1, 0], corners[old, size - 1, 1], 0
        # Once for each corner: two roundings could put one on both sides of the line.
        for v in range(size):
            corners[old, v, 2] = a1 * corners[old, v, 0] + a2 * corners[old, v, 1] - b
        before = corners[old, size - 1, 2]
        for v in range(size):
            next_x, next_y, after = corners[old, v, 0], corners[old, v, 1], corners[old, v, 2]
            if (before <= 0) != (after <= 0):
                t = before / (before - after)
                corners[1 - old, kept, 0] = x + t * (next_x - x)
                corners[1 - old, kept, 1] = y + t * (next_y - y)
                kept += 1
            if after <= 0:
                corners[1 - old, kept, 0], corners[1 - old, kept, 1] = next_x, next_y
                kept += 1
            x, y, before = next_x, next_y, after
        old, size = 1 - old, min(kept, corners.shape[1] // 2)
        if size < 3:
            return 0.0
    area, ring = 0.0, corners[old]
    for v in range(size):
        last = v - 1 if v else size - 1
        area += ring[last, 0] * ring[v, 1] - ring[v, 0] * ring[last, 1]
    return area / 2


@qt.compiled
def _distinct(faces: qt.Matrix, count: int, m: int, radius: float) -> int:
    """Normalise the rows (b, a), and keep those that cut the ball, the tightest of parallel ones.

    Returns how many are kept, which is 0 if the polytope is found to be empty or flat.
    """
    kept = 0
    for face in range(count):
        length = 0.0
        for j in range(1, m + 1):
            length += faces[face, j] ** 2
        length = np.sqrt(length)
        if faces[face, 0] < -radius * length - 1e-12:
            return 0
        if length < 1e-12 or faces[face, 0] > radius * length:
            continue
        for j in range(m + 1):
            faces[kept, j] = faces[face, j] / length
        twin = kept
        for other in range(kept):
            apart, opposed = 0.0, 0.0
            for j in range(1, m + 1):
                apart += abs(faces[other, j] - faces[kept, j])
                opposed += abs(faces[other, j] + faces[kept, j])
            if opposed < 1e-10 and faces[other, 0] + faces[kept, 0] < 1e-10:
                return 0
            if apart < PARALLEL:
                twin = other
        faces[twin, 0] = min(faces[twin, 0], faces[kept, 0])
        kept += twin == kept
    return kept


@qt.compiled
def _restrict(faces: qt.Matrix, count: int, m: int, on: int, out: qt.Matrix) -> None:
    """Write the other faces in coordinates of the plane of face `on`, by a Householder map."""
    sign, row = (1.0 if faces[on, m] >= 0 else -1.0), 0
    for face in range(count):
        if face != on:
            cosine = 0.0
            for j in range(1, m + 1):
                cosine += faces[face, j] * faces[on, j]
            turn = (cosine + sign * faces[face, m]) / (1 + sign * faces[on, m])
            out[row, 0] = faces[face, 0] - cosine * faces[on, 0]
            for j in range(1, m):
                out[row, j] = faces[face, j] - turn * faces[on, j]
            row += 1


@qt.compiled
def exact_volumes(A: qt.Array, b: qt.Matrix, out: qt.Vector) -> None:
    """Fill the volumes of polytopes A z <= b that lie in [-1, 1]ᵐ, for m >= 2.

    A volume is the sum over the facets of their height times their volume, over m (Lasserre, 1983).
    The recursion keeps its state by dimension, and ends at polygons.
    """
    n_faces, m = A.shape[1], A.shape[2]
    faces, corners = np.empty((m + 1, n_faces, m + 1)), np.empty((2, 4 * n_faces + 16, 3))
    counts, cursors, factors = np.empty(m + 1, np.int64), np.empty(m + 1, np.int64), np.empty(m + 1)
    radius = 1.01 * np.sqrt(m)
    for i in range(len(A)):
        for face in range(n_faces):
            faces[m, face, 0] = b[i, face]
            for j in range(m):
                faces[m, face, j + 1] = A[i, face, j]
        d, counts[m], cursors[m], factors[m], out[i] = m, n_faces, 0, 1.0, 0.0
        while d <= m:
            if d == 2:
                out[i] += factors[2] * _area(faces[2], counts[2], radius, corners)
            elif cursors[d] == 0:
                counts[d] = _distinct(faces[d], counts[d], d, radius)
            if d == 2 or cursors[d] >= counts[d]:
                d += 1
                continue
            on = cursors[d]
            _restrict(faces[d], counts[d], d, on, faces[d - 1])
            factors[d - 1] = factors[d] * faces[d, on, 0] / d
            cursors[d], cursors[d - 1], counts[d - 1] = on + 1, 0, counts[d] - 1
            d -= 1
