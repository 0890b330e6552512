"""Compare each solver's objective with an independent CVXPY model's, on real tables.

    python -m benchmarks.accuracy --data DIR

DIR holds CSV files whose responses start with ``y_``. Each is fitted at five levels, with and
without weights: its own ``w_`` column, or else log-normal ones.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.peer import cvxpy_ellipsoid
from benchmarks.timing import print_table

LEVELS, SOLVERS = [0.02, 0.1, 0.5, 0.9, 0.99], ["native", "clarabel", "scs"]
TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def worst_errors(table):
    Y, survey = table.filter(regex="^y_").to_numpy(float), table.filter(regex="^w_").to_numpy()
    weights = survey[:, 0] if survey.size else np.random.default_rng(0).lognormal(size=len(Y))
    errors = []
    for w in (None, weights):
        reference = [cvxpy_ellipsoid(Y, level, w, **TIGHT) for level in LEVELS]
        models = [qt.EllipticalQuantile(level=LEVELS, solver=solver) for solver in SOLVERS]
        errors.append([m.fit(Y, sample_weight=w).objective_ / reference - 1 for m in models])
    return [f"{error:.0e}" for error in np.abs(errors).max(axis=(0, 2))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("tables", nargs="*", help="their names; all by default")
    arguments = parser.parse_args()
    names = arguments.tables or sorted(path.stem for path in arguments.data.glob("*.csv"))
    tables = ((name, pd.read_csv(arguments.data / f"{name}.csv")) for name in names)
    rows = ([name, *worst_errors(t)] for name, t in tables if t.filter(regex="^y_").size)
    print_table(["table", *SOLVERS], rows)
