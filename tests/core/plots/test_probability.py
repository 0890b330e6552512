import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (60, 3)), columns=["a", "b", "c"])
NOISE = 0.01 * RNG.normal(size=60)


def even_odds(ax):
    lines = next(drawn for drawn in ax.collections if not getattr(drawn, "filled", True))
    return np.concatenate(lines.allsegs[list(lines.levels).index(0.5)]).T


def test_a_pipelines_squares_move_with_the_axes():
    model = make_pipeline(PolynomialFeatures(), qt.SuperlevelQuantile(density="linear"))
    model.fit(X, pd.DataFrame({"y": X.a**2 + 2 * X.c**2 + X.b + NOISE}))
    ax = qt.plots.plot_probability(model, X, ["c", "a"], upper={"y": 1}, fixed={"b": 0.5})
    c, a = even_odds(ax)
    np.testing.assert_allclose(a**2 + 2 * c**2, 0.5, atol=0.06)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")) == ("c", "a", "b = 0.5")


def test_other_covariates_are_held_at_typical_values():
    rows = X.assign(line=["new"] * 20 + ["old"] * 40)
    y = X.a + X.b + X.c + (rows.line == "new") + NOISE
    model = qt.SuperlevelQuantile(density="linear").fit(rows, y.to_numpy())
    ax = qt.plots.plot_probability(model, rows, lower={0: 0})
    np.testing.assert_allclose(even_odds(ax).sum(axis=0), -np.sort(X.c)[29], atol=0.02)
    assert "line = old" in ax.get_title("left")


@pytest.mark.parametrize("features", ["a", ["a", "a"], ["a", "b", "c"], ["a", "c"]])
def test_it_needs_two_free_covariates(features):
    model = qt.SuperlevelQuantile(density="linear").fit(X, NOISE)
    with pytest.raises(ValueError, match="two covariates"):
        qt.plots.plot_probability(model, X, features, lower={0: 0}, fixed={"c": 0})


def test_a_model_without_probabilities_is_refused():
    with pytest.raises(ValueError, match="BoxQuantile has no probability"):
        qt.plots.plot_probability(qt.BoxQuantile().fit(X, NOISE), X, lower={0: 0})
