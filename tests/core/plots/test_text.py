"""Whatever users have named things, pictures show it as it is."""

import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour import plots

RNG = np.random.default_rng(0)
NAME, LABEL, RESPONSE = "_SEX $a$", r"_$\oops$", r"_cost\$ ($_^)"
X = pd.DataFrame({NAME: [LABEL, "b"] * 100, "age": RNG.random(200)})
GRID = pd.DataFrame({NAME: [LABEL, "b"] * 2, "age": [0.3, 0.3, 0.7, 0.7]})
Y = pd.DataFrame(RNG.normal(size=(200, 3)), columns=[RESPONSE, "v", "w"])


def shown(axes):
    figure, file = np.ravel(axes)[0].figure, io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    plt.close(figure)
    return "".join(ElementTree.fromstring(file.getvalue()).itertext())


@pytest.mark.parametrize("m", [1, 2, 3])
def test_names_and_labels_of_regions(m):
    region = qt.EllipticalQuantile().fit(X, Y.iloc[:, :m]).predict_region(GRID)
    along = plots.plot_along(region, GRID, "age", output=None if m == 2 else 0)
    for axes in along, plots.plot_region(region, X=GRID):
        text = shown(axes)
        assert f"{NAME} = {LABEL}" in text and RESPONSE in text


def test_names_in_other_pictures():
    model = qt.BoxQuantile().fit(X, Y)
    assert LABEL in shown(plots.plot_coverage(model, X, Y, NAME))
    assert RESPONSE in shown(plots.plot_fan(model.predict_region(GRID[:1]), X=GRID[:1]))
    study = qt.compare({LABEL: qt.BoxQuantile()}, {NAME: (X, Y)}, n_splits=2)
    assert LABEL in shown(study.plot())


def test_no_level_is_rounded_to_certainty():
    box = qt.Box([[0, 0], [-1, -1]], [[1, 1], [2, 2]], level=[0.99995, 0.9999999])
    for axes in box.plot(), plots.plot_fan(box):
        text = shown(axes)
        assert "99.995%" in text and "99.99999%" in text
