"""Size and speed of calibrated 90% regions, beside a spline flow in the same run.

    python -m venv flows && flows/bin/pip install torch zuko
    python -m benchmarks.flows --data DIR --python flows/bin/python [--save benchmarks/outside.csv]

Volumes are over those of each table's best outside method, as in benchmarks.outside.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.region_size import load_protocol
from benchmarks.timing import one_thread, print_table

TEST_ROWS = 500
OURS = {
    "stacked, even coverage": qt.SuperlevelQuantile(density="stacked"),
    "stacked, one threshold": qt.SuperlevelQuantile(density="stacked", level_set="global"),
    "ellipsoid": qt.EllipticalQuantile(),
}


def ours(split):
    for name, method in OURS.items():
        start = time.process_time()
        model = method.fit(split["X_train"], split["Y_train"])
        model = qt.Conformal(model, prefit=True).fit(split["X_calibration"], split["Y_calibration"])
        fitted = time.process_time()
        region = model.predict_region(split["X_test"])
        inside = region.contains(split["Y_test"])
        times = {"fit": fitted - start, "test": (time.process_time() - fitted) / len(inside)}
        yield times | {
            "method": name,
            "log_volumes": region.log_volume(),
            "coverage": inside.mean(),
        }


def theirs(split, python):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "split.npz", **split)
        command = [python, Path(__file__).with_name("spline_flow.py"), path]
        return map(json.loads, subprocess.check_output(command, text=True).splitlines())


def measure(protocol, best, python):
    for i, (table, least) in enumerate(best.items()):
        X, Y = protocol.load(table)
        train, calibration, test = protocol.split(len(Y), 0)
        parts = {"train": train, "calibration": calibration, "test": test[:TEST_ROWS]}
        split = {
            f"{k}_{part}": v[at] for part, at in parts.items() for k, v in [("X", X), ("Y", Y)]
        }
        if not i:
            list(ours(split))  # Loads the compiled kernels.
        for found in [*ours(split), *theirs(split, python)]:
            sizes = np.array(found["log_volumes"])
            yield {
                "method": found["method"],
                "table": table,
                "volume": np.exp(sizes[np.isfinite(sizes)].mean() - least),
                "test_us": 1e6 * found["test"],
                "fit_s": found["fit"],
                "coverage": found["coverage"],
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--python", required=True, help="an interpreter with torch and zuko")
    parser.add_argument("--save", type=Path, help="a CSV file for each table's figures")
    options = parser.parse_args()
    folder = options.data.resolve().parent / "region-size"
    best = pd.read_csv(folder / "outside.csv").groupby("dataset")["mean_logvol"].min()
    with one_thread(), qt.ignore_extrapolation():
        found = pd.DataFrame(measure(load_protocol(folder, options.data), best, options.python))
    if options.save:
        found.to_csv(options.save, index=False, float_format="%.3g")
    means = np.exp(np.log(found.set_index("method").drop(columns="table")).groupby("method").mean())
    rows = ([name, *(f"{x:.3g}" for x in row)] for name, row in means.iterrows())
    print_table(
        ["Method", "Typical volume", "µs to test a row", "Seconds to fit", "Coverage"], rows
    )


if __name__ == "__main__":
    main()
