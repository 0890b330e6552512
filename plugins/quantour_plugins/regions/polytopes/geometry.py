"""Bounds, volumes and boundaries of polytopes, in coordinates where they are well conditioned."""

import functools
import math
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.polytopes import kernels
from quantour_plugins.regions.polytopes.simplex_kernels import FAR, extents, furthest_points

# The most polygons that an exact volume may be summed from, above three dimensions.
MOST_POLYGONS = 12_000
NEWTON_STEPS = 8


def measure(task: tuple[Any, ...]) -> qt.Array:
    """Return the named quantity of `Balanced`, given it, normals, offsets and its arguments."""
    quantity, normals, offsets, *arguments = task
    return getattr(Balanced.of(normals, offsets), quantity)(*arguments)


@attrs.frozen(eq=False)
class Balanced:
    """k polytopes A z <= b, where y = origin + axes @ z, the normals have length 1, and |b| <= 1.

    Attributes
    ----------
    A, b : (k, faces, m) and (k, faces) arrays
        A face that restricts nothing has a normal of 0 and b = 1; one that nothing meets, b = -1.
    rates : (k, faces) array
        How fast b grows with the offsets.
    origin, axes : (k, m) and (k, m, m) arrays
    """

    A: qt.Array
    b: qt.Matrix
    rates: qt.Matrix
    origin: qt.Matrix
    axes: qt.Array

    @classmethod
    def of(cls, normals: qt.Array, offsets: qt.Matrix) -> Self:
        """Balance (k or 1, faces, m) normals and (k, faces) offsets."""
        finite = np.isfinite(offsets)
        if not finite.all():
            normals, offsets = (
                normals * finite[..., None],
                np.where(finite, offsets, np.sign(offsets)),
            )
        lengths = np.sqrt((normals**2).sum(axis=1, keepdims=True))
        lengths[lengths == 0] = 1
        variances, axes = np.linalg.eigh((normals / lengths).mT @ (normals / lengths))
        axes = axes / np.sqrt(np.where(variances > 1e-15, variances, 1))[:, None] / lengths.mT
        A = normals @ axes
        middle, b = np.zeros(axes.shape[-1]), offsets
        # A has orthonormal columns, so this is least squares; twice, for offsets such as 1e9.
        for _ in range(2):
            step = b[:, None] @ A
            middle, b = middle + step[:, 0], b - (step @ A.mT)[:, 0]
        lengths = np.sqrt((A**2).sum(axis=2))
        void, lengths = lengths == 0, np.where(lengths == 0, 1, lengths)
        size = np.abs(b / lengths * ~void).max(axis=1, keepdims=True)
        size[size == 0] = 1
        b = np.where(void, np.where(b < 0, -1.0, 1.0), b / lengths / size)
        A = np.broadcast_to(A / lengths[..., None], (*b.shape, A.shape[-1])).copy()
        origin = (axes @ middle[..., None])[..., 0]
        return cls(
            A, np.ascontiguousarray(b), ~void / lengths / size, origin, axes * size[..., None]
        )

    def bounds(self) -> qt.Array:
        """Return the (k, 2, m) lower and upper corners."""
        lengths = np.sqrt((self.axes**2).sum(axis=2))
        corners = self._extents(self.axes / lengths[..., None])
        return self.origin[:, None] + corners * lengths[:, None]

    def extremes(self, directions: qt.Matrix) -> qt.Matrix:
        """Return the (k, m) furthest points: NaN if there is none, and inf if there is no end."""
        aims = (directions[:, None] @ self.axes)[:, 0]
        aims /= np.linalg.norm(aims, axis=1, keepdims=True)
        points, heights = _furthest(self.A, self.b, aims)
        # Where the furthest face has no end, the simplex method stops far along it.
        if (far := np.isfinite(heights) & (np.abs(points).max(axis=1) > FAR / 1e3)).any():
            cube = np.tile(np.kron([[1], [-1]], np.eye(aims.shape[1])), (far.sum(), 1, 1))
            A = np.hstack([self.A[far], cube])
            b = np.hstack([self.b[far], np.full(cube.shape[:2], 10.0)])
            near, reached = _furthest(A, b, aims[far])
            points[far] = np.where((reached >= heights[far] - 1e-9)[:, None], near, points[far])
        points = self.origin + (self.axes @ points[..., None])[..., 0]
        return np.select(
            [heights[:, None] == -np.inf, heights[:, None] == np.inf], [np.nan, np.inf], points
        )

    def depths(self) -> qt.Vector:
        """Return by how much all the offsets could fall before each polytope is empty."""
        fastest = self.rates.max(axis=1).clip(1e-300)
        return _deepest(self.A, self.b, self.rates / fastest[:, None])[1] / fastest

    def log_volumes(self) -> qt.Vector:
        """Return the (k,) log volumes."""
        k, n_faces, m = self.A.shape
        corners = self._extents(np.tile(np.eye(m), (k, 1, 1)))
        widths = corners[:, 1] - corners[:, 0]
        solid = (widths > 1e-11).all(axis=1)
        volumes, bounded = np.zeros(k), solid & np.isfinite(widths).all(axis=1)
        if (endless := solid & ~bounded).any():
            depths = _deepest(self.A[endless], self.b[endless])[1]
            volumes[endless] = np.where(depths > 1e-9, np.inf, 0)
        A, b, corners, widths = self.A[bounded], self.b[bounded], corners[bounded], widths[bounded]
        # Each is moved into the cube [-1, 1]ᵐ.
        b = b - (A @ corners.mean(axis=1)[..., None])[..., 0]
        A, shares = A * widths[:, None] / 2, np.full(len(b), 2.0)
        if m > 3 and math.perm(n_faces, m - 2) > MOST_POLYGONS:
            shares = _radial_volumes(A, b)
        elif m > 1:
            kernels.exact_volumes(A, b, shares)
        volumes[bounded] = np.where(shares > 1e-12, shares, 0) * (widths / 2).prod(axis=1)
        with np.errstate(divide="ignore"):
            return np.log(volumes) + np.linalg.slogdet(self.axes)[1]

    def boundary(self) -> Any:
        """Return the curve or the surface of the first polytope, which is solid and bounded."""
        from scipy.spatial import ConvexHull

        inner = _deepest(self.A, self.b)[0][0]
        # The facets of the polar polytope are the vertices of this one.
        polar = ConvexHull(self.A[0] / (self.b[0] - self.A[0] @ inner)[:, None]).equations
        corners = np.unique(inner - polar[:, :-1] / polar[:, -1:], axis=0)
        hull, handedness = ConvexHull(corners), int(np.linalg.slogdet(self.axes[0])[0])
        vertices = self.origin[0] + corners @ self.axes[0].T
        if len(inner) == 2:
            return [vertices[np.append(hull.vertices, hull.vertices[0])[::handedness]]]
        outward = handedness * np.linalg.det(corners[hull.simplices] - inner) > 0
        return qt.Surface(
            vertices, np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1])
        )

    def _extents(self, directions: qt.Array) -> qt.Array:
        corners = np.empty((len(self.b), 2, self.A.shape[2]))
        extents(self.A, self.b, np.ascontiguousarray(directions), corners)
        return corners


def _deepest(A: qt.Array, b: qt.Matrix, rates: Any = None) -> tuple[qt.Matrix, qt.Vector]:
    """Return the points z with the largest t such that A z + rates t <= b, and those t.

    By default these are the centres and the radii of the largest balls inside.
    """
    rates = np.sqrt((A**2).sum(axis=2)) if rates is None else rates
    lifted = np.concatenate([A, rates[..., None]], axis=2)
    points, depths = _furthest(lifted, b, np.tile(np.eye(A.shape[2] + 1)[-1], (len(b), 1)))
    return points[:, :-1], depths


def _furthest(A: qt.Array, b: qt.Matrix, directions: qt.Matrix) -> tuple[qt.Matrix, qt.Vector]:
    points, heights = np.empty(directions.shape), np.empty(len(b))
    furthest_points(A, b, np.ascontiguousarray(directions), points, heights)
    return points, heights


@functools.cache
def _rays(m: int) -> qt.Matrix:
    from scipy import special
    from scipy.stats import qmc

    normal = special.ndtri(qmc.Sobol(m, rng=0).random_base2(14))
    return np.ascontiguousarray((normal / np.linalg.norm(normal, axis=1)[:, None]).T, np.float32)


def _radial_volumes(A: qt.Array, b: qt.Matrix) -> qt.Vector:
    """Average rᵐ over rays from the analytic centre, in coordinates where the shape is round."""
    m = A.shape[2]
    slack = b - (A @ _deepest(A, b)[0][..., None])[..., 0]
    solid = slack.min(axis=1) > 1e-7
    A, slack, volumes = A[solid], slack[solid], np.zeros(len(b))
    for _ in range(NEWTON_STEPS):
        basis, triangle = np.linalg.qr(A / slack[..., None])
        step = basis.sum(axis=1)
        damping = 1 + np.linalg.norm(step, axis=1, keepdims=True)
        slack = slack * (1 + (basis @ step[..., None])[..., 0] / damping)
    means = np.array([_mean_power(faces) for faces in basis.astype(np.float32)])
    ball = math.pi ** (m / 2) / math.gamma(m / 2 + 1)
    volumes[solid] = ball * means / np.abs(np.linalg.det(triangle))
    return volumes


def _mean_power(A: qt.Matrix) -> float:
    """Return the mean of rᵐ, r being where the rays and their opposites leave A z <= 1."""
    rays = _rays(m := A.shape[1])
    blocks = (A @ rays[:, some] for some in qt.batches(rays.shape[1], len(A), budget=2**17))
    heights = np.hstack([(block.max(axis=0), -block.min(axis=0)) for block in blocks], dtype=float)
    return float(np.mean((1 / heights) ** m))
