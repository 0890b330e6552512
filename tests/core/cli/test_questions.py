import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import quantour as qt

FIT = "fit p.csv --y length,depth -o m.qtr"


def table(result):
    return pd.read_csv(io.StringIO(result.out))


@pytest.fixture
def guessed(penguins):
    noise = np.random.default_rng(0).normal(0, 0.2, (2, len(penguins)))
    rows = penguins.assign(a=penguins["length"] + 5 + noise[0], b=penguins["depth"] + noise[1])
    rows.to_csv("p.csv", index=False)
    return rows


@pytest.mark.parametrize("flags", ["--density em --x sex", "--method box", "--weighting knn"])
def test_regions_around_columns_of_predictions(flags, run, guessed):
    run(f"{FIT} --predictions a,b {flags}")
    found = table(run("predict m.qtr p.csv"))
    middle = (found["length_lower"] + found["length_upper"]) / 2
    assert (middle - guessed["a"] + 5).abs().median() < 0.1 and found["volume"].median() < 1.5
    with qt.ignore_extrapolation():
        frame = qt.load("m.qtr").predict_region(guessed).to_frame(guessed)
    np.testing.assert_allclose(found[frame.columns].astype(float), frame.astype(float), 1e-6)
    run("plot m.qtr -o a.png")
    run("plot m.qtr p.csv --row 5 -o a.png")
    Path("new.csv").write_text("a,b,sex\n,17,male\n45,17,male\n")
    assert table(run("predict m.qtr new.csv"))["problem"].notna().tolist() == [True, False]
    run("plot m.qtr new.csv --row 3 --fan -o a.png")


def test_compare_wraps_every_method(run, guessed):
    run("compare p.csv --y length,depth --predictions a,b --band --methods em,box -o s.csv")
    study = pd.read_csv("s.csv")
    assert (study["status"] == "ok").all() and study["mean_log_volume"].max() < 0.5


def test_gaps_are_judged_and_rows_outside_are_explained(run):
    run(f"{FIT} --density em --where species=adelie")
    Path("new.csv").write_text("id,L,D\n1,39,18\n2,39,\n3,60,\n4,39,9\n5,,\n")
    found = table(run("predict m.qtr new.csv --y L,D")).astype(object).fillna("")
    assert found["inside"].tolist() == [True, True, False, False, ""]
    assert (found["reason"] + found["direction"]).tolist() == ["", "", "Lhigh", "Dlow", ""]
    full = table(run("predict m.qtr new.csv --y L,D --explain"))
    assert full["reason"][1] == "L" and full["D_given_rest"][3] < 0.001
    run("plot m.qtr new.csv --y L,D --row 4 -o case.svg")
    drawing = Path("case.svg").read_text(encoding="utf-8")
    assert "D: missing" in drawing and "outside the 90% region" in drawing and "L, high" in drawing


def test_a_bands_reason_is_a_limit_that_it_has(run):
    report = run(f"{FIT} --density em --sides depth=both,upper --confidence 0.8").out
    assert "with confidence 0.8" in report and "length  up to " in report
    Path("new.csv").write_text("length,depth\n5,17\n5,23\n")
    found = table(run("predict m.qtr new.csv"))
    assert found["inside"].tolist() == [True, False] and found["length_lower"][0] == -np.inf
    assert found.loc[1, ["reason", "direction"]].tolist() == ["depth", "high"]
    run("predict m.qtr new.csv -o out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active.auto_filter.ref == "A1:M3"


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--where site=north_end,b", [1, 2, 4]),
        ("--where site!=b", [1, 4]),
        ("--where dose=0.5,2", [1, 3]),
        ("--where dose>0.5 --where dose<=2", [2, 3]),
        ("--where day>=2024-02-01", [3, 4]),
    ],
)
def test_where_chooses_rows(flags, ids, run):
    run(f"{FIT} --method box")
    Path("new.csv").write_text(
        "id;site;dose;day;length;depth\n1;North end;0,5;2023-12-01;40;17\n2;b;1;2024-01-31;40;17\n"
        "3;;2,0;2024-02-01;40;17\n4;north end;;2024-10-01;40;17\n"
    )
    lines = run(f"predict m.qtr new.csv {flags}").out.splitlines()
    assert [int(line[0]) for line in lines[1:]] == ids


def test_a_limit_is_named_only_if_it_cuts_regions_short(run, penguins):
    penguins.assign(length=np.minimum(2 * penguins["length"], 100)).to_csv("p.csv")
    report = run(f"{FIT} --density em").out
    assert "stop at length = 100" in report and "stop at depth" not in report
    assert "stop at" not in run(f"""{FIT} --density em --set 'support={{"length": null}}'""").out


def test_many_responses_give_a_fan(run):
    names = [f"h{k}" for k in range(12)]
    pd.DataFrame(np.random.default_rng(0).normal(size=(400, 12)), columns=names).to_csv("h.csv")
    run(f"fit h.csv --y {','.join(names)} --method box --no-calibrate -o m.qtr")
    run("plot m.qtr h.csv -o fan.svg")
    assert "<!-- step -->" in Path("fan.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--predictions mass", "one column for each"),
        ("--predictions mass,sex", "column 'sex', row 2"),
        ("--predictions mass,length", "given twice"),
        ("--predictions mass,year --method box --transform log", "only superlevel"),
        ("--sides width=upper", "the responses are"),
        ("--sides left", "'left'"),
        ("--band --method elliptical", "quantiles or draws"),
        ("--confidence 0.9 --no-calibrate", "leave out"),
        ("--confidence 95", "confidence"),
        ("--where species=emu", "No row of p.csv has species=emu"),
        ("--where species>3", "column 'species', row 2"),
        ("--where mass>heavy", "one number or date"),
        ("--where colour=red", "no column 'colour'"),
        ("--where mass", "NAME=A,B"),
    ],
)
def test_refusals(flags, words, refusal):
    assert words in refusal(f"{FIT} {flags}")


def test_a_model_whose_predictor_is_not_in_the_file(refusal, penguins):
    model = qt.Around(lambda X: X / 100, estimator="box").fit(
        penguins[["mass"]], penguins["length"]
    )
    qt.save(model, "m.qtr")
    assert "fit with --predictions" in refusal("predict m.qtr p.csv")
    draws = np.random.default_rng(0).normal(size=(200, 6, 1))
    qt.save(qt.Around(estimator="box").fit(draws[:, 1:], draws[:, 0]), "m.qtr")
    assert "takes scenarios" in refusal("predict m.qtr p.csv")
