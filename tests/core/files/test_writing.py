import csv
import io

import numpy as np
import pandas as pd
import pytest

from quantour.files.atomic import replacing
from quantour.files.writing import csv_bytes


def test_only_formulas_are_altered():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1"]
    harmless = ["007", "-1.5e-3", "+49 30 123", "-1,5", "-", "-inf", "a=b", 'say "a,b"', ""]
    table = pd.DataFrame({"=name": formulas + harmless, "n": -1.0})
    rows = list(csv.reader(io.StringIO(csv_bytes(table).decode())))
    assert [row[0] for row in rows] == [f"'{cell}" for cell in ["=name", *formulas]] + harmless
    assert rows[1][1] == "-1"


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_any_text_and_number_read_back_as_they_were(sep, decimal):
    rng = np.random.default_rng(0)
    text = ["a" + "".join(rng.choice(list('b ,;\t"\né\\'), 4)) for _ in range(300)]
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300)
    table = pd.DataFrame({'a,;\t"': text, "n": np.where(numbers > 1e9, np.nan, numbers)})
    header, *rows = csv.reader(io.StringIO(csv_bytes(table, sep, decimal).decode()), delimiter=sep)
    found = [(cell, float(number.replace(decimal, ".") or "nan")) for cell, number in rows]
    pd.testing.assert_frame_equal(pd.DataFrame(found, columns=header), table, check_exact=True)


def test_a_carriage_return_cannot_start_a_row():
    assert csv_bytes(pd.DataFrame({"a": ["x\r=1"]})) == b'a\n"x\n=1"\n'


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_permissions_and_links_survive(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "latest.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with replacing(link) as stream:
        stream.write(b"new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600
