"""Checks of fit, on models that are known to be right or wrong."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt
from quantour.cli import main


def people(seed, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.uniform(20, 80, n), "sex": rng.choice(["f", "m"], n)})
    means = np.column_stack([X["age"] / 20, X["sex"] == "m"])
    return X, pd.DataFrame(
        means + rng.normal(size=(n, 2)) @ [[1, 0.6], [0, 0.8]], columns=["a", "b"]
    )


def normal():
    return qt.SuperlevelQuantile(density=qt.EMMixture(n_components=1), transform=None)


@pytest.fixture(scope="module")
def model():
    return normal().fit(*people(0, 5000))


def test_a_fit_of_the_right_family_seldom_has_a_problem():
    fits = ((normal().fit(*people(seed, 400)), people(100 + seed, 400)) for seed in range(20))
    assert sum(bool(qt.diagnose(fit, *new).problems) for fit, new in fits) <= 2


def test_a_problem_names_its_response_and_its_band(model):
    X, Y = people(1, 1200)
    Y.loc[X["age"] > 65, "a"] += 0.6
    checks = qt.diagnose(model, X, Y)
    assert checks.problems[0].startswith("a, where age is 6") and "b," not in str(checks.problems)
    line = checks.table.query("response == 'a' and covariate == 'age'").iloc[-1]
    z = (Y["a"] - X["age"] / 20)[X["age"].rank() > 900]
    assert line[["n", "z_mean", "z_sd"]].tolist() == pytest.approx(
        [300, z.mean(), z.std()], abs=0.06
    )
    assert line["above"] == pytest.approx((z > 1.645).mean(), abs=0.02)
    axes = checks.plot()
    worm = axes[0, 1].get_legend_handles_labels()[0][-1]
    assert axes.shape == (3, 3) and np.median(worm.get_ydata()) == pytest.approx(z.mean(), abs=0.15)
    plt.close(axes[0, 0].figure)


def test_a_wrong_correlation_shows_in_the_joint_centile_alone(model):
    X, Y = people(1, 600)
    Y["b"] = 2 * (X["sex"] == "m") - Y["b"]
    problems = qt.diagnose(model, X, Y, by="sex").problems
    assert problems and all(line.startswith("The responses together") for line in problems)


def test_ties_piles_and_gaps_are_no_problem():
    X, Y = people(2, 3000)
    Y = Y.assign(a=Y["a"].round(), b=Y["b"].clip(0))
    fit = qt.SuperlevelQuantile(density="gibbs").fit(X[:2000], Y[:2000])
    Y.iloc[::7, 0] = np.nan
    table = qt.diagnose(fit, X[2000:], Y[2000:], by=[]).table
    assert table["n"].tolist() == [Y["a"][2000:].count(), 1000, 1000]
    assert table["z_mean"][:2].abs().max() < 0.1 and not table["problem"].any()


def test_values_below_a_detection_limit_are_no_problem(model):
    X, Y = people(6, 1500)
    Y = qt.Censored(Y.mask(Y < 1, -np.inf), Y.clip(1))
    checks = qt.diagnose(model, X, Y)
    assert not checks.problems and checks.table["z_sd"][0] == pytest.approx(1, abs=0.06)


def test_groups_weights_and_other_columns_count(model):
    X, Y = (frame.loc[np.arange(60).repeat(40)].reset_index(drop=True) for frame in people(3, 60))
    assert qt.diagnose(model, X, Y, groups=np.arange(2400)).problems
    assert not qt.diagnose(model, X, Y, groups=np.arange(2400) // 40).problems
    X, Y = people(4, 1000)
    day = pd.Series(pd.date_range("2024-01-01", periods=1000), name="day")
    Y[750:] += 1
    assert "where day is 2026-01-20 to 2026-09-26" in qt.diagnose(model, X, Y, day).problems[0]
    assert not qt.diagnose(model, X, Y, day, sample_weight=np.arange(1000) < 750).problems


def test_a_pipeline_is_checked_and_a_model_without_a_density_refused():
    X, Y = people(5, 400)
    pipeline = make_pipeline(StandardScaler(), qt.Conformal(normal())).fit(X[["age"]], Y)
    assert "to 79" in qt.diagnose(pipeline, X[["age"]], Y).table["band"][4]
    with pytest.raises(ValueError, match="plot_coverage"):
        qt.diagnose(qt.EllipticalQuantile().fit(Y), Y)


def test_z_scores_and_centile_curves_are_the_normal_ones(model):
    rows = {"age": [40.0] * 3, "sex": ["f"] * 3}
    account = model.explain(rows, {"a": [0.5, 4, 22], "b": [0] * 3})
    assert account["a_z"].tolist() == pytest.approx([-1.5, 2, 20], rel=0.05)
    grid = {"age": [60, 30, 30, 60], "sex": ["f", "f", "m", "m"]}
    axes = qt.plots.plot_centiles(model, grid, "age", "b", people(1, 50), level=[0.03, 0.5])
    assert [ax.get_title() for ax in axes] == ["sex = f", "sex = m"]
    assert axes[1].lines[0].get_ydata() == pytest.approx([1 + stats.norm.ppf(0.03)] * 2, abs=0.1)
    plt.close(axes[0].figure)


def test_the_command_prints_problems_and_writes_the_table(model, tmp_path, capsys):
    X, Y = people(1, 600)
    qt.save(model, tmp_path / "model.qtr")
    X.join(Y.assign(b=Y["b"] + (X["sex"] == "f"))).to_csv(tmp_path / "new.csv", index=False)
    for name in "checks.csv", "worms.png":
        files = [str(tmp_path / file) for file in ("model.qtr", "new.csv", name)]
        assert main(["diagnose", *files[:2], "--by", "sex", "-o", files[2]]) == 0
    assert "b, where sex is f: " in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "checks.csv")["covariate"]) == {"(all rows)", "sex"}
    assert (tmp_path / "worms.png").read_bytes().startswith(b"\x89PNG")
