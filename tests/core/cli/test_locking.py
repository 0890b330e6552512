import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.cli.locking import locked

COLUMNS = "--y y --predictions f --x day --method box --online"


@pytest.mark.parametrize(
    ("line", "last"), [("update link.qtr b.csv", 150), (f"fit old.csv {COLUMNS} -o m.qtr", 100)]
)
def test_a_run_waits_for_an_update_that_is_under_way(line, last, run):
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=150)
    days = pd.DataFrame({"day": dates, "f": rng.normal(size=150), "y": rng.normal(size=150)})
    days[:100].to_csv("old.csv")
    days[120:].to_csv("b.csv")
    run(f"fit old.csv {COLUMNS} -o m.qtr")
    Path("link.qtr").symlink_to("m.qtr")
    before, model = set(Path().iterdir()), qt.load("m.qtr")
    code = "import sys; from quantour.cli import main; sys.exit(main())"
    with locked(Path("m.qtr")):
        other = subprocess.Popen(
            [sys.executable, "-c", code, *line.split()], stderr=subprocess.PIPE, text=True
        )
        assert any("Waiting" in said for said in other.stderr)
        with qt.ignore_extrapolation():
            model.update(days[["day", "f"]][100:120], days[["y"]][100:120])
        qt.save(model, "m.qtr", keep_rows=True)
    other.communicate()
    assert other.returncode == 0 and set(Path().iterdir()) == before
    saved = qt.load("m.qtr")
    assert pd.Timestamp(saved.last_date_) == dates[last - 1]
    if last == 150:
        with qt.ignore_extrapolation():
            model.update(days[["day", "f"]][120:], days[["y"]][120:])
            bounds = [m.predict_region(days[["day", "f"]][-1:]).bounds() for m in (saved, model)]
        np.testing.assert_allclose(*bounds)
