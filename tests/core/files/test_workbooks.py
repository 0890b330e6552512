import zipfile

import openpyxl
import pandas as pd
import pytest

from quantour.files.settings import Condition, Dialect, Roles
from quantour.files.variables import read_training

XY = Roles(["y"], ["x"], [])


@pytest.fixture
def read(tmp_path):
    def read(rows, merged=(), edits=(), roles=XY, **dialect):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for area in merged:
            book.active.merge_cells(area)
        book.save(tmp_path / "draft.xlsx")
        path = tmp_path / "a.xlsx"
        with zipfile.ZipFile(tmp_path / "draft.xlsx") as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                content = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
                for edit in edits:
                    content = content.replace(*edit)
                new.writestr(name, content)
        return read_training(path, roles, Dialect(**dialect))

    return read


def test_an_index_that_pandas_merges_is_read_in_every_row(tmp_path):
    table = pd.DataFrame({"x": [*"aaabbc"], "z": [1, 1, 2, 2, 2, 2], "y": range(6)})
    table.assign(n=range(6)).set_index(["x", "z", "n"]).to_excel(path := tmp_path / "a.xlsx")
    found = read_training(path, Roles(["y"], ["x", "z"], []), Dialect())
    assert found.to_dict("list") == table.to_dict("list")


def test_merged_titles_headers_and_footnotes_stay_in_place(read):
    rows = [["x"], ["x", "Outcomes"], [None, "y", "z"], ["a", 1, 2], [None, 3], [None, 5, 6], ["n"]]
    merged = ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5", "A7:C9"]
    found = read(rows, merged, roles=Roles(["y", "z"], ["x"], []))
    assert found.astype(object).fillna("").T.to_dict("list") == {
        4: [1, 2, "a"],
        5: [3, 3, "a"],
        6: [5, 6, ""],
        7: ["", "", "n"],
    }


FORMULAS = [["y", "x", "z"], [1, 2, 3], [4, "=A3+1", 6]]
CALCULATED = (b'fullCalcOnLoad="1"', b"")


@pytest.mark.parametrize("edits", [[], [CALCULATED], [(b"<v />", b"<v>0</v>")]])
def test_a_formula_without_a_value_is_refused_where_it_is_used(edits, read):
    with pytest.raises(ValueError, match="column 'x', row 3: the formula has no stored value"):
        read(FORMULAS, edits=edits)
    assert len(read(FORMULAS, edits=edits, roles=Roles(["y"], ["z"], []))) == 2
    assert len(read(FORMULAS, edits=edits, where=(Condition("z", "=", ["3"]),))) == 1


@pytest.mark.parametrize(
    ("edits", "value"),
    [
        ([(b"<v />", b"<v>5</v>")], 5),
        ([(b"<v />", b"<v>0</v>"), CALCULATED], 0),
        ([(b'r="B3"', b'r="B3" t="str"')], -1),
    ],
)
def test_a_formulas_stored_value_is_read(edits, value, read):
    assert read(FORMULAS, edits=edits)["x"].fillna(-1).tolist() == [2, value]


def test_a_wrong_name_is_refused_before_the_rows_are_read(read):
    rows, damage = [["y", "z"], *[[1, 2]] * 2000], (b'<row r="2001"', b"<row <")
    with pytest.raises(ValueError, match="no column 'x'"):
        read(rows, edits=[damage])
    with pytest.raises(ValueError, match="not an .xlsx workbook"):
        read(rows, edits=[damage], roles=Roles(["y"], [], []))
