import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.files import formats

FIT = "fit p.csv --y length,depth -o m.qtr --method elliptical"


def table(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_the_answers_are_the_librarys_in_any_chunks(run, penguins, monkeypatch):
    run(f"{FIT} --x mass,sex")
    found = table(run("predict m.qtr p.csv").out)
    region = qt.load("m.qtr").predict_region(penguins)
    pd.testing.assert_frame_equal(found[penguins.columns], penguins, check_dtype=False)
    np.testing.assert_allclose(found[["length_lower", "depth_lower"]], region.bounds()[0])
    np.testing.assert_allclose(found[["length_upper", "depth_upper"]], region.bounds()[1])
    np.testing.assert_allclose(found["volume"], region.volume())
    assert found["inside"].tolist() == region.contains(penguins).tolist()
    monkeypatch.setattr(formats, "CHUNK_CELLS", 500)
    assert run("predict m.qtr p.csv -o out.tsv").out == ""
    pd.testing.assert_frame_equal(table(Path("out.tsv").read_text(), sep="\t"), found)


def test_cells_pass_through_as_text(run):
    run(f"{FIT} --x mass,sex")
    Path("new.csv").write_text("id;volume;SEX;Mass\n007;=1+1;Male;4e3\nNA;a,b;female;99999\n")
    result = run("predict m.qtr new.csv")
    header, first, second = result.out.splitlines()
    assert header.startswith("id,volume,SEX,Mass,") and header.endswith(
        "region_volume,extrapolated"
    )
    assert first.startswith("007,'=1+1,Male,4e3,") and first.endswith(",false")
    assert second.startswith('NA,"a,b",female,99999,') and second.endswith(",true")
    assert "1 of 2 rows lie outside" in result.err


def test_missing_values(run, refusal):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text("mass,length,depth\n4000,,17\n,40,17\n4000,42,17\n4000,90,17\n")
    assert "row 3 (mass)" in refusal("predict m.qtr new.csv")
    result = run("predict m.qtr new.csv --drop-missing")
    assert [line.split(",")[-1] for line in result.out.split()] == ["inside", "", "true", "false"]
    assert "row 2 (length)" in result.err and "row 3 (mass)" in result.err


def test_a_late_failure_leaves_the_old_output(run, refusal, penguins, monkeypatch):
    run(f"{FIT} --x sex")
    monkeypatch.setattr(formats, "CHUNK_CELLS", 500)
    penguins.loc[300, "sex"] = "unknown"
    penguins.to_csv("new.csv")
    Path("out.csv").write_text("old")
    assert "row 302: the fit never saw 'unknown'" in refusal("predict m.qtr new.csv -o out.csv")
    assert Path("out.csv").read_text() == "old"


def test_levels_without_covariates(run, penguins):
    report = run(f"{FIT} --level 0.5,0.9 --no-calibrate").out
    alone = table(run("predict m.qtr").out)
    volumes = qt.load("m.qtr").predict_region().volume()
    np.testing.assert_allclose(alone[["volume_0.5", "volume_0.9"]], [volumes])
    found = table(run("predict m.qtr p.csv").out)
    assert f"0.9, coverage of the fitted rows is {found['inside_0.9'].mean():.1%}" in report
    assert found[["inside_0.5", "inside_0.9"]].mean().tolist() == pytest.approx(
        [0.5, 0.9], abs=0.02
    )


def test_decimal_commas_come_back_as_they_went(run):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text("mass\n4000,5\n")
    found = table(run("predict m.qtr new.csv --decimal ,").out, sep=";", decimal=",")
    expected = qt.load("m.qtr").predict_region([[4000.5]]).volume()
    np.testing.assert_allclose(found[["mass", "volume"]], [[4000.5, *expected]])


def test_a_model_from_arrays_is_told_its_columns(run, refusal, penguins):
    X, Y = penguins["mass"].to_numpy(), penguins[["length", "depth"]].to_numpy()
    model = qt.EllipticalQuantile().fit(X, Y)
    qt.save(model, "m.qtr")
    assert "--x" in refusal("predict m.qtr p.csv")
    found = table(run("predict m.qtr p.csv --x mass --y length,depth").out)
    np.testing.assert_allclose(found["volume"], model.predict_region(X).volume())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("p.csv", ["mass = 3300, 90%", "mass = 4050, 90%", "sex = male"]),
        ("--at Sex=male,female --at mass=4000", ["sex = female, 90%", "mass = 4000"]),
        ("", ["mass = 4207.06, 90%", "sex = female"]),
    ],
)
def test_plot(arguments, words, run, penguins):
    run(f"{FIT} --x mass,sex")
    run(f"plot m.qtr {arguments} -o figure.svg")
    drawing = Path("figure.svg").read_text(encoding="utf-8")
    assert [word for word in ["length", *words] if f"<!-- {word} -->" not in drawing] == []


def test_plot_refuses_values_that_the_model_cannot_take(run, refusal):
    run(f"{FIT} --x mass,sex")
    assert "covariates are ['mass', 'sex']" in refusal("plot m.qtr --at age=3 -o a.png")
    assert "takes numbers" in refusal("plot m.qtr --at mass=heavy -o a.png")
    assert "['female', 'male']" in refusal("plot m.qtr --at sex=1 -o a.png")
