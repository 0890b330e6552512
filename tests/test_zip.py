"""The package runs from a zip file, as cluster jobs ship it."""

import os
import subprocess
import sys
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

PROGRAM = """
import quantour as qt

bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
model = qt.Conformal(qt.EllipticalQuantile(level=0.8)).fit(bills)
qt.export(model, "bills.html")
print(qt.__file__, model.predict_region().contains(bills).mean(), sep="\\n")
"""


def test_a_wheel_runs_without_being_unpacked(tmp_path):
    builder = WheelBuilder(str(Path(__file__).parents[1]))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    archive = Path(wheel).rename(tmp_path / "quantour.zip")
    env = os.environ | {"PYTHONPATH": str(archive), "XDG_CACHE_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=env)
    file, coverage = output.decode().splitlines()
    assert Path(file).is_relative_to(archive) and 0.7 < float(coverage) < 0.9
