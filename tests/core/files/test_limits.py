import openpyxl
import pandas as pd
import pytest

from quantour.files.number_formats import Formatted, shown
from quantour.files.settings import Condition, Dialect, Roles
from quantour.files.variables import at_limits, read_training

XY = Roles(["y"], ["x"], [])


@pytest.fixture
def read(tmp_path):
    def read(cells, suffix="csv", roles=XY, **dialect):
        table, path = pd.DataFrame({"x": range(len(cells)), "y": cells}), tmp_path / f"a.{suffix}"
        if suffix == "csv":
            table.to_csv(path, sep=";", index=False)
        else:
            (table.to_excel if suffix == "xlsx" else table.astype(str).to_parquet)(path)
        return read_training(path, roles, Dialect(**dialect))

    return read


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_limits_have_one_spelling_whatever_the_file(suffix, read):
    cells = [2.25, "<0.5", "< 0,5", ">100", "≤\u00a03", ">= −1e2", "<,25", 7.75, 1.5]
    found = read(cells, suffix)["y"].tolist()
    assert found == [2.25, "<0.5", "<0.5", ">100.0", "≤3.0", ">=-100.0", "<0.25", 7.75, 1.5]


def test_limits_follow_the_decimal_mark_and_show_it(read):
    assert read(["1,25", "<1,500", "<0.5"])["y"].tolist() == [1.25, "<1.5", "<0.5"]
    assert read(["1,250", "<0,5"])["y"].tolist() == [1.25, "<0.5"]
    assert read(["1,25", ">1.000"], thousands=".")["y"].tolist() == [1.25, ">1000.0"]
    assert read([1.125, ">1.000"], "xlsx", thousands=".")["y"].tolist() == [1.125, ">1000.0"]


@pytest.mark.parametrize(
    ("cells", "suffix", "fault"),
    [
        (["12", ">1.000"], "csv", "is ambiguous"),
        (["1,25", ">1.000"], "csv", "is ambiguous"),
        (["1.25", ">1,000"], "csv", "is ambiguous"),
        ([1.125, ">1.000"], "xlsx", "is ambiguous"),
        (["1", "<1e999"], "csv", "is too large"),
        *(
            (["1", cell], "csv", "is not a number")
            for cell in ("<LOD", "<", "<<3", "<3 mg", "<NA3")
        ),
    ],
)
def test_a_limit_that_is_unclear_is_refused(cells, suffix, fault, read):
    with pytest.raises(ValueError, match=f"'y', row 3: '{cells[1]}' {fault}"):
        read(cells, suffix)


def test_a_number_that_its_format_shows_as_a_limit_is_one(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for row, code in enumerate(['"<"0.0', r"\>\ General", '[<1]"low";0.0'], 2):
        book.active.append([row, 2.5])
        book.active.cell(row, 2).number_format = code
    book.save(tmp_path / "a.xlsx")
    assert read_training(tmp_path / "a.xlsx", XY, Dialect())["y"].tolist() == ["<2.5", ">2.5", 2.5]
    assert shown(Formatted(2.5, '"<"0.0'), ",") == "<2,5"


@pytest.mark.parametrize(
    ("sign", "value", "rows"),
    [
        ("<", "3", [0, 2]),
        ("<=", "3", [0, 1, 2, 3]),
        ("<", "2", [2]),
        (">", "0", [2, 3, 4]),
        (">", "9", [4]),
        (">", "10", []),
        ("=", "3", [3]),
        ("=", "<3", [0]),
        ("!=", "<3", [1, 2, 3, 4]),
    ],
)
def test_a_limit_meets_a_condition_if_all_its_values_do(sign, value, rows, read):
    cells, where = ["< 3,0", "≤3", "1,5", "3", ">9", ""], (Condition("y", sign, [value]),)
    if rows:
        assert read(cells, where=where)["x"].tolist() == rows
    else:
        with pytest.raises(ValueError, match="No row"):
            read(cells, where=where)


def test_a_total_that_passes_over_limits_is_found(read):
    numbers = [3.25, 8.5, 4.75, 6.125, 9.5, 5.25, 7.375] * 3
    with pytest.raises(ValueError, match="row 25 sums up the others"):
        read(["<3", *numbers, ">10", sum(numbers)])
    assert len(read([*numbers, "<3"])) == 22


def test_a_covariate_counts_as_its_limit_unless_it_has_classes(read):
    roles = Roles(["x"], ["y"], [])
    assert at_limits(read(["<0,5", "2", "4", "1"], roles=roles))["y"].tolist() == [0.5, 2, 4, 1]
    classes = ["<18", "18-65", ">65", "<18"]
    assert at_limits(read(classes, roles=roles))["y"].tolist() == classes
