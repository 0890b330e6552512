import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt

TESTS, COLUMNS = ["creatinine", "urea"], "--y creatinine,urea --x age"
FIT = f"fit lab.csv {COLUMNS} --density em -o m.qtr"


@pytest.fixture
def lab(penguins):
    table = qt.datasets.patients(400, as_reported=True).dropna(subset=TESTS, how="all")
    table.to_csv("lab.csv", index=False)
    return table


def test_every_row_is_used_from_any_file_as_the_library_would(lab, run):
    n_low, gaps = lab["urea"].astype(str).str.startswith("<").sum(), lab[TESTS].isna().sum()
    report = run(FIT).out
    assert f"from {len(lab)} rows" in report and f"rows: {n_low} (urea {n_low})" in report
    assert f"{gaps.sum()} (creatinine {gaps.iloc[0]}, urea {gaps.iloc[1]})" in report
    model = qt.Conformal(qt.SuperlevelQuantile(density="em")).fit(lab[["age"]], lab[TESTS])
    found = pd.read_csv(io.StringIO(run("predict m.qtr lab.csv").out))
    np.testing.assert_allclose(found["centile"], model.centile(lab[["age"]], lab[TESTS]), 1e-5)
    assert found["problem"].isna().all() and found["inside"].dtype == bool

    clean = Path("m.qtr").read_bytes()
    lab.to_excel("lab.xlsx")
    lab.astype({"urea": "string"}).to_parquet("lab.parquet")
    commas = Path("lab.csv").read_text().replace(",", ";").replace(".", ",").replace("<", "< ")
    Path("lab.txt").write_text(commas)
    for source in "lab.xlsx", "lab.parquet", "lab.txt":
        run(FIT.replace("lab.csv", source))
        assert Path("m.qtr").read_bytes() == clean


def test_only_gaps_are_dropped_on_request_and_a_footnote_needs_no_flag(lab, run):
    Path("lab.csv").write_text(Path("lab.csv").read_text() + "Source: the laboratory\n")
    result = run(FIT)
    assert (
        f"from {len(lab)} rows" in result.out and f"no response: row {len(lab) + 2}" in result.err
    )
    report = run(f"{FIT} --drop-missing").out
    assert f"from {len(lab.dropna())} rows" in report
    assert "Censored" in report and "Missing" not in report


def test_a_censored_row_gets_a_verdict_a_reason_and_a_picture(lab, run):
    run(FIT)
    rows = ["50,>300,", "50,,<1", "50,60,<4", "<50,60,<4", "50,,", "50,70,<LOD"]
    Path("new.csv").write_text("\n".join(["age,creatinine,urea", *rows]))
    result = run("predict m.qtr new.csv")
    found = pd.read_csv(io.StringIO(result.out)).astype(object).fillna("")
    assert found["inside"].tolist() == [False, False, True, True, "", ""]
    assert found.loc[:1, "reason":"direction"].values.tolist() == [
        [TESTS[0], "high"],
        ["urea", "low"],
    ]
    assert found["centile"][2] == found["centile"][3] and "limit as in <0.5" in found["problem"][5]
    assert "4 of 6 rows have a censored response" in result.err
    assert "1 of 6 rows have a censored covariate" in result.err
    assert "No problem was found" in run("diagnose m.qtr lab.csv").out
    for arguments in "lab.csv", "lab.csv --fan", "new.csv --row 5", "new.csv --row 2 --fan":
        run(f"plot m.qtr {arguments} -o p.svg")
        assert "censored" in Path("p.svg").read_text(encoding="utf-8")


def test_a_covariates_limits_are_numbers(run, penguins):
    penguins.assign(mass=penguins["mass"].clip(3500)).to_csv("clipped.csv")
    penguins.assign(
        mass=penguins["mass"].astype(object).mask(penguins["mass"] < 3500, "<3500")
    ).to_csv("p.csv")
    fit = "--y length,depth --x mass --method elliptical -o"
    assert "Censored covariates count as their limits" in run(f"fit p.csv {fit} m.qtr").err
    run(f"fit clipped.csv {fit} c.qtr")
    assert Path("m.qtr").read_bytes() == Path("c.qtr").read_bytes()
    run("plot m.qtr p.csv -o p.png")


def test_methods_that_need_exact_values_name_the_files_row(lab, run, refusal):
    first = 2 + np.argmax(lab[TESTS].apply(pd.to_numeric, errors="coerce").isna().any(axis=1))
    message = refusal(f"fit lab.csv {COLUMNS} --method elliptical")
    assert f"at row {first}," in message and "The default method" in message
    message = refusal(f"backtest lab.csv {COLUMNS}")
    assert "Online takes only" in message and "--drop-missing" not in message
    assert "Could not run box" in refusal(f"compare lab.csv {COLUMNS} --methods box")
    result = run(f"compare lab.csv {COLUMNS} --methods em,elliptical --splits 2")
    assert "Could not run elliptical" in result.err and f"at row {first}," in result.err
    assert "Censored responses" in result.err
    assert float(result.out.splitlines()[1].split()[3]) == pytest.approx(0.9, abs=0.08)


def test_a_weight_is_never_a_limit(penguins, refusal):
    penguins.assign(w=["1", "<2", *["1"] * (len(penguins) - 2)]).to_csv("p.csv")
    assert "at row 3, which is censored" in refusal("fit p.csv --y length --weights w --method box")
