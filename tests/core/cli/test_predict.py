import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import quantour as qt
from quantour.cli.saved import SavedModel

FIT = "fit p.csv --y length,depth -o m.qtr --method elliptical"


def table(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_the_answers_are_the_librarys_in_any_chunks(run, penguins, monkeypatch):
    run(f"{FIT} --x mass,sex")
    found = table(run("predict m.qtr p.csv").out)
    region = qt.load("m.qtr").predict_region(penguins)
    pd.testing.assert_frame_equal(found[penguins.columns], penguins, check_dtype=False)
    np.testing.assert_allclose(found[["length_lower", "depth_lower"]], region.bounds()[0], 1e-6)
    np.testing.assert_allclose(found[["length_upper", "depth_upper"]], region.bounds()[1], 1e-6)
    np.testing.assert_allclose(found["volume"], region.volume(), 1e-6)
    assert found["inside"].tolist() == region.contains(penguins).tolist()
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", 500)
    assert run("predict m.qtr p.csv -o out.tsv").out == ""
    pd.testing.assert_frame_equal(table(Path("out.tsv").read_text(), sep="\t"), found)


def test_cells_pass_through_as_text(run):
    run(f"{FIT} --x mass,sex")
    Path("new.csv").write_text("id;volume;SEX;Mass\n007;=1+1;Male;4e3\nNA;a,b;female;99999\n")
    result = run("predict m.qtr new.csv")
    header, first, second = result.out.splitlines()
    assert header.startswith("id,volume,SEX,Mass,") and header.endswith(
        "region_volume,extrapolated,problem"
    )
    assert first.startswith("007,'=1+1,Male,4e3,") and first.endswith(",false,")
    assert second.startswith('NA,"a,b",female,99999,') and second.endswith(",true,")
    assert "1 of 2 rows lie outside" in result.err


def test_a_missing_response_leaves_only_the_verdict_empty(run):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text("mass,length,depth\n4000,,17\n4000,42,17\n4000,90,17\n")
    result = run("predict m.qtr new.csv --drop-missing")
    assert [line.split(",")[-2] for line in result.out.split()] == ["inside", "", "true", "false"]
    assert table(result.out)["volume"].notna().all() and "row 2 (length)" in result.err


@pytest.mark.parametrize("chunk_cells", [8, 1000])
def test_bad_rows_name_their_cells_and_spare_the_others(chunk_cells, run, monkeypatch):
    run(f"{FIT} --x mass,sex")
    good = "4000,male,42,17"
    bad = {
        "<LOD,male,42,17": "column 'mass': '<LOD' is not a number",
        "1e999,male,42,17": "'1e999' is too large",
        "4000,other,42,17": "'other' at row 7",
        "4000,unknown,42,17": "'unknown' at row 9",
        "4000,male,long,17": "column 'length': 'long'",
        "4,000,male,42,17": "more cells",
        "4000": "too few cells to reach column 'sex'",
    }
    Path("new.csv").write_text("mass,sex,length,depth\n" + "".join(f"{good}\n{b}\n" for b in bad))
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", chunk_cells)
    result = run("predict m.qtr new.csv")
    found = table(result.out)
    volume = qt.load("m.qtr").predict_region({"mass": [4000], "sex": ["male"]}).volume()[0]
    np.testing.assert_allclose(found["volume"][::2], volume, 1e-6)
    assert found["problem"][::2].isna().all()
    assert found.loc[1::2, "length_lower":"inside"].isna().all(axis=None)
    assert [words in p for words, p in zip(bad.values(), found["problem"][1::2], strict=True)] == [
        True
    ] * 7
    assert "7 of 14 rows have no results" in result.err


def test_rows_whose_windows_are_empty(run):
    run(f"{FIT} --x mass --weighting epanechnikov --set weighting.bandwidth=600 --no-calibrate")
    masses = np.array([4000, 90000, 4100, 4200, 80000, 70000, 3900])
    pd.DataFrame({"mass": masses}).to_csv("new.csv", index=False)
    found = table(run("predict m.qtr new.csv").out)
    assert found["volume"].isna().tolist() == (masses > 9000).tolist()
    assert "bandwidth" in found["problem"][4] and "row 6" in found["problem"][4]


def test_an_error_that_names_no_row_is_traced_to_its_rows(run, penguins, monkeypatch):
    run(f"{FIT} --x mass")
    regions = SavedModel.regions

    def fussy(model, rows):
        if (rows["mass"] == 3750).any():
            raise qt.SolverError("No luck.")
        return regions(model, rows)

    monkeypatch.setattr(SavedModel, "regions", fussy)
    found = table(run("predict m.qtr p.csv").out)
    assert found["volume"].isna().tolist() == (penguins["mass"] == 3750).tolist()


def test_a_file_without_one_good_row_is_a_failure(run, refusal):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text("mass\nheavy\nlight\n")
    Path("out.csv").write_text("old")
    assert "row 2, column 'mass': 'heavy'" in refusal("predict m.qtr new.csv -o out.csv")
    assert Path("out.csv").read_text() == "old"


def test_labels_that_a_spreadsheet_has_respelt(run, penguins):
    penguins.assign(code=np.where(penguins["sex"] == "male", "007", "010")).to_csv("p.csv")
    run(f"{FIT} --x code --categorical code")
    Path("new.csv").write_text("code\n007\n7\n7.0\n10\n")
    volumes = table(run("predict m.qtr new.csv").out)["volume"]
    assert volumes[0] == volumes[1] == volumes[2] != volumes[3]


def test_a_workbooks_cells_come_out_as_they_were_shown(run):
    run(f"{FIT} --x mass")
    book = openpyxl.Workbook()
    book.active.append(["id", "share", "day", "note", "mass"])
    values = [7, 0.12, datetime.datetime(2024, 1, 31), "=1+1", 4000.25]
    codes = ["000", "0%", "dd/mm/yyyy", "@", "0"]
    book.active.append(values)
    for cell, code in zip(book.active[2], codes, strict=True):
        cell.number_format = code
    book.active["D2"].data_type = "s"
    book.save("new.xlsx")
    assert "\n007,12%,31/01/2024,'=1+1,4000.25," in run("predict m.qtr new.xlsx").out
    run("predict m.qtr new.xlsx -o out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active[2][:5]
    assert [cell.value for cell in cells] == values and cells[3].data_type == "s"
    assert [cell.number_format for cell in cells] == codes


def test_text_stays_text_in_a_workbook(run):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text("id,=A1,mass\n007,=1+1,4000.50\n123,a\x1bb,heavy\n")
    expected = table(run("predict m.qtr new.csv").out)
    run("predict m.qtr new.csv -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [row[:3] for row in sheet.values] == [
        ("id", "=A1", "mass"),
        ("007", "=1+1", 4000.5),
        ("123", "a b", "heavy"),
    ]
    assert sheet["B1"].data_type == sheet["B2"].data_type == "s"
    assert [cell.value for cell in sheet["H"]] == ["volume", expected["volume"][0], None]


@pytest.mark.parametrize("name", ["out.csv.gz", "out.csv.zip"])
def test_the_output_is_compressed_if_its_name_says_so(name, run):
    run(FIT)
    for _ in range(2):
        run(f"predict m.qtr p.csv -o {name}")
    pd.testing.assert_frame_equal(pd.read_csv(name), table(run("predict m.qtr p.csv").out))


def test_levels_without_covariates(run, penguins):
    assert "%" not in run(f"{FIT} --level 0.5,0.9 --no-calibrate").out
    alone = table(run("predict m.qtr").out)
    volumes = qt.load("m.qtr").predict_region().volume()
    np.testing.assert_allclose(alone[["volume_0.5", "volume_0.9"]], [volumes], 1e-6)
    found = table(run("predict m.qtr p.csv").out)
    assert found[["inside_0.5", "inside_0.9"]].mean().tolist() == pytest.approx(
        [0.5, 0.9], abs=0.02
    )


@pytest.mark.parametrize(
    ("text", "flags"), [("mass\n4000,5", "--decimal ,"), ("mass;a\n4000,5;b", "")]
)
def test_decimal_commas_come_back_as_they_went(text, flags, run):
    run(f"{FIT} --x mass")
    Path("new.csv").write_text(text)
    found = table(run(f"predict m.qtr new.csv {flags}").out, sep=";", decimal=",")
    expected = qt.load("m.qtr").predict_region([[4000.5]]).volume()
    np.testing.assert_allclose(found[["mass", "volume"]], [[4000.5, *expected]], 1e-6)


def test_a_model_from_arrays_is_told_its_columns(run, refusal, penguins):
    X, Y = penguins["mass"].to_numpy(), penguins[["length", "depth"]].to_numpy()
    model = qt.EllipticalQuantile().fit(X, Y)
    qt.save(model, "m.qtr")
    assert "--x" in refusal("predict m.qtr p.csv")
    found = table(run("predict m.qtr p.csv --x mass --y length,depth").out)
    np.testing.assert_allclose(found["volume"], model.predict_region(X).volume(), 1e-6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("p.csv", ["mass = 3650, 90%", "mass = 4300, 90%", "sex = male"]),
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


def test_gzip_records_the_outputs_own_name(run):
    """`gunzip -N` restores it."""
    run(FIT)
    run("predict m.qtr p.csv -o out.csv.gz")
    assert Path("out.csv.gz").read_bytes()[10:].startswith(b"out.csv\0")
