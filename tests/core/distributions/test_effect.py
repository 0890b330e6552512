"""Averages, contrasts, tables and pictures of effects."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import quantour as qt

GRID = pd.DataFrame({"x": np.tile(np.linspace(-1, 1, 5), 2), "arm": np.repeat(["a_1", "b"], 5)})


def fit(density):
    """The slope of x is 1 in one arm, and 3 in the other."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=800), "arm": rng.choice(["a_1", "b"], 800)})
    y = X["x"] * np.where(X["arm"] == "b", 3, 1) + 10 * (X["arm"] == "b") + rng.normal(size=800)
    return qt.SuperlevelQuantile(density=density, transform=None).fit(X, y.rename("y"))


@pytest.fixture(scope="module")
def model():
    return fit(qt.GibbsMixture(covariates="joint"))


def test_averages_and_contrasts_are_taken_within_each_draw(model):
    effect, weights = model.marginal_effect(GRID, "x", 0.5, level=[0.2, 0.8]), np.arange(1.0, 11)

    def contrast(drawn):
        after, before = (drawn.predict_quantile(X, level=0.8) for X in (GRID.eval("x=x+.5"), GRID))
        a, b = np.average((after - before).reshape(2, 5), axis=1, weights=weights.reshape(2, 5))
        return a - b

    expected = qt.inference.posterior(model, contrast, n_draws=200)
    found = effect.contrast("arm", baseline="b", sample_weight=weights).to_frame().iloc[1]
    assert found["arm contrast"] == "a_1 − b" and found["effect"] == pytest.approx(-1, abs=0.15)
    width = found["upper"] - found["lower"]
    assert found[["lower", "upper"]].tolist() == pytest.approx(
        expected.interval(0.9), abs=width / 6
    )
    means = effect.average(by="arm")
    assert means.mean == pytest.approx(effect.mean.reshape(2, 2, 5).mean(axis=2))
    assert means.average().mean == pytest.approx(effect.average().mean)
    assert effect.average(GRID["x"] > 0).to_frame()["x"].tolist() == [False, True] * 2
    with pytest.raises(ValueError, match="baseline is 'c'"):
        effect.contrast("arm", "c")


def test_a_density_without_a_posterior_has_averages_too():
    effect = fit("em").marginal_effect(GRID, "x", level=0.5)
    assert effect.average().to_frame().values.tolist() == [[0.5, pytest.approx(effect.mean.mean())]]
    assert "[" not in effect.average("arm").to_latex()


def test_tables_and_legends_name_the_groups(model):
    effect = model.marginal_effect(GRID, "x", level=0.5)
    pd.testing.assert_frame_equal(effect.to_frame()[["x", "arm"]], GRID, check_dtype=False)
    ax = effect.plot(Figure().subplots())
    lines, labels = ax.get_legend_handles_labels()
    assert labels == ["a_1; 0.5", "b; 0.5"]
    assert lines[1].get_xydata().T.tolist() == [GRID["x"][5:].tolist(), effect.mean[5:].tolist()]
    means = effect.average("arm")
    assert [t.get_text() for t in means.plot(Figure().subplots()).get_xticklabels()] == ["a_1", "b"]
    (line,) = [line for line in means.to_latex().splitlines() if line.startswith(r"a\_1 &")]
    numbers = [float(text) for text in re.findall(r"\d\.\d+", line)]
    assert numbers == pytest.approx(np.array([means.mean, *means.interval()])[:, 0], abs=0.005)
