"""Calibrated 90% regions of the stack on short tables, over those of one Gaussian mixture.

    python -m benchmarks.short_tables --data DIR [--folds] [TABLE ...]

The mixture is the better of the protocol's two, of the responses and of their logarithms. `--folds`
compares the default, which cross-fits, with one split, on 60 rows of each table.
"""

import argparse
from pathlib import Path

import numpy as np

import quantour as qt
from benchmarks.r_tables import UNTOUCHED_SHORT, load
from benchmarks.region_size import load_protocol, stacked
from benchmarks.timing import one_thread, print_table

TUNED = ("faithful", "penguins", "ISLR::Auto", "ISLR::Credit", "carData::Davis")
SPLITS, FOLD_SPLITS = 20, 5
FEW_ROWS, MEASURED_ROWS = 60, 10


def mixtures(protocol, X, Y, seed):
    """Yield the mean log volume and the coverage of each mixture."""
    rows = protocol.split(len(Y), seed)
    (X, _), (Z, scales) = (protocol.standardise(columns, rows[0]) for columns in (X, Y))
    for method, responses, unit in (protocol.gmm, Z, scales.prod()), (protocol.gmm_log, Y, 1):
        covered, logs, _ = method(X, responses, *rows, seed)
        yield logs[np.isfinite(logs)].mean() + np.log(unit), covered.mean()


def against_mixture(protocol, X, Y):
    """Return the mean log volume and the coverage of the stack, and of the better mixture."""
    results = [stacked(protocol, X, Y, seed) for seed in range(SPLITS)]
    ours = np.mean([[Y.shape[1] * r["mean_logvol"], r["coverage"]] for r in results], axis=0)
    theirs = np.mean([list(mixtures(protocol, X, Y, seed)) for seed in range(SPLITS)], axis=0)
    return ours, theirs[theirs[:, 0].argmin()]


def against_split(_, X, Y):
    """Return the same of the default calibration, and of one split."""

    def measure(n_folds, seed):
        old, new = np.split(np.random.default_rng(seed).permutation(len(Y)), [FEW_ROWS])
        at = (lambda rows: X[rows]) if X.shape[1] else (lambda _: None)
        model = qt.Conformal(qt.SuperlevelQuantile(density="stacked"), n_folds=n_folds)
        model.fit(at(old), Y[old])
        logs = model.predict_region(at(new[:MEASURED_ROWS])).log_volume()
        return np.mean(logs), model.predict_region(at(new)).contains(Y[new]).mean()

    return [np.mean([measure(k, s) for s in range(FOLD_SPLITS)], axis=0) for k in ("auto", None)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="files in DIR, or package::table")
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--folds", action="store_true", help="measure cross-fitting instead")
    args = parser.parse_args()
    protocol = load_protocol(args.data.resolve().parent / "region-size", args.data)

    def row(name):
        X, Y = load(protocol, name)
        ours, theirs = (against_split if args.folds else against_mixture)(protocol, X, Y)
        return (
            name,
            len(Y),
            *(f"{x:.3f}" for x in (np.exp(ours[0] - theirs[0]), ours[1], theirs[1])),
        )

    with one_thread(), qt.ignore_extrapolation():
        names = args.tables or (*TUNED, *UNTOUCHED_SHORT)
        print_table(["Table", "Rows", "Ratio", "Coverage", "The rival's"], map(row, names))


if __name__ == "__main__":
    main()
