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
