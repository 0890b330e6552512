"""Overlaps, GeoJSON and semi-axes, against closed forms."""

import json

import numpy as np
import pytest
from scipy import special

import quantour as qt


@pytest.mark.parametrize(("m", "error"), [(1, 0.002), (2, 0.005), (5, 0.02), (12, 0.02)])
def test_two_balls_overlap_in_two_caps(m, error):
    gaps = np.array([0, 0.3, 1, 2.5])
    ball, others = qt.Ellipsoid(np.zeros(m), np.eye(m), 1), np.outer(gaps, np.eye(m)[0])
    expected = special.betainc((m + 1) / 2, 0.5, (1 - gaps**2 / 4).clip(0))
    assert ball.overlap(qt.Ellipsoid(others, np.eye(m), 1)) == pytest.approx(expected, abs=error)


def test_overlap_is_a_share_of_the_first_region_and_pairs_levels_and_rows():
    Y = np.random.default_rng(0).normal(size=(500, 2))
    nested = qt.SuperlevelQuantile(density="em", level=[0.5, 0.9]).fit(Y).predict_region()
    assert nested[0].overlap(nested[1]) == 1
    ratio = nested[0].volume() / nested[1].volume()
    assert nested.overlap(nested[0]) == pytest.approx([1, ratio], abs=0.01)
    halves = qt.Box([[0, -np.inf]] * 3, [np.inf, np.inf])
    assert nested.overlap(halves) == pytest.approx(np.full((2, 3), 0.5), abs=0.06)
    assert np.isnan(nested[0].expand(-np.inf).overlap(nested[1]))
    with pytest.raises(ValueError, match="do not pair"):
        halves.overlap(halves[:2])
    with pytest.raises(ValueError, match="same order"):
        qt.Box([0, 0], [1, 2], names=("a", "b")).overlap(qt.Box([0, 0], [1, 2], names=("b", "a")))


def signed_area(ring):
    x, y = np.transpose(ring)
    return -np.trapezoid(y, x)


@pytest.mark.parametrize("level_set", ["auto", "grid"])
def test_geojson_has_an_island_within_a_hole(level_set):
    rng = np.random.default_rng(0)
    angles, radii = rng.uniform(0, 2 * np.pi, 1200), np.repeat([0, 5], [200, 1000])
    Y = (radii * [np.cos(angles), np.sin(angles)]).T + rng.normal(0, 0.4, (1200, 2))
    model = qt.SuperlevelQuantile(density="kde", level=0.95, level_set=level_set)
    region = model.fit(Y).predict_region()
    shape = json.loads(json.dumps(region.__geo_interface__))
    areas = [[signed_area(ring) for ring in polygon] for polygon in shape["coordinates"]]
    large = sorted([np.sign(a) for a in polygon if abs(a) > 1] for polygon in areas)
    assert shape["type"] == "MultiPolygon" and [*filter(None, large)] == [[1], [1, -1]]
    assert sum(map(sum, areas)) == pytest.approx(region.volume(), rel=0.03)
    assert all(ring[0] == ring[-1] for polygon in shape["coordinates"] for ring in polygon)


def test_geojson_of_a_box_of_nothing_and_of_too_much():
    box = qt.Box([0, 0], [2, 3])
    assert signed_area(*box.__geo_interface__["coordinates"][0]) == 6
    assert box.expand(-np.inf).__geo_interface__["coordinates"] == []
    with pytest.raises(ValueError, match="two responses"):
        json.dumps(qt.Box([0], [1]).__geo_interface__)


def test_semi_axes_of_a_turned_ellipsoid_and_of_a_moved_one():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    region = qt.Ellipsoid(np.ones(3), turn / [1, 25, 4] @ turn.T, [4, 9, -1])
    assert region.semi_axes[:2] == pytest.approx(np.array([[10, 4, 2], [15, 6, 3]]))
    assert np.abs(region.principal_axes[0] @ turn) == pytest.approx(np.eye(3)[[1, 2, 0]])
    assert np.isnan(region.semi_axes[2]).all()
    moved = qt.MovedRegion(qt.Ellipsoid([0, 0], np.eye(2), 1), np.zeros(2), np.array([1e-6, 1e6]))
    assert moved.semi_axes == pytest.approx([1e6, 1e-6], rel=1e-9)
