"""How much faster densities fit and answer than in another installation, such as a past release.

    python -m benchmarks.releases --data DIR --python OTHER/bin/python

Each table is timed in this installation and then in the other, in processor time on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt

TABLES = ["budget_uk", "eustock", "protein", "seoul_bias", "taxi"]
TRAINING_ROWS, QUERY_ROWS = 3000, 400


def seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def time_table(path, density):
    """Return the seconds to fit, and the microseconds a row for each question."""
    table = pd.read_csv(path).sample(frac=1, random_state=0)[: TRAINING_ROWS + QUERY_ROWS]
    X, Y = (table.filter(regex=f"^{side}_").to_numpy(float) for side in "xy")
    model, new, old = (
        qt.SuperlevelQuantile(density=density, n_jobs=1),
        *np.s_[:QUERY_ROWS, QUERY_ROWS:],
    )

    def describe():
        region = model.predict_region(X[new])
        return region.bounds(), region.volume()

    fit = seconds(lambda: model.fit(X[old], Y[old]), repeats=2)
    questions = (
        lambda: model.predict_region(X[new]).contains(Y[new]),
        lambda: model.centile(X[new], Y[new]),
        describe,
    )
    return [fit, *(1e6 * seconds(question) / QUERY_ROWS for question in questions)]


def main():
    from benchmarks.timing import print_table

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--python", required=True, help="the other installation's interpreter")
    options, rows = parser.parse_args(), []
    single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(python, table, density):
        command = [python, "-P", __file__, "time", options.data / f"{table}.csv", density]
        return json.loads(subprocess.check_output(command, env=single))

    for density in "stacked", "gibbs":
        times = [[run(p, t, density) for p in (sys.executable, options.python)] for t in TABLES]
        ours, theirs = np.exp(np.log(times).mean(axis=0))
        rows.append([f"`{density}`", *map("{:.3g} ({:.1f}×)".format, ours, theirs / ours)])
    print_table(["Density", "Fit, s", "`contains`, µs", "`centile`", "`bounds` and `volume`"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["time"]:
        warnings.simplefilter("ignore")
        print(json.dumps(time_table(*sys.argv[2:])))
    else:
        main()
