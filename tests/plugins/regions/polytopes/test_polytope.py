import itertools
import math

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import quantour as qt


def corners_of(A, b):
    """Try every m faces."""
    found = [
        np.linalg.solve(A[list(faces)], b[list(faces)])
        for faces in itertools.combinations(range(len(A)), A.shape[1])
        if abs(np.linalg.det(A[list(faces)])) > 1e-6
    ]
    return np.array([point for point in found if (A @ point <= b + 1e-9).all()])


def cube(m):
    return np.vstack([np.eye(m), -np.eye(m)])


@pytest.mark.parametrize("m", [2, 3, 4])
@pytest.mark.parametrize("degenerate", [False, True])
def test_volume_and_bounds_match_the_hull_of_the_corners(m, degenerate):
    rng = np.random.default_rng(m)
    A, b = rng.normal(size=(12, 6, m)), rng.uniform(0.5, 2, size=(12, 6))
    if degenerate:
        A, b = A.round(), b.round()
    A = np.concatenate([A, np.tile(cube(m), (12, 1, 1))], axis=1)
    b = np.hstack([b, np.ones((12, 2 * m))])
    region = qt.Polytope(A, b, n_rows=12)
    corners = [corners_of(*pair) for pair in zip(A, b, strict=True)]
    assert region.volume() == pytest.approx([ConvexHull(c).volume for c in corners], rel=1e-9)
    extents = [[c.min(axis=0) for c in corners], [c.max(axis=0) for c in corners]]
    np.testing.assert_allclose(region.bounds(), extents, atol=1e-10)


@pytest.mark.parametrize("noise", [0, 1e-12, 1e-9, 1e-8, 1e-7, 1e-6])
def test_nearly_repeated_faces_count_once(noise):
    A = np.tile(cube(3), (5, 1)) + noise * np.random.default_rng(0).normal(size=(30, 3))
    assert qt.Polytope(A, np.ones(30)).volume() == pytest.approx(8, rel=1e-5)


def test_degenerate_polytopes_keep_their_volume_in_any_order_of_faces():
    rng = np.random.default_rng(0)
    A = np.concatenate([rng.integers(-1, 2, (300, 12, 4)), np.tile(cube(4), (300, 1, 1))], axis=1)
    b, order = rng.integers(1, 3, (300, 20)), rng.permutation(20)
    shuffled = qt.Polytope(A[:, order], b[:, order], n_rows=300)
    assert shuffled.volume() == pytest.approx(qt.Polytope(A, b, n_rows=300).volume(), rel=1e-9)


def test_a_face_that_only_touches_adds_nothing():
    A = np.vstack([cube(4), [1, 1, 0, 0], [1, 1, 1, 0]])
    assert qt.Polytope(A, [*[1] * 8, 2, 3]).volume() == pytest.approx(16)


@pytest.mark.parametrize(("m", "tolerance"), [(1, 1e-12), (6, 1e-9), (7, 0.01), (10, 0.02)])
def test_parallelotope_volume_in_any_dimension(m, tolerance):
    T = np.random.default_rng(m).normal(size=(m, m))
    region = qt.Polytope(cube(m) @ np.linalg.inv(T), np.ones(2 * m))
    assert region.volume() == pytest.approx(2**m * abs(np.linalg.det(T)), rel=tolerance)
    np.testing.assert_allclose(region.bounds()[1], np.abs(T).sum(axis=1))


def test_estimated_volume_of_a_cross_polytope():
    A = np.array(list(itertools.product([-1.0, 1.0], repeat=6)))
    assert qt.Polytope(A, np.ones(64)).volume() == pytest.approx(64 / math.factorial(6), rel=0.01)


def test_scales_and_offsets():
    A, b = np.array([[-1, 0], [0, -1], [1, 1.0]]), np.array([0, 0, 2.0])
    scales, shift = np.array([1e-6, 1e6]), np.array([1e3, 1e15])
    region = qt.Polytope(A / scales, b + A / scales @ shift)
    assert region.volume() == pytest.approx(2, rel=1e-5)
    np.testing.assert_allclose((region.bounds()[1] - shift) / scales, 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("A", "b", "volume", "upper"),
    [
        (cube(2), [1, 1, -2, 1], 0, [-np.inf, -np.inf]),
        (cube(2), [1, 1, -1, 1], 0, [1, 1]),
        (cube(2), [1, np.inf, 1, 1], np.inf, [1, np.inf]),
        ([[1, 0], [-1, 0]], [1, 1], np.inf, [1, np.inf]),
        ([[1, 1], [-1, -1]], [1, -1], 0, [np.inf, np.inf]),
        ([[1, 1], [-1, -1]], [1, -2], 0, [-np.inf, -np.inf]),
    ],
)
def test_empty_flat_and_unbounded(A, b, volume, upper):
    region = qt.Polytope(A, b)
    assert region.volume() == volume
    np.testing.assert_allclose(region.bounds()[1], upper)


@pytest.mark.parametrize("m", [2, 3])
def test_boundary_encloses_the_volume_and_faces_outward(m):
    rng = np.random.default_rng(0)
    region = qt.Polytope(rng.normal(size=(25, m)) * [1, -30, 0.1][:m], np.ones(25))
    if m == 2:
        (curve,) = region.boundary()
        pieces = np.stack([curve[:-1], curve[1:]], axis=1)
    else:
        surface = region.boundary()
        pieces = surface.vertices[surface.faces]
    assert np.linalg.det(pieces).sum() / math.factorial(m) == pytest.approx(region.volume())


def test_expansion_keeps_the_point_that_set_it():
    rng = np.random.default_rng(0)
    region = qt.Polytope(rng.normal(size=(500, 9, 2)), rng.random((500, 9)), n_rows=500)
    Y = rng.normal(size=(500, 2))
    assert region.expand(region.margin(Y)).contains(Y).all()
    assert not region.expand(region.margin(Y) - 1e-9).contains(Y).any()
    assert (region.expand(np.inf).volume() == np.inf).all()
    assert (region.expand(-np.inf).volume() == 0).all()


def test_depth_is_the_least_margin():
    normals = [[-1e3, 0], [2e3, 0], [0, -1e-3], [0, 1e-3]]
    offsets = [[0, 6, 9, 9], [0, -3, 9, 9], [0, 60, 1, 2], [np.inf, 6, np.inf, 2]]
    region = qt.Polytope([normals] * 4, offsets, unit=[1, 1, 3, 1], n_rows=4)
    assert region.depth() == pytest.approx([2, -1, 0.5, np.inf])
