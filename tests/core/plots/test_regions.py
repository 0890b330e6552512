import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import quantour as qt

PENGUINS = qt.datasets.penguins().iloc[:, 2:5]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def regions(Y):
    return qt.EllipticalQuantile(level=[0.5, 0.9]).fit(Y).predict_region()


def test_contours_lie_on_the_regions_and_names_stay_text():
    Y = PENGUINS.iloc[:, :2].set_axis([r"$\oops$", "depth"], axis=1)
    ax = regions(Y).plot(Y)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().texts] == ["50%", "90%"]
    for line, region in zip(ax.lines, regions(Y), strict=True):
        assert_allclose(region.margin(line.get_xydata()[:-1]), 0, atol=1e-9)


def test_intervals_pairs_and_surfaces():
    one = regions(PENGUINS.iloc[:, 0])
    assert_allclose(one.plot().lines[1].get_xdata()[:2], np.ravel(one[1].bounds()))
    three = regions(PENGUINS)
    panel = three.plot(PENGUINS)[1, 1]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("bill_depth_mm", "")
    assert_allclose(np.nanmax(panel.lines[1].get_xydata(), 0), three[1].bounds()[1][1:], rtol=1e-4)
    assert three.plot(surface=True).get_zlabel() == "flipper_length_mm"


@pytest.mark.parametrize("dated", [False, True])
def test_each_region_is_drawn_with_the_rows_that_resemble_it(dated):
    day = np.arange(400) // 2
    times = (np.datetime64("2024-01-01") + day).astype(str) if dated else day
    X = {"day": times, "sex": ["f", "$m$"] * 200, "id": [f"p{i}" for i in range(400)]}
    Y = np.column_stack([day, np.arange(400) % 2])
    at = {"day": times[[0, 399]], "sex": ["$m$"] * 2, "id": ["new"] * 2}
    boxes = qt.Box([[0, 0], [150, 0]], [[50, 2], [200, 2]], level=0.9, n_rows=2)
    ax = boxes.plot((X, Y), X=at)
    ax.figure.canvas.draw()
    for points, line, first in zip(ax.collections, ax.lines, [0, 175], strict=True):
        assert points.get_offsets().tolist() == [[first + k, 1] for k in range(25)]
        assert_allclose(points.get_facecolor()[0, :3], line.get_color()[:3])
    assert ax.get_title().startswith(r"sex = \$m\$, id = new") and "50 of 400" in ax.get_title()
    assert ax.lines[0].get_label() == f"day = {times[0]}, 90%"
    assert ax.get_legend().get_window_extent().x0 >= ax.get_window_extent().x1
    panels = qt.plots.plot_fan(boxes, (X, Y), X=at)
    assert {line.get_ydata()[0] for line in panels[1].lines} == set(range(175, 200))


def test_covariates_that_do_not_fit_the_picture_are_refused():
    box, data = qt.Box([0, 0], [1, 1]), ({"a": [1, 2]}, np.eye(2))
    with pytest.raises(ValueError, match="as X="):
        box.plot(data)
    with pytest.raises(ValueError, match="2 rows"):
        box.plot(data, X={"a": [1, 2]})
    with pytest.raises(ValueError, match="covariates are"):
        box.plot(data, X={"b": [1]})


@pytest.mark.filterwarnings("error")
def test_many_covariates_leave_room_for_the_picture():
    X = {f"a long name, number {j}": [j, -1.5] for j in range(30)}
    ax = qt.Box(np.zeros((2, 2)), np.ones((2, 2)), n_rows=2).plot(X=X)
    ax.figure.canvas.draw()
    assert ax.get_position().width > 0.4
    assert qt.Box([0, 0], [1, 1]).plot(X=[3, 4]).get_title() == "x[0] = 3, x[1] = 4"


@pytest.mark.parametrize("m", [1, 2, 3])
def test_an_open_side_runs_off_the_picture(m):
    Y = np.random.default_rng(0).normal(size=(50, m))
    ax = np.ravel(qt.Box([-np.inf] * m, [1] * m).plot(Y))[0]
    x = ax.lines[0].get_xdata()
    assert np.nanmin(x) < ax.get_xlim()[0] < Y[:, 0].min()
    assert np.nanmax(x) == pytest.approx(1, abs=0.02)


def test_each_panel_draws_the_rows_that_have_its_responses():
    Y = PENGUINS.copy()
    Y.iloc[:10, 2] = np.nan
    axes = regions(PENGUINS).plot(Y)
    counts = [len(axes[row, 0].collections[0].get_offsets()) for row in (0, 1)]
    assert counts == [len(Y), len(Y) - 10]
