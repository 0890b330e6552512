import numpy as np
import pytest

import quantour as qt


def test_expansion_scales_every_side_about_the_middle():
    grown = qt.Box([0, 0], [4, 2]).expand(1)
    np.testing.assert_allclose(grown.bounds(), [[-2, -1], [6, 3]])
    assert grown.volume() == pytest.approx(32)


@pytest.mark.parametrize("t", [-1.5, -np.inf])
def test_a_box_shrunk_past_its_middle_is_empty(t):
    box = qt.Box([0, 0], [4, 2]).expand(t)
    assert box.volume() == 0
    assert not box.contains([[2, 1]])
    assert (box.bounds()[0] == np.inf).all()
    assert box.boundary() == []


def test_expansion_keeps_the_point_that_set_it():
    rng = np.random.default_rng(0)
    lower, Y = 1e9 + rng.normal(size=(2, 500, 3))
    box = qt.Box(lower, lower + rng.random((500, 3)), n_rows=500)
    assert box.expand(box.margin(Y)).contains(Y).all()


def test_boundary_is_made_of_the_corners():
    np.testing.assert_allclose(qt.Box([1], [3]).boundary(), [[1, 3]])
    (curve,) = qt.Box([0, 0], [4, 2]).boundary()
    assert {*map(tuple, curve.round(9))} == {(0, 0), (4, 0), (4, 2), (0, 2)}
    assert len(qt.Box([0, 0, 0], [1, 2, 3]).boundary().faces) == 12
