import attrs
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize

import quantour as qt
from quantour.transforms import Transform


@attrs.frozen(eq=False, repr=False)
class Stranger(qt.Region):
    """Shows only the margin and the bounds of some pieces."""

    pieces: tuple

    def compute_margin(self, points):
        return np.min([piece.compute_margin(points) for piece in self.pieces], axis=0)

    def compute_expansion(self, t):
        return attrs.evolve(self, pieces=tuple(p.compute_expansion(t) for p in self.pieces))

    def compute_bounds(self):
        corners = np.array([piece.compute_bounds() for piece in self.pieces])
        return corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)


def ellipsoid(m, seed=0):
    """Return one in very unequal units, a direction, and its furthest point."""
    rng = np.random.default_rng(seed)
    units, center = 10 ** rng.uniform(-4, 4, m), rng.normal(size=m)
    root = units[:, None] * (np.eye(m) + rng.normal(size=(m, m)) / m**0.5 / 2)
    direction, inverse = rng.normal(size=m) / units, np.linalg.inv(root)
    furthest = center + 2 * root @ (unit := root.T @ direction) / np.linalg.norm(unit)
    return qt.Ellipsoid(center, inverse.T @ inverse, 4), direction, furthest


def test_an_ellipsoid_is_exact_and_so_is_one_that_is_moved():
    region, direction, furthest = ellipsoid(6)
    np.testing.assert_allclose(region.extreme(direction), furthest, 1e-8)
    scale = np.arange(1.0, 7)
    moved = qt.MovedRegion(region, np.ones(6), scale)
    np.testing.assert_allclose(moved.extreme(direction / scale), 1 + scale * furthest, 1e-8)


def test_polytopes_agree_with_a_linear_programme():
    rng = np.random.default_rng(0)
    normals, directions = rng.normal(size=(5, 40, 4)) * [1, 100, 1, 0.01], rng.normal(size=(5, 4))
    pairs = zip(directions, normals, strict=True)
    expected = [linprog(-d, A, np.ones(40), bounds=(None, None)).x for d, A in pairs]
    found = qt.Polytope(normals, np.ones((5, 40))).extreme(directions)
    np.testing.assert_allclose(found, expected, 1e-6)


def test_open_sides():
    box = qt.Box([0, -np.inf], [4, 2])
    assert box.extreme([0, 1]).tolist() == [2, 2] and box.extreme([1, -1]).tolist() == [4, -np.inf]
    half_plane = qt.Polytope([[1.0, 1]], [2.0])
    point = half_plane.extreme([1, 1])
    assert point.sum() == pytest.approx(2) and np.abs(point).max() < 100
    assert half_plane.extreme([1, -1]).tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize("m", [1, 2, 7, 16, 60])
def test_a_strangers_region_is_searched_in_any_dimension(m):
    region, direction, furthest = ellipsoid(m)
    found = Stranger((region,)).extreme(direction)
    assert region.contains([found]).all()
    assert direction @ (found - region.center) > 0.9999 * direction @ (furthest - region.center)


def test_the_search_finds_the_furthest_piece_and_no_row_depends_on_another():
    rng = np.random.default_rng(0)
    pieces = tuple(qt.Ellipsoid(rng.normal(0, 4, (30, 2)), np.eye(2), k) for k in (4, 1, 1))
    region, directions = Stranger(pieces, n_rows=30), rng.normal(size=(30, 2))
    best = np.max([(piece.extreme(directions) * directions).sum(1) for piece in pieces], axis=0)
    found = region.extreme(directions)
    np.testing.assert_allclose((found * directions).sum(1), best, atol=1e-3)
    np.testing.assert_allclose(region[7].extreme(directions[7]), found[7])


@pytest.mark.parametrize("direction", [[1, 1.1], [-1, -2], [1, -3], [0, -1]])
def test_an_ellipse_of_logarithms(direction):
    inner = qt.Ellipsoid([0, 0], [[1, 0.6], [0.6, 1]], 4)
    region = qt.TransformedRegion(inner, Transform.learn(["log"] * 2, np.ones((1, 2))))
    best = (region.boundary()[0] @ direction).max()
    assert best - 1e-9 <= region.extreme(direction) @ direction <= best + 1e-3 * abs(best)


MODELS = {
    "pieces": lambda: qt.SuperlevelQuantile(density="em"),
    "grid": lambda: qt.SuperlevelQuantile(density="em", level_set="grid"),
    "folds": lambda: qt.Conformal(qt.SuperlevelQuantile(density="em"), n_folds=3),
}


@pytest.mark.parametrize("name", MODELS)
def test_pieces_within_limits_against_brute_force(name):
    rng = np.random.default_rng(0)
    Y = np.vstack([rng.normal([1, 3], 1, (900, 2)), rng.normal([9, 9], 0.1, (40, 2))]).clip(0)
    region = MODELS[name]().fit(Y).predict_region()
    points = np.mgrid[0:10:400j, 0:10:400j].reshape(2, -1).T
    inside = points[region.contains(points)]
    for direction in np.array([[1, 1], [-1, 0.2], [-1, -1], [1, -1]]):
        found = region.extreme(direction)
        assert region.contains(found).all()
        assert -0.005 < found @ direction - (inside @ direction).max() < 0.06
    assert np.isnan(region.expand(-np.inf).extreme([1, 1])).all()


def test_a_normal_superlevel_set_of_ten_responses_agrees_with_an_optimiser():
    rng = np.random.default_rng(0)
    Y, direction = rng.normal(size=(500, 10)) @ (np.eye(10) + 0.5), rng.normal(size=10)
    model = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), transform=None).fit(Y)
    region = model.predict_region()
    found = region.extreme(direction)
    inside = {"type": "ineq", "fun": lambda y: -region.margin([y])[0]}
    best = minimize(lambda y: -direction @ y, found * 0.9, constraints=inside, method="SLSQP")
    assert region.contains(found).all() and found @ direction == pytest.approx(-best.fun, rel=1e-3)


def test_directions_by_name_and_bad_ones():
    box = qt.Box(np.zeros((3, 2)), [2, 4], names=("a", "b"))
    assert box.extreme({"b": [1, -1, 1]}).tolist() == [[1, 4], [1, 0], [1, 4]]
    assert box.extreme(pd.Series({"b": -1, "a": 1}))[0].tolist() == [2, 0]
    bad = {"column 'c'": {"c": 1}, "each of": [1], "not all 0": [0, 0], "finite": [1, np.nan]}
    for words, direction in bad.items():
        with pytest.raises(ValueError, match=words):
            box.extreme(direction)


def test_a_wrong_extreme_fails_the_check():
    class Timid(qt.Ellipsoid):
        def compute_extreme(self, directions):
            return (self.center + super().compute_extreme(directions)) / 2

    with pytest.raises(AssertionError, match="further in the direction"):
        qt.testing.check_region(Timid([0, 0], np.eye(2), 1))
