import csv
import io
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest

import quantour as qt
from tests.core.balls import BallQuantile

NAMES = ["<script>", "=1+1", "a_b%", "_$x^$\\"]


@pytest.fixture(scope="module")
def study():
    stretches = [1.3, 1, 0.5, np.nan]
    methods = {name: BallQuantile(stretch=k) for name, k in zip(NAMES, stretches, strict=True)}
    methods[NAMES[3]] = qt.Conformal(BallQuantile(), by="<b>")
    data = qt.datasets.simulate("figure5", n=1000, random_state=0)
    return qt.compare(methods, {"<img src=x>": data, "@plain": data.Y}, n_splits=4)


def test_methods_that_miss_the_level_or_fail_rank_last(study):
    summary = study.summary("mean_log_volume").query("dataset == '@plain'")
    assert summary["method"].tolist() == ["=1+1", "<script>", "a_b%", NAMES[3]]
    assert summary["rank"].fillna(0).tolist() == [1, 2, 3, 0]
    assert summary["covers"].tolist() == [True, True, False, False]
    assert summary["difference"][:3].tolist() == pytest.approx(2 * np.log([1, 1.3, 0.5]))
    assert summary["standard_error"][:3].tolist() == pytest.approx([0] * 3, abs=1e-12)


def test_differences_are_paired_and_allow_for_overlap(study):
    scores = study.table.query("dataset == '@plain'").groupby("method")["score"]
    gaps = scores.get_group("a_b%").to_numpy() - scores.get_group("<script>").to_numpy()
    summary = study.summary("score", baseline="<script>").set_index(["dataset", "method"])
    row = summary.loc["@plain", "a_b%"]
    assert row["difference"] == pytest.approx(gaps.mean())
    assert row["standard_error"] == pytest.approx(gaps.std(ddof=1) * np.sqrt(1 / 4 + 1 / 3))


def test_names_stay_text_in_csv_and_latex(study, tmp_path):
    study.to_csv(tmp_path / "study.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "study.csv").read_text())))
    assert {row["method"] for row in rows} == {"<script>", "'=1+1", "a_b%", NAMES[3]}
    assert float(rows[0]["score"]) == study.table["score"][0] < 0
    latex = study.to_latex()
    assert r"& \textless{}script\textgreater{} &" in latex
    assert r"& a\_b\% &" in latex
    assert r"& \_\$x\textasciicircum{}\$\textbackslash{} &" in latex


def test_the_report_stands_alone_and_names_stay_text(study, tmp_path):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(study.report(tmp_path / "study.html", title="<script>").read_text("utf-8"))
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert [found["src"][:10] for _, found in tags if "src" in found] == ["data:image"]
    assert {*NAMES, "<img src=x>"} <= set(texts)
    assert any("by asks for column '<b>'" in text for text in texts)


def test_the_plot_shows_size_against_conditional_coverage(study):
    axes = study.plot()
    best = study.summary().iloc[0]
    assert [ax.get_ylabel() for ax in axes] == ["worst-slab coverage", "coverage"]
    point, _, (bar, _) = axes[0].containers[0]
    assert point.get_xydata().tolist() == [
        [best["matched_log_volume"], best["worst_slab_coverage"]]
    ]
    assert np.ptp(bar.get_segments()[0][:, 0]) == pytest.approx(2 * best["standard_error_of_mean"])
    assert "standard error" in axes[0].get_xlabel()
    axes[0].figure.canvas.draw()
    legend = {text.get_text() for text in axes[0].figure.legends[0].get_texts()}
    assert legend == {name.replace("$", r"\$") for name in [*NAMES, "(oracle)"]}
    plt.close(axes[0].figure)


def test_a_study_in_which_everything_fails_still_reports(tmp_path):
    study = qt.compare({"ball": BallQuantile(level=2)}, {"data": np.eye(9)[:, :2]}, n_splits=1)
    assert study.summary()["n_failed"].tolist() == [1]
    assert "open range" in study.report(tmp_path / "study.html").read_text("utf-8")


@pytest.mark.parametrize("calibrated", [False, True])
def test_standard_errors_match_the_spread_over_new_tables(calibrated):
    methods = {c: qt.EllipticalQuantile(constraints=qt.FixedCenter([c, 0])) for c in (-0.5, 0.5)}
    methods = {c: qt.Conformal(model) if calibrated else model for c, model in methods.items()}
    tables = np.random.default_rng(0).normal(size=(40, 200, 2))
    summary = qt.compare(methods, dict(enumerate(tables))).summary(baseline="0.5")
    others = summary[summary["method"] == "-0.5"]
    ratio = (others["difference"] ** 2).mean() / (others["standard_error"] ** 2).mean()
    assert 0.35 < ratio < 1.4
