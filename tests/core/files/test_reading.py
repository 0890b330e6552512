import os
import threading

import numpy as np
import pandas as pd
import pytest

from quantour.files import formats
from quantour.files.dialect import Dialect
from quantour.files.table import Table
from quantour.files.variables import Roles, name_gaps, numbered_as, read_training

CLEAN = "id,net pay,town\n007,1200.5,Köln\n008,-0.30000000000000004,Bonn\n009,3e2,Köln\n"
EXPECTED = {"net pay": [1200.5, -0.30000000000000004, 300], "town": ["Köln", "Bonn", "Köln"]}
ROLES = Roles(["net pay"], ["town"], [])


@pytest.fixture
def read(tmp_path):
    def read(content, roles=ROLES, **dialect):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_training(path, roles, Dialect(**dialect))

    return read


def column(*cells):
    return "y;x\n" + "".join(f"1;{cell}\n" for cell in cells)


XY = Roles(["y"], ["x"], [])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("Köln", '"Köln",').replace("007", '"two\nlines"'),
        CLEAN.replace("net pay,town", " Net\u00a0 Pay ,TOWN").replace("-0", "−0"),
        CLEAN.replace("net pay", "net_pay"),
        "\ufeff" + CLEAN,
        'Town\n"Pay, by town,\nof 5" pipes, in 2024\n\n' + CLEAN,
        "sep=;\nSurvey, wave 1, final, checked, v2;;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_files_as_people_save_them(content, read):
    assert read(content).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "dialect"),
    [
        (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not utf-8 text.*--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace(",", ":"), "no column 'net pay'.*--sep", {"sep": ":"}),
        (
            CLEAN.replace(",", ";").replace(".", ","),
            "row 2: '1200,5' has a decimal comma; give --decimal ','",
            {"decimal": ","},
        ),
        (CLEAN.replace("1200.5", '"1,200.5"'), "row 2.*--thousands ','", {"thousands": ","}),
    ],
)
def test_the_message_names_the_flag_that_mends_it(content, message, dialect, read):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **dialect).to_dict("list") == EXPECTED


def test_a_comma_before_three_digits_is_ambiguous(read):
    content = column("1,234", "2,000")
    with pytest.raises(ValueError, match="'1,234' is ambiguous.*--decimal.*--thousands"):
        read(content, XY)
    assert read(content, XY, decimal=",")["x"].tolist() == [1.234, 2]
    assert read(content, XY, thousands=",")["x"].tolist() == [1234, 2000]
    with pytest.raises(ValueError, match="'1,23' has a decimal comma"):
        read(column("1,23"), XY, thousands=",")
    with pytest.raises(ValueError, match="'1.234' is ambiguous"):
        read(column("1.234"), XY, decimal=",")


def test_one_column_of_decimal_commas(read):
    with pytest.raises(ValueError, match="row 2 has more cells.*--decimal"):
        read("y\n1,5\n2,5\n", Roles(["y"], [], []))
    assert read("y\n1,5\n2,5\n", Roles(["y"], [], []), decimal=",")["y"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "twelve", "3"], "column 'x', row 4: 'twelve' is not a number"),
        (["1", "0", "TRUE"], "row 4: 'TRUE'"),
        (["none"] * 9 + ["1", "2", "3"], "row 2: 'none'"),
        (["$5", "$6"], "row 2.*--categorical"),
        (["2024-01-02", "2024-01-03"], "row 2"),
        ([f"{i} kg" for i in range(30)], "row 2"),
        (["1", "1e999"], "row 3.*too large"),
        (["male", "Male", "male"], "row 3: 'Male' is spelt 'male' elsewhere"),
    ],
)
def test_a_stray_cell_never_makes_a_category(cells, message, read):
    with pytest.raises(ValueError, match=message):
        read(column(*cells), XY)


def test_what_is_a_label(read):
    assert read(column("18-24", "65+"), XY)["x"].tolist() == ["18-24", "65+"]
    assert read(column("TRUE", "false"), XY)["x"].tolist() == [1, 0]
    declared = read(column("01", "1", "NA"), Roles(["y"], ["x"], ["x"]))
    assert declared["x"].tolist() == ["01", "1", "NA"]


def test_missing_values_are_named_by_the_rows_of_a_spreadsheet(read):
    frame = read("Title\n\ny,x,unused\n1,a,\n\nNA,b,\n3,,\n,n/a,z\n", XY)
    assert name_gaps(frame) == "row 6 (y), row 7 (x), row 8 (y, x)"
    with pytest.raises(ValueError, match="negative at row 6"), numbered_as(frame.index):
        raise ValueError("sample_weight is negative at row 1.")


@pytest.mark.parametrize("extra", [",5", ",5,6"])
@pytest.mark.parametrize("row", range(4))
def test_a_row_that_spills_is_caught_anywhere_in_a_chunk(row, extra, read, monkeypatch):
    monkeypatch.setattr(formats, "CHUNK_CELLS", 4)
    lines = ["1,2" + extra * (i == row) for i in range(4)]
    with pytest.raises(ValueError, match=f"row {row + 3} has more cells"):
        read("\n".join(["Title", "y,x", *lines]), XY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("net pay,town\n\n", "no rows"),
        (CLEAN.replace("id", "Town ").replace("town", "TOWN"), "2 columns named 'town'"),
        (CLEAN.replace("town", "city"), r"no column 'town'; its columns are \['id'"),
        (CLEAN + "Total,1500,Bonn\n", "row 5 .'Total'. sums up"),
        (CLEAN.replace("008", '"008'), "row 3 opens a quote"),
    ],
)
def test_broken_tables(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_excel(tmp_path):
    path = tmp_path / "book.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="Cover")
        table = pd.DataFrame({"Net Pay": [1.5, "2", None], "town": ["a", "b", "c"]})
        table.to_excel(book, sheet_name="2023", startrow=2, startcol=1, index=False)
    for decimal in ".,":
        frame = read_training(path, ROLES, Dialect(decimal=decimal))
        np.testing.assert_array_equal(frame["net pay"], [1.5, 2, np.nan])
        assert name_gaps(frame) == "row 6 (net pay)"
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        table[:1].to_excel(book, sheet_name="2024")
    with pytest.raises(ValueError, match="give --sheet"):
        read_training(path, ROLES, Dialect())
    assert len(read_training(path, ROLES, Dialect(sheet="2024"))) == 1


def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "CHUNK_CELLS", 10)
    path = tmp_path / "data.parquet"
    frame = pd.DataFrame(EXPECTED).astype({"town": "category"})
    frame.assign(n=pd.array([1, None, 2**60 + 1]), ok=True, tags=[[1], [], None]).to_parquet(path)
    assert read_training(path, ROLES, Dialect()).to_dict("list") == EXPECTED
    chunks = list(Table(path, [], Dialect()).chunks())
    assert len(chunks) == 2
    assert pd.concat(chunks)[2].to_dict() == {1: "1", 2: "", 3: str(2**60 + 1)}


def test_whole_floats_in_parquet_make_the_same_labels_as_in_csv(tmp_path):
    frame = pd.DataFrame({"code": [3.0, 1.5, None, -2.0, 123456789012.0], "other": "a"})
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_csv(tmp_path / "data.csv", index=False)
    parquet, text = (
        pd.concat(Table(tmp_path / name, ["code"], Dialect()).chunks())[0].tolist()
        for name in ("data.parquet", "data.csv")
    )
    assert parquet == text == ["3.0", "1.5", "", "-2.0", "123456789012.0"]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "workbook"), ("a.parquet", "Parquet")])
def test_a_file_that_is_not_what_its_name_says(name, message, tmp_path):
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_training(tmp_path / name, ROLES, Dialect())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[f"Title\n{CLEAN}".encode()]).start()
    assert read_training(pipe, ROLES, Dialect()).to_dict("list") == EXPECTED


def test_an_accent_is_the_same_however_it_is_encoded(read):
    assert read(CLEAN.replace("ö", "o\u0308", 1)).to_dict("list") == EXPECTED
