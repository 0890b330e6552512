import datetime
import os
import threading

import numpy as np
import openpyxl
import pandas as pd
import pytest

from quantour.files.formats import open_table
from quantour.files.settings import Dialect, Roles
from quantour.files.variables import name_gaps, numbered_as, read_training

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


def cells_of(path):
    with open_table(path, [], Dialect()) as table:
        return [chunk.cells for chunk in table.chunks([])]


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
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("Bonn", "Bonn\0\0").rstrip(),
        CLEAN.replace("007", '"1 High St, Flat 2,\nLeeds, West Yorkshire, UK"'),
        CLEAN.replace("007", '6" tall').replace("009", '5"'),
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
        (CLEAN.replace("008", '"008'), "row 3 opens a quote.*--no-quotes", {"quotes": False}),
        (CLEAN.replace("008", '"a,1,b\nc"'), "row 3 opens a quote.*--quotes", {"quotes": True}),
        (CLEAN.replace(",", ":"), "no column 'net pay'.*--sep", {"sep": ":"}),
        (
            CLEAN.replace("1200.5", '"1200,5"').replace(
                "-0.30000000000000004", '"-0,30000000000000004"'
            ),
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


@pytest.mark.parametrize(
    "content",
    [
        "y;x\n1;1.500\n2;2.345\n",
        "y;x;other\n1;1.500;0,3\n2;2.345;0,4\n",
        "y\tx\tother\n1\t1.500\t0,3\n2\t2.345\t0,4\n",
        "y;x\n0,5;1.500\n2;2.345\n",
        "y,x\n1,1.500\n2,2.345\n3,987\n",
    ],
)
def test_points_that_may_lie_between_thousands(content, read):
    with pytest.raises(ValueError, match="row 2: '1.500' is ambiguous.*--thousands '.'"):
        read(content, XY)
    assert read(content, XY, thousands=".")["x"].tolist()[:2] == [1500, 2345]


@pytest.mark.parametrize(
    "content",
    [
        "y,x\n1,1.500",
        "y\tx\n1\t1.500",
        "y;x\n0.5;1.500",
        "y;x;z\n1;1.500;0.5",
        "y;x;z\n1;1,500;0,5",
    ],
)
def test_three_places_are_a_fraction_where_the_file_shows_it(content, read):
    assert read(content, XY)["x"].tolist() == [1.5]


@pytest.mark.parametrize("chunk_cells", [3, 6, 9, 1000])
@pytest.mark.parametrize(("opened", "closed"), [(0, 1), (1, 5), (2, 3), (4, 5)])
@pytest.mark.parametrize("line", ["{i},1,{note}", "{note},{i},1"])
def test_stray_quotes_swallow_no_rows(line, opened, closed, chunk_cells, read, monkeypatch):
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", chunk_cells)
    notes = {opened: '"about', closed: '6"'}
    lines = [line.format(i=i, note=notes.get(i, "")) for i in range(6)]
    content = "\n".join([line.format(i="y", note="note"), *lines])
    with pytest.raises(ValueError, match=f"row {opened + 2} opens a quote"):
        read(content, Roles(["y"], [], []))
    assert read(content, Roles(["y"], [], []), quotes=False)["y"].tolist() == [*range(6)]


def test_a_footnote_does_not_spoil_a_column(read):
    assert read("x,y\n1,1\n2,2\nSource: survey,\n", XY).dropna()["x"].tolist() == [1, 2]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(suffix, tmp_path):
    path = tmp_path / f"data.csv.{suffix}"
    pd.DataFrame(EXPECTED).to_csv(path, index=False, encoding="utf-8-sig")
    assert read_training(path, ROLES, Dialect()).to_dict("list") == EXPECTED
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read_training(path, ROLES, Dialect())


def test_dates_are_the_same_in_every_format(read, tmp_path):
    days = [pd.Timestamp("2024-01-02"), pd.NaT, pd.Timestamp("2024-03-01")]
    frame = pd.DataFrame({"y": [1, 2, 4], "x": days})
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.assign(x=frame["x"].dt.date).to_parquet(tmp_path / "b.parquet")
    found = [read_training(path, XY, Dialect()) for path in list(tmp_path.iterdir())]
    found.append(read(column("2024/1/2", "", "2024-03-01T00:00"), XY))
    with pytest.raises(ValueError, match="'02/01/2024' is not a date.*--date-format"):
        read(typed := column("02/01/2024", "NA", "01/03/2024"), XY)
    found.append(read(typed, XY, date_format="%d/%m/%Y"))
    assert [each["x"].tolist() for each in found] == [days] * 5


def test_identifiers_are_labels(read):
    for cells in [f"{i}f3a-{i}b" for i in range(30)], [f"123-45-67{i:02}" for i in range(30)]:
        assert read(column(*cells), XY)["x"].tolist() == cells


def test_a_workbooks_numbers_are_read_in_full(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["y", "x", datetime.time(1)])
    book.active.append([0.1234, 7])
    book.active["A2"].number_format, book.active["B2"].number_format = "0%", "000"
    book.save(path := tmp_path / "a.xlsx")
    frame = read_training(path, Roles(["y"], ["x"], ["x"]), Dialect())
    assert frame.to_dict("list") == {"y": [0.1234], "x": ["007"]}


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
        (["2024-01-02", "2024-01-03", "soon"], "row 4: 'soon' is not a date"),
        (["2024-01-02", "2024-02-30"], "row 3"),
        ([f"Jan {day}, 2024" for day in range(1, 30)], "row 2.*--date-format"),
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
    assert name_gaps(frame[["y"]]) == "row 6 (y), row 8 (y)" and "row 7 (x)" in name_gaps(frame)
    with pytest.raises(ValueError, match="negative at row 6"), numbered_as(frame.index):
        raise ValueError("sample_weight is negative at row 1.")


@pytest.mark.parametrize("extra", [",5", ",5,6"])
@pytest.mark.parametrize("row", range(4))
def test_a_row_that_spills_is_caught_anywhere_in_a_chunk(row, extra, read, monkeypatch):
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", 4)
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
        assert name_gaps(frame[ROLES.y]) == "row 6 (net pay)"
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        table[:1].to_excel(book, sheet_name="2024")
    with pytest.raises(ValueError, match="give --sheet"):
        read_training(path, ROLES, Dialect())
    assert len(read_training(path, ROLES, Dialect(sheet="2024"))) == 1


def test_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", 10)
    path = tmp_path / "data.parquet"
    frame = pd.DataFrame(EXPECTED).astype({"town": "category"})
    frame.assign(n=pd.array([1, None, 2**60 + 1]), ok=b"\xff", tags=[[1], [], None]).to_parquet(
        path
    )
    assert read_training(path, ROLES, Dialect()).to_dict("list") == EXPECTED
    chunks = cells_of(path)
    assert len(chunks) == 2
    assert pd.concat(chunks)[2].to_dict() == {1: "1", 2: "", 3: str(2**60 + 1)}


def test_whole_floats_in_parquet_make_the_same_labels_as_in_csv(tmp_path):
    frame = pd.DataFrame({"code": [3.0, 1.5, None, -2.0, 123456789012.0], "other": "a"})
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_csv(tmp_path / "data.csv", index=False)
    parquet, text = (
        pd.concat(cells_of(tmp_path / name))[0].tolist() for name in ("data.parquet", "data.csv")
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
