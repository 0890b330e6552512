import math

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quantour as qt


@attrs.frozen(eq=False, repr=False)
class Shell(qt.Region):
    """Points at a distance from the origin within `width` of `radius`."""

    radius: np.ndarray
    width: np.ndarray
    m: int = 2

    def compute_margin(self, points):
        distances = np.linalg.norm(points, axis=-1)
        return np.abs(distances - self.radius[..., None]) - self.width[..., None]

    def compute_expansion(self, t):
        return attrs.evolve(self, width=self.width + t)

    def compute_bounds(self):
        reach = np.where(self.width < 0, -np.inf, self.radius + self.width)[..., None]
        return -reach.repeat(self.m, -1), reach.repeat(self.m, -1)


def shells(m=2):
    radius, width = np.meshgrid([2.0, 3, 4], [0.5, 1])
    return Shell(radius, width, m, level=[0.5, 0.9], n_rows=3)


def test_indexing_and_shapes():
    batch, Y = shells(), [[2, 0], [0, 3.7], [9, 9]]
    assert_array_equal(batch.contains(Y), [[True, False, False], [True, True, False]])
    assert_array_equal(batch[:, 1].contains(Y), [[False, False, False], [True, True, False]])
    assert_array_equal(batch.at(0.9).contains(Y), batch.contains(Y)[1])
    assert_array_equal(batch.at([0.9, 0.5]).width[:, 0], [1, 0.5])
    assert (batch[1][2].radius, batch[1, 2].level, batch[1, 2].shape) == (4, 0.9, ())
    assert [region.shape for region in batch] == [(3,), (3,)]
    assert batch[0, [True, False, True]].bounds()[1].tolist() == [[2.5, 2.5], [4.5, 4.5]]
    with pytest.raises(ValueError, match="no region at 0.7"):
        batch.at(0.7)
    with pytest.raises(ValueError, match="Y has 2 rows but the region has 3"):
        batch.contains(Y[:2])


@pytest.mark.parametrize("m", [1, 2, 3, 5])
def test_the_generic_volume(m):
    batch, ball = shells(m), math.pi ** (m / 2) / math.gamma(m / 2 + 1)
    exact = ball * ((batch.radius + batch.width) ** m - (batch.radius - batch.width) ** m)
    assert_allclose(batch.volume(), exact, rtol=0.02)
    assert_array_equal(batch.expand([[-2], [np.inf]]).volume(), [[0] * 3, [np.inf] * 3])


def test_the_generic_boundaries():
    assert_allclose(shells(1)[1, 0].boundary(), [[-3, -1], [1, 3]])
    curves = shells(2)[1, 0].boundary()
    assert_allclose(sorted(np.linalg.norm(c, axis=1).mean() for c in curves), [1, 3], rtol=1e-3)
    assert all((curve[0] == curve[-1]).all() for curve in curves)
    vertices, faces = shells(3)[1, 0].boundary()
    assert_allclose(np.linalg.det(vertices[faces]).sum() / 6, 4 / 3 * np.pi * 26, rtol=0.01)
    assert shells(2)[1, 0].expand(-5).boundary() == []


@pytest.mark.parametrize("m", [3, 5])
def test_generic_shadows_match_an_ellipsoids_own(m):
    root = np.random.default_rng(0).normal(size=(m, m)) + 2 * np.eye(m)
    ellipsoid = qt.Ellipsoid(np.arange(m), root @ root.T, 2).batched()

    def area(curve):
        return abs(np.linalg.det(np.stack([curve[:-1], curve[1:]], axis=1)).sum())

    for pair, curves in qt.Region.compute_shadows(ellipsoid).items():
        assert_allclose(sum(map(area, curves)), area(*ellipsoid.compute_shadows()[pair]), rtol=0.1)


def test_joining_regions_of_one_class_and_of_two():
    Y = np.random.default_rng(0).normal(size=(4, 2)) * 2
    same = qt.Region.concatenate([shells(), shells()[:, 0]])
    assert type(same) is Shell
    assert_array_equal(same.radius[0], [2, 3, 4, 2])
    disc = qt.Ellipsoid([0, 0], np.eye(2), 4, level=0.9)
    mixed = qt.Region.concatenate([shells()[1], disc])
    assert_allclose(mixed.margin(Y), [*shells()[1].margin(Y[:3]), *disc.margin(Y[3:])])
    assert_allclose(mixed.expand(1)[3].volume(), 8 * np.pi)


def test_an_ellipsoid_expanded_to_a_points_margin_holds_it():
    rng = np.random.default_rng(0)
    Y, shape = rng.normal(size=(2000, 2)), np.tile([[2, 1], [1, 3]], (2000, 1, 1))
    batch = qt.Ellipsoid(rng.normal(size=(2000, 2)), shape, rng.lognormal(size=2000), n_rows=2000)
    assert batch.expand(batch.margin(Y)).contains(Y).all()
    assert not batch.expand(batch.margin(Y) - 1e-9).contains(Y).any()


@attrs.frozen(eq=False, repr=False)
class CountedEllipsoid(qt.Ellipsoid):
    compute_log_volume = qt.Region.compute_log_volume


@pytest.mark.parametrize(("m", "width"), [(2, 1e-5), (5, 1e-2), (12, 1), (20, 0.1)])
def test_the_default_volume_finds_a_region_that_fills_little_of_its_box(m, width):
    matrix = np.linalg.inv(np.ones((m, m)) + width**2 * np.eye(m))
    fields = np.ones((2, m)), np.array([matrix, matrix]), np.array([1.0, 9.0])
    expected = qt.Ellipsoid(*fields, n_rows=2).log_volume()
    assert_allclose(CountedEllipsoid(*fields, n_rows=2).log_volume(), expected, atol=0.03)


@pytest.mark.parametrize(
    "index", [{"level": [1, 0, 1]}, {"row": [3, 0]}, {"row": (3, 0)}, {"row": np.arange(4) > 0}]
)
def test_indexing_keeps_a_shared_array_shared(index):
    matrix = np.broadcast_to(np.array([1, 2]).reshape(2, 1, 1, 1) * np.eye(2), (2, 4, 2, 2))
    fields = {"center": np.zeros((2, 4, 2)), "kappa": np.ones((2, 4)), "level": [0.5, 0.9]}
    shared, copied = (
        qt.Ellipsoid(matrix=values, n_rows=4, **fields).take(**index)
        for values in (matrix, matrix.copy())
    )
    np.testing.assert_array_equal(shared.matrix, copied.matrix)
    np.testing.assert_array_equal(shared.volume(), copied.volume())
    assert shared.matrix.strides[1] == 0


def test_a_batch_that_is_built_by_hand_finds_its_rows():
    centers, radii = np.array([[0, 0], [5, 0], [0, 9]]), np.array([1, 2, 3])
    discs = qt.Ellipsoid(center=centers, matrix=np.eye(2), kappa=radii**2)
    np.testing.assert_allclose(discs.volume(), np.pi * radii**2)
    assert discs.contains([[0, 2], [5, 2], [0, 9]]).tolist() == [False, True, True]
    assert discs[1:].shape == qt.Box(centers[1:], [9, 9]).volume().shape == (2,)
    with pytest.raises(ValueError, match=r"kappa has the shape \(2,\).*n_rows"):
        qt.Ellipsoid(center=centers, matrix=np.eye(2), kappa=[1, 2])


def test_regions_without_a_level_can_be_joined():
    box, disc = qt.Box([0, 0], [1, 2]), qt.Ellipsoid([0, 0], np.eye(2), 1)
    assert qt.Region.concatenate([box, box]).upper.shape == (2, 2)
    assert qt.Region.concatenate([box, disc]).volume() == pytest.approx([2, np.pi])
