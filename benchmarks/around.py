"""Regions around a trained model, and bands, against what a user would otherwise do.

    python -m benchmarks.around --data DIR [--bands] [TABLE ...]

Regions are compared with one conformal ellipsoid of the errors, and bands with a calibrated box of
boosted quantile regressions. All are at level 0.9.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor

import quantour as qt
from benchmarks.timing import one_thread, print_table

TABLES = [
    "air",
    "births",
    "eustock",
    "households",
    "nhanes_growth",
    "penguins",
    "protein",
    "quakes",
]
MOST_ROWS, TEST_ROWS = 10_000, 500
PREDICTORS = {
    "forest": RandomForestRegressor(50, min_samples_leaf=3, max_features=0.5, random_state=0),
    "boosted": MultiOutputRegressor(HistGradientBoostingRegressor(random_state=0)),
}


def read(folder, name):
    table = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=0)[:MOST_ROWS]
    return table.filter(regex="^x_"), table.filter(regex="^y_")


def against_ellipsoid(predictor, predict, old, new, groups=None):
    """Return our typical volume over the ellipsoid's, and both coverages."""
    (X, Y), (X_new, Y_new) = old, new
    ours = qt.Conformal(qt.Around(predictor)).fit(X, Y, groups=groups).predict_region(X_new)
    errors = Y.to_numpy() - predict(X)
    # The ellipsoid's few parameters hardly overfit, so it may calibrate on every row.
    shape = qt.Ellipsoid(errors.mean(axis=0), np.linalg.inv(np.cov(errors.T)), kappa=1)
    rank = int(np.ceil(0.9 * (len(errors) + 1)))
    theirs = shape.expand(np.sort(shape.margin(errors))[rank - 1])
    inside = theirs.contains(Y_new.to_numpy() - predict(X_new))
    return gmean(ours.volume()) / theirs.volume(), ours.contains(Y_new).mean(), inside.mean()


def regions(folder, names):
    for name in names:
        X, Y = read(folder, name)
        first, second = len(X) * 2 // 5, len(X) * 4 // 5
        old, new = (
            (X[first:second], Y[first:second]),
            (X[second:][:TEST_ROWS], Y[second:][:TEST_ROWS]),
        )
        for kind, model in PREDICTORS.items():
            model.fit(X[:first], Y[:first])
            yield f"{name}, {kind}", *against_ellipsoid(model, model.predict, old, new)


def weather(folder):
    """Forecasts of Seoul's temperatures, with the last summer as the test."""
    table = pd.read_csv(folder / "seoul_bias.csv").dropna()
    columns, later = ["x_ldaps_tmax_lapse", "x_ldaps_tmin_lapse"], table["t_date"] >= "2017"
    old, new = (
        (part.filter(regex="^x_"), part.filter(regex="^y_"))
        for part in (table[~later], table[later])
    )
    found = against_ellipsoid(
        columns, lambda X: X[columns].to_numpy(), old, new, table["t_date"][~later]
    )
    return "seoul_bias, by date", *found


def bands(folder, names):
    boosted = HistGradientBoostingRegressor(loss="quantile", random_state=0)
    methods = qt.Band(qt.SuperlevelQuantile(density="stacked")), qt.BoxQuantile(regressor=boosted)
    for name in names:
        X, Y = read(folder, name)
        cut, widths, coverages = len(X) * 3 // 4, [], []
        for method in methods:
            region = qt.Conformal(method).fit(X[:cut], Y[:cut]).predict_region(X[cut:])
            widths.append((region.upper - region.lower).mean(axis=0))
            coverages.append(region.contains(Y[cut:]).mean())
        yield name, gmean(widths[0] / widths[1]), *coverages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--bands", action="store_true")
    parser.add_argument("tables", nargs="*", default=TABLES)
    options = parser.parse_args()
    with one_thread(), qt.ignore_extrapolation():
        rows = list((bands if options.bands else regions)(options.data, options.tables))
        mean = gmean([row[1] for row in rows])
        rows += [] if options.bands else [weather(options.data)]
    cells = [[name, *(f"{value:.3f}" for value in values)] for name, *values in rows]
    print_table(["Table", "Ratio", "Coverage", "Theirs"], cells)
    print(f"\nGeometric mean of the tables' ratios: {mean:.3f}")


if __name__ == "__main__":
    main()
