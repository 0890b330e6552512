"""The size of calibrated 90% regions from the stacked density, over that of the best baseline.

    python -m benchmarks.region_size --data DIR [--time|--growth|--cores] [TABLE ...]

The protocol folder holds baselines.py, which loads and splits the tables and defines the five
baselines, and baselines.csv, their recorded results. Seconds are processor time on one thread.
"""

import argparse
import contextlib
import importlib.util
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks import r_tables
from benchmarks.timing import one_thread, print_table

LARGE = 3000
GROUPS = {"tuned": r_tables.TUNED, "untouched": r_tables.UNTOUCHED}
HEADER = [
    "Table",
    "Rows",
    "Best baseline",
    "Ratio",
    "Without rows",
    "Coverage",
    "Worst fifth",
    "Baseline's",
    "Empty",
]


def load_protocol(folder, data):
    """Import baselines.py, and point it at the data."""
    sys.dont_write_bytecode = True
    spec = importlib.util.spec_from_file_location("baselines", folder / "baselines.py")
    protocol = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(protocol)
    load = protocol.load

    def load_from_data(name):
        # The protocol joins the name to its own data folder, which an absolute path replaces.
        return load(str(data.resolve() / name))

    protocol.load = load_from_data
    return protocol


def stacked(protocol, X, Y, seed, keep_rows=True):
    """Fit, calibrate and measure on one split, by the protocol's own metrics."""
    train, calibration, test = protocol.split(len(Y), seed)

    def data(rows):
        return (X[rows], Y[rows]) if X.shape[1] else (Y[rows],)

    start = time.process_time()
    density = qt.StackedDensity(keep_rows=keep_rows, random_state=seed)
    model = qt.SuperlevelQuantile(level=protocol.LEVEL, density=density, random_state=seed)
    model = qt.Conformal(estimator=model.fit(*data(train)), prefit=True).fit(*data(calibration))
    seconds = time.process_time() - start
    with qt.ignore_extrapolation():
        region = model.predict_region(X[test] if X.shape[1] else None)
    covered, log_volumes = region.contains(Y[test]), np.broadcast_to(region.log_volume(), len(test))
    return protocol.metrics(covered, log_volumes, Y.shape[1], X[test]) | {"seconds": seconds}


def baselines(protocol, name, X, Y, seed):
    """Yield the baselines' results. The last, the log mixture, fails where a median is zero."""
    with contextlib.suppress(ValueError):
        yield from protocol.run(name, X, Y, seed)


def compare(protocol, recorded, name, seeds, timed):
    """Return one table's results. Baselines that are not recorded are run."""
    X, Y = r_tables.load(protocol, name)
    rivals = recorded[(recorded.dataset == name) & recorded.seed.isin(seeds)]
    missing, baseline_seconds = rivals.seed.nunique() < len(seeds), np.nan
    if missing or timed:
        start, splits = time.process_time(), seeds if missing else seeds[:1]
        fresh = pd.DataFrame(
            [row for seed in splits for row in baselines(protocol, name, X, Y, seed)]
        )
        baseline_seconds = (time.process_time() - start) / len(splits)
        rivals = fresh if missing else rivals
    ours = pd.DataFrame([stacked(protocol, X, Y, seed) for seed in seeds]).mean()
    without = np.mean([stacked(protocol, X, Y, seed, False)["mean_logvol"] for seed in seeds])
    sizes = rivals.groupby("method").mean_logvol.mean()
    return dict(
        ours,
        name=name,
        rows=len(Y),
        best=sizes.idxmin(),
        their_worst=rivals.worst_bin_cov[rivals.method == sizes.idxmin()].mean(),
        ratio=np.exp(Y.shape[1] * (ours.mean_logvol - sizes.min())),
        without_rows=np.exp(Y.shape[1] * (without - ours.mean_logvol)),
        box_ratio=np.exp(Y.shape[1] * (ours.mean_logvol - sizes["box"])),
        baseline_seconds=baseline_seconds,
    )


def growth():
    """Yield the seconds to fit and calibrate on simulated tables of 10 covariates, 3 responses."""
    rng = np.random.default_rng(0)
    for n in (10**4, 10**5, 10**6):
        X, noise = rng.standard_normal((n, 10)), rng.standard_normal((n, 3))
        Y = np.sin(X[:, :3] + X[:, 1:2]) + 0.3 * np.exp(0.3 * X[:, :1]) * noise
        start = time.process_time()
        qt.Conformal(estimator=qt.SuperlevelQuantile(density="stacked"), random_state=0).fit(X, Y)
        yield f"{n:,}", f"{time.process_time() - start:.0f}"


def cores(protocol, name):
    """Return the seconds to fit a table's first split on one core, and the gain from a second."""
    X, Y = protocol.load(name)
    train, seconds = protocol.split(len(Y), 0)[0], []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        model = qt.SuperlevelQuantile(density="stacked", n_jobs=n_jobs)
        model.fit(X[train] if X.shape[1] else None, Y[train])
        seconds.append(time.perf_counter() - start)
    return name, f"{len(train):,}", f"{seconds[0]:.1f}", f"{seconds[0] / seconds[1]:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="default: the protocol's nine")
    parser.add_argument("--group", choices=GROUPS, help="tables from R packages instead")
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    parser.add_argument("--protocol", type=Path, help="default: DATA/../region-size")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--time", action="store_true", help="time the baselines on the first split")
    parser.add_argument("--growth", action="store_true", help="time up to a million rows instead")
    parser.add_argument("--cores", action="store_true", help="time one core and two instead")
    args = parser.parse_args()
    folder = args.protocol or args.data.resolve().parent / "region-size"
    if not (folder / "baselines.py").is_file():
        parser.error(f"there is no baselines.py in {folder}; name its folder with --protocol")
    protocol, recorded = load_protocol(folder, args.data), pd.read_csv(folder / "baselines.csv")
    results = []

    def rows():
        for name in args.tables or GROUPS.get(args.group, protocol.DATASETS):
            r = compare(protocol, recorded, name, args.seeds, args.time)
            results.append(r)
            keys = "ratio", "without_rows", "coverage", "worst_bin_cov", "their_worst", "empty_frac"
            shares = [r[key] for key in keys]
            times = [r["seconds"], r["baseline_seconds"]]
            cells = [f"{x:.3f}" for x in shares] + [f"{x:.1f}" for x in times]
            yield [name, f"{r['rows']:,}", r["best"], *(c.replace("nan", "–") for c in cells)]

    warm_up = np.random.default_rng(0).standard_normal((400, 3))
    stacked(protocol, warm_up[:, :1], warm_up[:, 1:], 0)
    if args.cores:
        timings = (cores(protocol, name) for name in args.tables or protocol.DATASETS)
        print_table(["Table", "Rows to fit", "Seconds", "Gain from two cores"], timings)
        return
    with one_thread():
        if args.growth:
            print_table(["Rows", "Seconds"], growth())
            return
        print_table([*HEADER, "Seconds", "Five baselines, seconds"], rows())
    table = pd.DataFrame(results)
    logs = np.log(table[["ratio", "box_ratio", "without_rows"]])
    print(f"\nGeometric mean of the ratios: {np.exp(logs.ratio.mean()):.3f}")
    large = np.exp(logs.ratio[table.rows >= LARGE].mean())
    print(f"  on tables of {LARGE:,} rows or more: {large:.3f}")
    print(f"  over the box: {np.exp(logs.box_ratio.mean()):.3f}")
    print(f"Without the training rows, over with them: {np.exp(logs.without_rows.mean()):.3f}")
    print(f"Mean coverage in the worst fifth: {table.worst_bin_cov.mean():.3f}")
    print(f"  of the best baselines: {table.their_worst.mean():.3f}")


if __name__ == "__main__":
    main()
