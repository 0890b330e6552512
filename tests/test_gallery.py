"""Every script in the gallery draws its page's pictures, which the function of its name checks."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Curve

ROOT = Path(__file__).parents[1]
ARGUMENTS = {"households": ["spending.csv"], "simulation": ["1", "300"], "monte_carlo": ["1"]}


def contours(ax):
    """Return the closed curves, which gaps separate within a line."""
    lines = [line.get_xydata() for line in ax.lines if len(line.get_xydata()) > 3]
    pieces = [p for xy in lines for p in np.split(xy, np.flatnonzero(np.isnan(xy[:, 0])))]
    return [piece[~np.isnan(piece[:, 0])] for piece in pieces if len(piece) > 3]


def shares(ax, Y):
    """Return the share of the rows that each closed curve in the picture encloses."""
    return np.array([Curve(curve).contains_points(Y).mean() for curve in contours(ax)])


def bands(left, right, bills, axes, **_):
    assert shares(left, bills) == pytest.approx([0.5, 0.9], abs=0.02)
    assert [len(ax.collections) for ax in (left, right)] == [3, 2]
    assert (np.diff(axes[2].lines[0].get_ydata()) > 0).all()


def figure1(ax, Y, levels, **_):
    assert shares(ax, Y) == pytest.approx(levels * 2, abs=0.02)


def figure2(axes, Y, ellipsoid, sphere, **_):
    assert [r.contains(Y).mean() for r in (ellipsoid, sphere)] == pytest.approx([0.5] * 2, abs=0.02)
    assert np.allclose(sphere.matrix, np.eye(3))
    assert all(sum(len(c.get_offsets()) for c in ax.collections[1:]) == len(Y) for ax in axes)


def figure3(left, right, Y, **_):
    # The repeated point is on a contour, so it may be drawn on either side.
    assert shares(left, Y) == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.2)
    assert len(contours(right)) == 8 and (np.diff(shares(right, Y)) < 0).all()


def figure4(ax, Y, **_):
    assert shares(ax, Y) == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.02)


def figure5(ax, z, **_):
    centers = [(curve.min(axis=0) + curve.max(axis=0)) / 2 for curve in contours(ax)]
    assert np.abs(centers - np.column_stack([z, z**2])).mean() < 0.1


def households(**_):
    panels = plt.figure(plt.get_fignums()[0]).axes
    assert [len(contours(ax)) for ax in panels] == [8] * 4
    assert (np.diff([contours(ax)[0][:, 1].mean() for ax in panels]) > 0).all()


def monte_carlo(study, **_):
    assert len(study.table) == 5 * 3 * 3 and (study.table["status"] == "ok").all()
    sizes = study.table.query("dataset == 'Banana' and n == 1600").set_index("method")
    assert sizes["mean_log_volume"].nsmallest(2).index.tolist() == ["Superlevel", "Transport"]


def transport(ax, data, **_):
    assert shares(ax, data.Y)[:3] == pytest.approx([0.5, 0.8, 0.9], abs=0.02)


def peers(axes, results, **_):
    for ax, column in zip(axes, ["volume", "test_us", "fit_s"], strict=True):
        tables, means = (points.get_offsets() for points in ax.collections)
        assert sorted(tables[:, 0]) == sorted(results[column])
        for mean, place in means:
            assert mean == pytest.approx(np.exp(np.log(tables[tables[:, 1] == place, 0]).mean()))


def regions(axes, last, new, **_):
    box, directional, ellipse, clusters, conditional = (shares(ax, new) for ax in [*axes, last])
    assert box.sum() > 0.79
    for ax in [*axes, last]:
        assert all(map(ax.viewLim.contains, *np.vstack(contours(ax)).T))
    assert directional.sum() < 0.7 < 0.79 < conditional.sum()
    assert ellipse == pytest.approx([0.8], abs=0.03)
    assert clusters == pytest.approx([0.4, 0.4], abs=0.05)


def simulation(ax, **_):
    normal = {line.get_label(): line.get_xdata()[0] for line in ax.lines}
    assert 3 * max(normal["Gibbs mixture"], normal["linear regression"]) < max(normal.values())


@pytest.mark.parametrize("script", sorted((ROOT / "gallery").glob("*.py")), ids=lambda p: p.stem)
def test_the_script_draws_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), *ARGUMENTS.get(script.stem, [])])
    logs = np.random.default_rng(0).multivariate_normal([11, 8, 9, 8], 0.1 + 0.1 * np.eye(4), 400)
    pd.DataFrame(np.exp(logs), columns=["inc.a", "food", "house", "utili"]).to_csv("spending.csv")
    plt.switch_backend("Agg")
    plt.close("all")
    globals()[script.stem](**runpy.run_path(str(script)))
    plt.close("all")
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    pictures = list(tmp_path.glob("*.png"))
    assert pictures
    for picture in pictures:
        assert f"images/{picture.name}" in manual
