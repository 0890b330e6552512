"""Calibrated 90% regions of the stack, over those of each table's best outside method.

    python -m benchmarks.outside --data DIR

The protocol's folder holds outside.csv, the recorded results of flows, mixture networks and NGBoost
on its first split.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import quantour as qt
from benchmarks.region_size import load_protocol
from benchmarks.timing import one_thread, print_table

TEST_ROWS = 500


def log_volumes(protocol, name, level_set):
    X, Y = protocol.load(name)
    train, calibration, test = protocol.split(len(Y), 0)
    model = qt.SuperlevelQuantile(density="stacked", level_set=level_set).fit(X[train], Y[train])
    model = qt.Conformal(model, prefit=True).fit(X[calibration], Y[calibration])
    return model.predict_region(X[test[:TEST_ROWS]]).log_volume()


def taxi(protocol):
    """Return the coverage and the mean root volume, as Braun et al. (arXiv 2507.20941) measure."""
    from sklearn.preprocessing import quantile_transform

    X, Y = (
        quantile_transform(columns, output_distribution="normal", random_state=0)
        for columns in protocol.load("taxi")
    )
    order = np.random.default_rng(0).permutation(len(Y))
    train, calibration, test = np.split(order, [len(Y) * 8 // 10, len(Y) * 9 // 10])
    for level_set in "auto", "global":
        model = qt.SuperlevelQuantile(density="stacked", level_set=level_set)
        model = qt.Conformal(model.fit(X[train], Y[train]), prefit=True)
        region = model.fit(X[calibration], Y[calibration]).predict_region(X[test])
        size = np.exp(region.log_volume() / Y.shape[1]).mean()
        yield level_set, f"{region.contains(Y[test]).mean():.3f}", f"{size:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    data = parser.parse_args().data
    folder = data.resolve().parent / "region-size"
    protocol, logs = load_protocol(folder, data), {}
    best = pd.read_csv(folder / "outside.csv").groupby("dataset").min(numeric_only=True)
    with one_thread(), qt.ignore_extrapolation():
        for name, theirs in best.iterrows():
            even, least = (log_volumes(protocol, name, way) for way in ("auto", "global"))
            mean = logsumexp(least) - np.log(len(least))
            logs[name] = even.mean() - theirs["mean_logvol"], mean - theirs["log_meanvol"]
    logs["geometric mean"] = np.mean(list(logs.values()), axis=0)
    rows = [[name, *(f"{ratio:.2f}" for ratio in np.exp(pair))] for name, pair in logs.items()]
    print_table(["Table", "Typical volume", "Mean volume, with one threshold"], rows)
    with one_thread(), qt.ignore_extrapolation():
        print_table(["taxi, with level_set", "Coverage", "Mean root volume"], taxi(protocol))


if __name__ == "__main__":
    main()
