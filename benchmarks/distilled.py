"""The distilled model beside the stack of another installation, and beside a spline flow.

    python -m benchmarks.distilled --data DIR --python OTHER/bin/python [--flow FLOWS/bin/python]

Each fit runs in a process of its own, and times are processor time on one thread. The flow's
interpreter needs torch and zuko, as in benchmarks.flows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt

TABLES = ["budget_uk", "livertests", "seoul_bias", "taxi", "vic_elec"]
MOST_ROWS, MEASURED_ROWS, TIMED_ROWS = 12_000, 1000, 2000
TIMES = ["fit", "contains", "centile", "bounds and volume", "one row"]


def read(path):
    """Return half of the rows to fit to, a quarter to calibrate on, and a quarter to test."""
    table = pd.read_csv(path).sample(frac=1, random_state=0)[:MOST_ROWS]
    cuts, split = [len(table) // 2, 3 * len(table) // 4], {}
    for side in "XY":
        parts = np.split(table.filter(regex=f"^{side.lower()}_").to_numpy(float), cuts)
        split |= dict(
            zip([f"{side}_train", f"{side}_calibration", f"{side}_test"], parts, strict=True)
        )
    return split


def seconds(function, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def in_onnx(model, X, Y):
    """Return the seconds for one row, and the largest error of a centile."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        qt.export(model, path := Path(folder) / "model.onnx")
        session = onnxruntime.InferenceSession(path, options)
    columns = dict(zip((i.name for i in session.get_inputs()), np.c_[X, Y].T.copy(), strict=True))
    row = {name: column[:1] for name, column in columns.items()}
    error = np.abs(session.run(None, columns)[0] - model.centile(X, Y)).max()
    return {"one row": seconds(lambda: session.run(None, row), 200), "ONNX's error": error}


def measure(path, name):
    split, rng = read(path), np.random.default_rng(0)
    density = qt.StackedDensity(keep_rows=False) if name == "row-free" else name
    fit = qt.SuperlevelQuantile(density=density, n_jobs=1)
    fit.fit(split["X_train"][:300], split["Y_train"][:300])  # Loads the compiled kernels.
    found = {"fit": seconds(lambda: fit.fit(split["X_train"], split["Y_train"]), 1)}
    model = qt.Conformal(fit, prefit=True).fit(split["X_calibration"], split["Y_calibration"])
    X, Y = split["X_test"], split["Y_test"]
    inside = model.predict_region(X).contains(Y)
    fifths = np.array_split(inside[X[:, 0].argsort(kind="stable")], 5)
    found |= {
        "log volume": model.predict_region(X[:MEASURED_ROWS]).log_volume().mean(),
        "worst fifth": min(map(np.mean, fifths)),
        "conditional error": float(qt.metrics.conditional_error(inside, X, 0.9)),
    }
    # Equal rows would be answered once.
    X, Y = (np.resize(values, (TIMED_ROWS, values.shape[1])) for values in (X, Y))
    X = X * rng.normal(1, 1e-6, X.shape)

    def describe():
        region = model.predict_region(X)
        return region.bounds(), region.volume()

    found["contains"] = seconds(lambda: model.predict_region(X).contains(Y)) / TIMED_ROWS
    found["centile"] = seconds(lambda: model.centile(X, Y)) / TIMED_ROWS
    found["bounds and volume"] = seconds(describe) / TIMED_ROWS
    found["one row"] = seconds(lambda: model.predict_region(X[:1]).contains(Y[:1]), 20)
    return found | (in_onnx(model, X, Y) if name == "distilled" else {})


def flow_seconds(path, python):
    with tempfile.TemporaryDirectory() as folder:
        split = {key: rows[:TIMED_ROWS] for key, rows in read(path).items()}
        np.savez(saved := Path(folder) / "split.npz", **split)
        command = [python, Path(__file__).with_name("spline_flow.py"), saved]
        return json.loads(subprocess.check_output(command, text=True).splitlines()[0])["test"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--python", required=True, help="the other installation's interpreter")
    parser.add_argument("--flow", help="an interpreter with torch and zuko")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options, rows = parser.parse_args(), {}
    single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(python, path, name):
        command = [python, "-P", __file__, "measure", path, name]
        return pd.Series(json.loads(subprocess.check_output(command, env=single)))

    for table in options.tables:
        path = options.data / f"{table}.csv"
        ours, free = (run(sys.executable, path, name) for name in ("distilled", "row-free"))
        stack = run(options.python, path, "stacked")
        rows[table] = row = dict((stack / ours)[TIMES]) | {"fit": ours["fit"] / stack["fit"]}
        if options.flow:
            row["against the flow"] = flow_seconds(path, options.flow) / ours["contains"]
        row["volume"] = np.exp(ours["log volume"] - stack["log volume"])
        row["row-free volume"] = np.exp(free["log volume"] - stack["log volume"])
        row |= {f"{key}, µs": 1e6 * ours[key] for key in TIMES[1:]}
        row |= {f"Δ {key}": (ours - stack)[key] for key in ("worst fifth", "conditional error")}
        row["Δ ONNX"] = ours["ONNX's error"]
        print(table, {key: round(float(value), 3) for key, value in row.items()}, file=sys.stderr)
    found = pd.DataFrame(rows)
    differences = found.index.str.startswith("Δ")
    found["mean"] = found.mean(axis=1).where(
        differences, np.exp(np.log(found.abs() + 1e-300).mean(axis=1))
    )
    print(found.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        warnings.simplefilter("ignore")
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main()
