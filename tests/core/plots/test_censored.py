import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import quantour as qt

Y = pd.DataFrame({"a": [1, "<0.5", 2, None, "<0,25"], "b": [1, 3, ">4", "<1", ">5"]})
BOX = qt.Box([0, 0], [3, 3], level=0.9, names=("a", "b"))


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def triangles(ax):
    """Return the direction in degrees in which each hollow marker points, by its place."""
    found = {}
    for marks in ax.collections:
        corners = marks.get_paths()[0].vertices if len(marks.get_paths()) else []
        if len(corners) == 4 and marks.get_edgecolor().size and len(marks.get_sizes()):
            tip = corners[np.hypot(*corners.T).argmax()]
            for place in marks.get_offsets().round(6).tolist():
                found[tuple(place)] = round(np.degrees(np.arctan2(*tip[::-1]))) % 360
    return found


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_censored_points_lie_at_their_limits_and_point_to_the_open_side():
    ax = BOX.plot(Y)
    assert triangles(ax) == {(0.5, 3): 180, (2, 4): 90, (0.25, 5): 135}
    assert ax.collections[0].get_offsets().tolist() == [[1, 1]]
    assert legend(ax) == ["90%", "censored"]
    assert legend(BOX.plot(Y[:1])) == ["90%"]


def test_one_response_and_pairs():
    ax = qt.Box([0], [3], level=0.9).plot(Y["b"])
    assert {place[0]: turn for place, turn in triangles(ax).items()} == {4: 0, 1: 180, 5: 0}
    assert legend(ax) == ["censored"]
    cube, points = qt.Box([0] * 3, [3] * 3, level=0.9), [[1, 1, "<2"], [2, 2, 2]]
    axes = cube.plot(points)
    assert [triangles(ax) for ax in axes[:, 0]] == [{}, {(1, 2): 270}]
    assert "censored" in legend(axes[0, 1]) and "censored" in legend(
        cube.plot(points, surface=True)
    )


def test_along_a_covariate_that_has_limits_too():
    boxes = qt.Box(np.zeros((2, 2)), np.ones((2, 2)), level=0.9, names=("a", "b"))
    data = {"x": [1, "<2", 3, 4, 5]}, Y
    ax = qt.plots.plot_along(boxes, {"x": [1, 5]}, data=data, output="a")
    assert triangles(ax) == {(2, 0.5): 270, (5, 0.25): 270} and "censored" in legend(ax)
    assert len(triangles(qt.plots.plot_along(boxes, {"x": [1, 5]}, data=data))) == 3
    assert len(triangles(boxes.plot(data, X={"x": [1, 5]}))) == 3


def test_a_fan_is_left_only_by_a_step_that_is_surely_beyond_it():
    ax = qt.plots.plot_fan(qt.Box([0] * 4, [3] * 4, level=0.9), [["<5", ">5", "<-1", 1]])
    assert triangles(ax) == {(0, 5): 270, (1, 5): 90, (2, -1): 270}
    (left,) = (marks for marks in ax.collections if marks.get_label() == "beyond the limits")
    assert left.get_offsets()[:, 0].tolist() == [1, 2] and "censored" in legend(ax)
    assert len(triangles(qt.plots.plot_fan(BOX, Y))) == 5


def test_an_explanation_spells_the_limits():
    model = qt.SuperlevelQuantile(density="em").fit(np.random.default_rng(0).normal(size=(300, 4)))
    row = [["<0", "≥1.5", None, 0.25]]
    ax = qt.plots.plot_explanation(model.explain(row), row, model.predict_region())
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["y[0]: <0", "y[1]: ≥1.5", "y[2]: missing", "y[3]: 0.25"]
    marks = {round(y): (x, turn) for (x, y), turn in triangles(ax).items()}
    assert marks[0] == pytest.approx((0, 180), abs=0.3)
    assert marks[1] == pytest.approx((1.5, 0), abs=0.3)


def test_centiles_and_coverage_take_rows_as_they_come():
    table = qt.datasets.patients(600, as_reported=True).assign(site="one")
    X, Y = table[["age", "site"]], table[["creatinine", "urea"]]
    model = qt.SuperlevelQuantile(density="em").fit(X, Y)
    (ax,) = qt.plots.plot_centiles(model, X, "age", "urea", data=(X, Y))
    assert {place[1] for place in triangles(ax)} == {3, 3.5} and legend(ax) == ["censored"]
    inside = model.predict_region(X).to_frame(Y)["inside"]
    (bars,) = qt.plots.plot_coverage(model, X, Y, "site").containers
    assert inside.isna().any() and bars[0].get_ydata()[0] == pytest.approx(inside.mean())
