"""Gaps, dates, identifiers and new labels reach the library as they would from Python."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt

FIT = "fit v.csv --y u,v --x id,day,dose,site --method elliptical --no-calibrate -o m.qtr"


@pytest.fixture
def visits(penguins):
    rng, n = np.random.default_rng(0), 300
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["u", "v", "dose"])
    table["u"] += np.arange(n) / 20
    table["id"] = [f"p{i}" for i in range(n)]
    table["day"] = pd.date_range("2023-01-01", periods=n)
    table["site"] = ["rare", *rng.choice(["north", "south"], n - 1)]
    for name in "day", "dose", "site":
        table.loc[rng.choice(np.arange(1, n), 20), name] = None
    table.to_csv("v.csv", index=False)
    return table


def predictions(run, name="v.csv"):
    return pd.read_csv(io.StringIO(run(f"predict m.qtr {name}").out))


def test_gaps_and_dates_give_the_librarys_regions(visits, run):
    X = visits[["id", "day", "dose", "site"]]
    upper = qt.EllipticalQuantile().fit(X, visits[["u", "v"]]).predict_region(X).bounds()[1]
    report = run(f"{FIT} --drop-missing")
    assert "id (not used), day (dates), dose, site (3 labels), from 300 rows" in report.out
    assert "imputed" in report.err
    np.testing.assert_allclose(predictions(run)[["u_upper", "v_upper"]], upper, 1e-5)


def test_a_new_label_joins_the_rare_ones(visits, run):
    run(FIT)
    Path("new.csv").write_text("id,day,dose,site\nq,2023-05-01,0,east\nr,2023-05-01,0,rare\n")
    found = predictions(run, "new.csv")
    assert found["extrapolated"][0] and found["u_upper"][0] == found["u_upper"][1]


def test_times_are_read_on_the_models_clock(penguins, run):
    X = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=400, freq="h", tz="Asia/Tokyo")})
    Y = np.random.default_rng(0).normal(size=400) + 9 * np.cos(X["time"].dt.hour * np.pi / 12)
    model = qt.BoxQuantile().fit(X, Y.rename("u"))
    qt.save(model, "m.qtr")
    X.to_parquet("new.parquet")
    X["time"].dt.tz_convert("UTC").to_csv("new.csv", index=False)
    for name in "new.parquet", "new.csv":
        upper = model.predict_region(X).bounds()[1]
        np.testing.assert_allclose(predictions(run, name)[["u_upper"]], upper, 1e-5)


@pytest.mark.parametrize("arguments", ["", "v.csv", "--at day=2023-02-01,2023-09-01"])
def test_a_plot_varies_the_first_covariate_that_is_used(arguments, visits, run):
    run(FIT)
    run(f"plot m.qtr {arguments} -o figure.svg")
    drawing = Path("figure.svg").read_text(encoding="utf-8")
    assert drawing.count("<!-- day = 2023-") >= 2 and "id = " not in drawing
