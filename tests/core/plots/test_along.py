import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

import quantour as qt

AGES = pd.DataFrame({"sex": "f", "age": [3.0, 1.0, 2.0]})
CENTERS = np.array([[3.0, 30], [1, 10], [2, 20]])
REGION = qt.Box(CENTERS - 1, CENTERS + 1, level=0.9, n_rows=3, names=("height", "weight"))


@pytest.fixture
def ax():
    return matplotlib.figure.Figure().add_subplot()


def test_two_responses_give_a_contour_and_a_dot_for_each_row(ax):
    qt.plots.plot_along(REGION, AGES, "age", ax=ax)
    corners = [line.get_xydata().min(axis=0) for line in ax.lines if len(line.get_xydata())]
    np.testing.assert_allclose(corners, CENTERS[[1, 2, 0]] - 1, atol=1e-9)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), CENTERS[[1, 2, 0]])
    assert ax.figure.axes[1].get_ylabel() == "age"


def test_one_output_gives_a_band_over_the_data(ax):
    qt.plots.plot_along(REGION, AGES, "age", data=(AGES, CENTERS), output="weight", ax=ax)
    points, band = ax.collections
    assert {(1, 9), (1, 11), (3, 31)} <= {*map(tuple, band.get_paths()[0].vertices)}
    np.testing.assert_allclose(points.get_offsets(), CENTERS)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "weight")


def test_each_group_of_a_grid_has_its_own_band_and_points(ax):
    grid = pd.DataFrame({"age": [1, 1, 2, 2], "sex": ["m", "f"] * 2, "site": "a"})
    lower = np.array([[10.0], [0], [11], [1]])
    seen = {"age": [1, 2, 3], "sex": ["f", "m", "f"], "site": ["a", "a", "b"]}
    qt.plots.plot_along(
        qt.Box(lower, lower + 2, level=0.9, n_rows=4), grid, data=(seen, [5, 6, 7]), ax=ax
    )
    women, men, *bands = ax.collections
    assert (women.get_offsets().tolist(), men.get_offsets().tolist()) == ([[1, 5]], [[2, 6]])
    heights = {band.get_label(): set(band.get_paths()[0].vertices[:, 1]) for band in bands}
    assert heights == {"sex = f, 90%": {0, 1, 2, 3}, "sex = m, 90%": {10, 11, 12, 13}}
    assert ax.get_title("left").startswith("site = a\nPoints: the 2 of 3 rows")


def test_an_open_side_runs_to_the_edge(ax):
    region = qt.Box(np.full((2, 1), -np.inf), [[5], [6]], level=0.9, n_rows=2)
    qt.plots.plot_along(region, [1, 2], data=([1, 2], [0, 1]), ax=ax)
    bottom = ax.get_ylim()[0]
    assert set(ax.collections[1].get_paths()[0].vertices[:, 1]) == {bottom, 5, 6} and bottom < 0


def test_rows_must_pair_up(ax):
    with pytest.raises(ValueError, match="2 rows"):
        qt.plots.plot_along(REGION, [1, 2], ax=ax)
    with pytest.raises(ValueError, match="no rows"):
        qt.plots.plot_along(REGION[0], [1], ax=ax)


@pytest.mark.parametrize("output", [None, "height"])
def test_rows_of_data_with_gaps_are_left_out(ax, output):
    X = pd.DataFrame({"sex": "f", "age": [1, np.nan, 2, 3]})
    Y = pd.DataFrame({"height": [1, 2, np.nan, 3], "weight": [10, 20, 20, 30]})
    qt.plots.plot_along(REGION, AGES, "age", data=(X, Y), output=output, ax=ax)
    (points,) = (c.get_offsets() for c in ax.collections if c.get_rasterized())
    assert points.tolist() == ([[1, 1], [3, 3]] if output else [[1, 10], [2, 20], [3, 30]])
