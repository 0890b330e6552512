import itertools
import re

import attrs
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import quantour as qt
from tests.core.balls import BallQuantile

NORMAL = qt.datasets.Design(stats.multivariate_normal([0, 0]))
METHODS = {"ball": BallQuantile(), "wide": BallQuantile(stretch=1.1), "c2": qt.EllipticalQuantile()}


def center_error(model, test):
    return float((np.mean(model.predict_region().bounds(), axis=0) ** 2).sum())


def run(methods=METHODS, **options):
    designs = {"round": NORMAL, "long": "figure1"}
    options = {"n": [50, 400], "replications": 12, "n_test": 500} | options
    return qt.compare(methods, designs, **{"metrics": {"center_error": center_error}} | options)


@pytest.fixture(scope="module")
def study():
    return run()


def test_replications_are_independent_and_shared_by_the_methods(study):
    errors = study.table.pivot(
        index=["dataset", "n", "replication"], columns="method", values="center_error"
    )
    assert errors.shape == (48, 3) and errors["ball"].nunique() == 48
    assert errors["ball"].tolist() == pytest.approx(errors["wide"].tolist())
    assert (study.table["n_train"] == study.table["n"]).all()
    assert (study.table["n_test"] == 500).all()


def test_errors_and_p_values_are_those_of_paired_t_tests_with_holms_adjustment(study):
    summary = study.summary("mean_log_volume", baseline="c2").query("method != 'c2'")
    runs = study.table.groupby(["dataset", "n", "method"])["mean_log_volume"]
    raw = []
    for row in summary.itertuples():
        own, base = (runs.get_group((row.dataset, row.n, m)).values for m in (row.method, "c2"))
        assert row.difference == pytest.approx(np.mean(own - base))
        assert row.standard_error == pytest.approx(stats.sem(own - base))
        assert row.standard_error_of_mean == pytest.approx(stats.sem(own))
        raw.append(stats.ttest_rel(own, base).pvalue)
    holm = [
        min(1, max(q * sum(r >= q for r in own) for q in own if q <= p))
        for own in (raw[:4], raw[4:])
        for p in own
    ]
    assert summary["p_value"].tolist() == pytest.approx(holm, rel=1e-6, abs=0)


def test_equal_methods_seldom_differ_though_the_data_choose_the_baseline(study):
    rng, rows = np.random.default_rng(0), study.table.query("dataset == 'round' and n == 50")
    alike = pd.concat([rows[:12].assign(method=name) for name in "abcdefgh"])
    studies = (qt.Study(alike.assign(center_error=rng.normal(size=96))) for _ in range(60))
    assert sum(each.summary("center_error")["p_value"].min() < 0.1 for each in studies) <= 10


def test_a_method_far_below_its_level_never_covers_and_the_nearest_miss_comes_first():
    methods = qt.grid(BallQuantile(), stretch=[0.3, 0.75, 1.3])
    summary = qt.compare(methods, {"few": qt.datasets.simulate(NORMAL, 40, 0)}).summary(
        "mean_volume"
    )
    assert 0.6 < summary["coverage"][1] < 0.8
    assert summary["method"].tolist() == ["stretch=1.3", "stretch=0.75", "stretch=0.3"]
    assert summary["covers"].tolist() == [True, False, False]


def test_more_replications_resume_from_the_cache_and_a_new_metric_does_not(tmp_path):
    options = {"methods": {"ball": BallQuantile()}, "n": 50, "cache": tmp_path}
    first = run(replications=2, **options).table
    more = run(replications=3, **options).table.query("replication < 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(more, first, check_exact=True)
    other = run(replications=2, metrics={"center_error": lambda _, test: len(test.Y)}, **options)
    assert other.table["center_error"].tolist() == [500] * 4


def test_a_metric_that_does_not_apply_is_blank_and_says_why():
    metrics = {"kappa": lambda model, _: model.predict_region().kappa}
    methods = {"c2": qt.EllipticalQuantile(), "box": qt.BoxQuantile()}
    with pytest.warns(UserWarning, match="'kappa' raised AttributeError"):
        study = run(methods, n=50, replications=2, level=[0.5, 0.9], metrics=metrics)
    kappa = study.summary("kappa").groupby("method")["kappa"]
    assert kappa.count().to_dict() == {"box": 0, "c2": 4}
    assert np.diff(kappa.get_group("c2"))[0] > 0
    assert "& box & -- & --" in study.to_latex(metric="kappa")


def test_designs_and_given_data_share_a_study(tmp_path):
    data = {"drawn": NORMAL, "given": qt.datasets.simulate(NORMAL, 200, 0).Y}
    study = qt.compare(METHODS, data, n=80, replications=3, n_splits=2)
    assert study.summary()[["n", "n_splits"]].values.tolist() == [[80, 3]] * 3 + [[80, 2]] * 3
    page = study.report(tmp_path / "study.html").read_text("utf-8")
    assert "3 replications" in page and "2 splits" in page


def test_the_latex_table_has_a_column_for_each_design_and_size(study):
    latex = study.to_latex(metric=["mean_log_volume"], baseline="c2")
    assert r"\multicolumn{2}{c}{round} & \multicolumn{2}{c}{long}" in latex
    assert "Mean log volume" in latex and "& 50 & 400 & 50 & 400" in latex
    (line,) = [line for line in latex.splitlines() if "& wide &" in line]
    expected = study.summary("mean_log_volume", "c2").query("method == 'wide'")
    line, mean_rank = line.rsplit("&", 1)
    assert mean_rank.split()[0] == f"{expected['rank'].mean():.1f}"
    assert re.findall(r"\d\.\d+", line) == [f"{v:.3f}" for v in expected["mean_log_volume"]]
    assert ["*" in cell for cell in line.split("&")[2:]] == (expected["p_value"] < 0.05).tolist()
    assert "Method & Center error" in study.to_latex(columns=["method", "center_error"])


def test_the_plot_follows_a_metric_along_n(study):
    axes = study.plot(x="n", metric="center_error", baseline="c2")
    expected = study.summary("center_error", "c2").query("dataset == 'long' and method == 'ball'")
    assert [ax.get_title() for ax in axes] == ["round, 90%", "long, 90%"]
    found = axes[1].containers[0][0].get_xydata()
    assert found.tolist() == expected[["n", "difference"]].values.tolist()
    plt.close(axes[0].figure)


def test_the_report_has_one_section_for_a_design(study, tmp_path):
    page = study.report(tmp_path / "a.html", metric="center_error").read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[:-1] == ["round", "long"]
    assert page.count("<tr>") == 2 * 9 + 4 and "Center error" in page


def test_the_time_to_predict_includes_the_volumes(monkeypatch):
    clock, slow = itertools.count(), qt.Box.compute_log_volume
    monkeypatch.setattr("time.perf_counter", lambda: next(clock))
    monkeypatch.setattr(
        qt.Box, "compute_log_volume", lambda box: [*itertools.islice(clock, 999), slow(box)][-1]
    )
    assert run({"box": qt.BoxQuantile()}, n=50, replications=1).table["predict_seconds"][0] > 999


def test_sizes_at_matched_coverage_do_not_reward_covering_less():
    methods = {"timid": BallQuantile(stretch=0.8), "wide": BallQuantile(stretch=1.3)}
    study = qt.compare(methods, {"round": NORMAL}, n=500, replications=8, level=[0.5, 0.9])
    summary = study.summary(oracle=True).set_index(["level", "method"])
    for level in (0.5, 0.9):
        least = np.log(np.pi * stats.chi2(2).ppf(level))
        rows = summary.loc[level].loc[["timid", "wide", "(oracle)"]]
        assert rows["matched_log_volume"].tolist() == pytest.approx([least] * 3, abs=0.03)
        assert rows["rank"].fillna(0).tolist() == [2, 1, 0]
    covered = study.table.query("method == 'timid' and level == 0.9")["coverage"]
    error = summary.loc[(0.9, "timid"), "coverage_standard_error"]
    assert error == pytest.approx(stats.sem(covered))
    lines = study.to_latex().splitlines()
    assert {line.split("&")[1].strip() for line in lines if "dagger" in line} == {"timid"}
    assert sum("(oracle)" in line for line in lines) == 4


def test_an_array_of_errors_has_the_bias_and_rmse_of_a_mean():
    metrics = {
        "center": lambda model, _: model.predict_region().center - [0, 1],
        "named": lambda model, _: dict(zip("ab", model.slopes_[0], strict=True)),
    }
    options = {"n": 25, "replications": 100, "n_test": 10, "level": [0.5, 0.8]}
    study = qt.compare({"ball": BallQuantile()}, {"round": NORMAL}, metrics=metrics, **options)
    errors = study.errors("center")
    assert errors["entry"].tolist() == ["center[0]", "center[1]"] * 2
    assert errors["bias"].tolist() == pytest.approx([0, -1] * 2, abs=0.06)
    assert errors["rmse"].tolist() == pytest.approx([0.2, 1.04**0.5] * 2, abs=0.05)
    assert errors["standard_error"].tolist() == pytest.approx([0.02] * 4, rel=0.2)
    table = study.table
    assert table["named[a]"].tolist() == table["center[0]"].tolist()
    assert table["center"].tolist() == pytest.approx(
        np.hypot(table["center[0]"], table["center[1]"])
    )


def test_many_methods_look_different_and_names_may_hold_mathematics():
    methods = {rf"$\alpha_{{{k}}}$ & co": BallQuantile() for k in range(14)}
    study = run(methods, n=[20, 30], replications=1, n_test=20, metrics=None)
    assert r"& $\alpha_{3}$ \& co &" in study.to_latex(math=True)
    legend = study.plot(x="n", math=True)[0].figure.legends[0]
    assert [text.get_text() for text in legend.get_texts()][:14] == list(methods)
    assert len({line.get_color() for line in legend.get_lines()[:14]}) == 14
    plt.close(legend.figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": [50, 0.5]}, "n must be"),
        ({"n": []}, "at least one sample size"),
        ({"replications": 0}, "replications"),
        ({"metrics": {"rank": len}}, "rename"),
        ({"metrics": {"error": 3}}, "must be a function"),
        ({"datasets": {"mine": "apple"}}, "'mine'.*'banana'"),
        ({"datasets": {"mine": attrs.evolve(NORMAL, scale=lambda X: 2)}}, "'mine'.*scale"),
        ({"datasets": {"mine": np.eye(9)}, "n_test": 5}, "are for designs"),
    ],
)
def test_a_badly_posed_study_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        qt.compare(**{"methods": METHODS, "datasets": {"round": NORMAL}} | options)
