"""Limits for a total, a peak or a portfolio."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt
from quantour.cli import main


def rows(seed, n):
    """Three independent normal responses, whose means are all x."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, n)})
    return X, pd.DataFrame(X.to_numpy() + rng.normal(size=(n, 3)), columns=list("abc"))


def band(of, **settings):
    normal = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), transform=None)
    return qt.Band(normal, of=of, **settings)


TAILS = np.array([0.05, 0.95])


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        ("sum", stats.norm.ppf(TAILS, 1.5, 3**0.5)),
        ("mean", stats.norm.ppf(TAILS, 0.5, 3**-0.5)),
        ("max", stats.norm.ppf(TAILS ** (1 / 3), 0.5)),
        ("min", stats.norm.isf((1 - TAILS) ** (1 / 3), 0.5)),
        ({"a": 2, "c": -1}, stats.norm.ppf(TAILS, 0.5, 5**0.5)),
    ],
)
def test_limits_are_the_quantiles_of_the_aggregate(of, expected):
    model = band(of).fit(*rows(0, 6000))
    region = model.predict_region({"x": [0.5, 0]})
    assert np.ravel(region[0].bounds()) == pytest.approx(expected, abs=0.03 * np.ptp(expected))
    np.testing.assert_allclose(model.predict_region({"x": [0]}).bounds(), region[1:].bounds())


@pytest.mark.parametrize("n_folds", [None, 3])
def test_calibrated_limits_judge_all_the_responses_and_are_saved(n_folds, tmp_path):
    model = qt.Conformal(band("sum", sides="upper"), n_folds=n_folds, level=[0.5, 0.8])
    qt.save(model.fit(*rows(0, 400)), tmp_path / "model.qtr")
    X, Y = rows(1, 200)
    qt.save(qt.load(tmp_path / "model.qtr").predict_region(X), tmp_path / "region.qtr")
    region = qt.load(tmp_path / "region.qtr")
    lower, upper = region.bounds()
    assert upper.shape == (2, 200, 1) and np.isneginf(lower).all()
    inside = region.contains(Y[["c", "a", "b"]])
    np.testing.assert_array_equal(inside, Y.sum(axis=1).to_numpy() <= upper[..., 0])
    assert inside.mean(axis=1) == pytest.approx([0.5, 0.8], abs=0.12)
    assert region.to_frame(Y)["sum_upper_0.8"].tolist() == upper[1, :, 0].tolist()
    np.testing.assert_array_equal(model.centile(X[:30], Y[:30]) <= 0.8, inside[1, :30])


def test_gaps_limits_metrics_and_pictures():
    X, Y = rows(0, 300)
    model = band({"a": 1, "b": -1}).fit(X, Y)
    region = model.predict_region(X[:4])
    outcomes = {"a": [0, np.nan, ">9", 9], "b": [0, 0, 0, ">0"], "c": [np.nan, 0, 0, 0]}
    assert region.contains(outcomes).tolist() == [True, None, False, True]
    lower, upper = np.array(model.predict_region(X[:50]).bounds())[..., 0]
    values = (Y["a"] - Y["b"])[:50]
    winkler = upper - lower + 20 * ((lower - values).clip(0) + (values - upper).clip(0))
    assert model.score(X[:50], Y[:50]) == pytest.approx(-np.log(winkler.mean()), abs=0.03)
    assert qt.plots.plot_along(region, X[:4], data=(X, Y)).get_ylabel() == "weighted_sum"
    plt.close("all")


@pytest.mark.parametrize("estimator", [None, qt.SuperlevelQuantile(density="em")])
def test_online_limits_for_a_total_cover_and_are_as_narrow_as_the_truth(estimator):
    rng = np.random.default_rng(0)
    F = rng.uniform(0, 10, (700, 4))
    Y = F + rng.normal(size=F.shape) + rng.normal(size=(700, 1))
    model = qt.Online(qt.Band(qt.Around(estimator=estimator), of="sum")).fit(F[:300], Y[:300])
    region = model.backtest(F[300:], Y[300:])
    (lower, upper), total = np.array(region.bounds())[..., 0], Y[300:].sum(axis=1)
    np.testing.assert_array_equal(region.contains(Y[300:]), (lower <= total) & (total <= upper))
    assert region.contains(Y[300:]).mean() == pytest.approx(0.9, abs=0.025)
    assert (upper - lower).mean() == pytest.approx(2 * 1.645 * 20**0.5, rel=0.15)
    following = model.update(F[300:310], Y[300:310]).predict_region(F[310:311])
    np.testing.assert_allclose(following.bounds(), region[10:11].bounds())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (band("total"), "'sum', 'mean'"),
        (band([1, 2]), "of must be a number for each"),
        (band("sum", sides={"a": "upper"}), "one side"),
        (qt.Transformed(band("sum"), transform="asinh"), "outside Transformed"),
    ],
)
def test_what_makes_no_sense_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*rows(0, 200)).predict_region({"x": [0]})


def test_the_commands_take_an_aggregate(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, Y = rows(0, 200)
    X.join(Y).assign(f=X["x"], g=X["x"]).to_csv("rows.csv", index=False)
    for line in (
        "fit rows.csv --y a,b,c --x x --density em --of a=2,b=-1 -o m.qtr",
        "predict m.qtr rows.csv -o out.csv",
        "plot m.qtr rows.csv -o m.png",
        "plot m.qtr rows.csv --row 3 --fan -o m.png",
        "backtest rows.csv --y a,b --predictions f,g --of max -o days.csv",
    ):
        assert main(line.split()) == 0, line
    out, days = pd.read_csv("out.csv"), pd.read_csv("days.csv")
    held = out.eval("weighted_sum_lower <= 2 * a - b <= weighted_sum_upper")
    assert held.tolist() == out["inside"].tolist() and "Kupiec" in capsys.readouterr().out
    peaks = days[["a", "b"]].max(axis=1)
    assert peaks.between(days["max_lower"], days["max_upper"]).tolist() == days["inside"].tolist()
