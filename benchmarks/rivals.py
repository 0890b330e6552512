"""The classical rivals against R's quantreg, brute-force depth, and Qhull."""

import argparse
import io
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull, HalfspaceIntersection

import quantour as qt
from benchmarks.timing import median_seconds, one_thread, print_table

TABLES = ("households", "nhanes_growth", "births", "air", "budget_uk", "eustock", "protein")
LEVEL = 0.8

# Prints each side's mean check loss by the better of two methods, and the time of the faster.
QUANTREG = """
suppressMessages(library(quantreg))
arguments <- commandArgs(TRUE)
table <- as.matrix(read.csv(arguments[1])); m <- as.integer(arguments[2])
tail <- as.numeric(arguments[3])
w <- table[, 1]; Y <- table[, 1 + 1:m]; X <- cbind(1, table[, -(1:(m + 1))])
pivoted <- qr(X); X <- X[, pivoted$pivot[1:pivoted$rank]]
run <- function(method) c(sapply(c(1 - tail, tail), function(t) apply(Y, 2, function(y) {
  r <- y - X %*% suppressWarnings(rq.wfit(X, y, t, w, method = method))$coefficients
  sum(w * r * (t - (r < 0))) / sum(w)
})))
seconds <- c(system.time(a <- run("fn"))[3], system.time(b <- run("br"))[3])
cat(sprintf("%.17g", c(pmin(a, b), min(seconds))), sep = "\\n")
"""


def tukey_depths(data, points):
    """Return the least share of the (n, 2) data in a closed half-plane around each point."""
    depths = []
    for point in points:
        offsets = data - point
        # The emptiest half-plane begins just past the direction of some row.
        turns = np.outer(offsets[:, 0], offsets[:, 1]) - np.outer(offsets[:, 1], offsets[:, 0])
        depths.append(min((turns > 0).sum(axis=1).min(), (turns < 0).sum(axis=1).min()))
    return np.array(depths) / len(data)


def read(path):
    table = pd.read_csv(path)
    weights = table["w_survey"] if "w_survey" in table else pd.Series(np.ones(len(table)))
    return table.filter(regex="^x_"), table.filter(regex="^y_"), weights


def against_quantreg(path):
    X, Y, weights = read(path)
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "table.csv"), Path(folder, "peer.R")
        pd.concat([weights / weights.mean(), Y, X], axis=1).to_csv(table, index=False)
        script.write_text(QUANTREG)
        command = ["Rscript", script, table, str(Y.shape[1]), str((1 - LEVEL) / (2 * Y.shape[1]))]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    *objectives, peer = np.loadtxt(io.StringIO(printed))
    model = qt.BoxQuantile(level=LEVEL)
    ours = median_seconds(lambda: model.fit(X, Y, sample_weight=weights), 0.2)
    error = np.abs(model.objective_ / objectives - 1).max()
    return path.stem, len(Y), f"{error:.0e}", f"{1e3 * ours:.1f}", f"{1e3 * peer:.0f}"


def against_depth(n_directions):
    rng = np.random.default_rng(0)
    data, points = rng.uniform([-1, -2], [1, 2], (166, 2)), rng.uniform([-1, -2], [1, 2], (5000, 2))
    depths = np.arange(0.025, 0.4, 0.05)
    model = qt.DirectionalQuantile(level=1 - depths, n_directions=n_directions).fit(data)
    inside = model.predict_region().contains(points)
    deep = tukey_depths(data, points) >= depths[:, None]
    return n_directions, (inside & ~deep).sum(), (deep & ~inside).sum(), inside.size


def against_qhull(m):
    rng = np.random.default_rng(m)
    x = rng.random(2000)
    Y = (1 + x[:, None]) * rng.normal(size=(2000, m))
    region = qt.DirectionalQuantile(level=0.95).fit(x, Y).predict_region(x)

    def qhull(row):
        planes = np.column_stack([region.normals[row], -region.offsets[row]])
        corners = HalfspaceIntersection(planes, np.zeros(m)).intersections
        return ConvexHull(corners, qhull_options="QJ" if m > 3 else None).volume

    error = np.abs(region[:5].volume() / [qhull(row) for row in range(5)] - 1).max()
    ours, peer = median_seconds(region.volume, 0.2) / len(x), median_seconds(lambda: qhull(0), 0.2)
    return m, region.offsets.shape[1], f"{error:.0e}", f"{1e6 * ours:.1f}", f"{1e6 * peer:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of the real tables; needs R's quantreg")
    folder = parser.parse_args().data
    with one_thread():
        if folder:
            header = ["table", "rows", "objective differs by", "quantour, ms", "quantreg, ms"]
            print_table(header, (against_quantreg(folder / f"{name}.csv") for name in TABLES))
        header = ["directions", "wrongly inside", "wrongly outside", "tests"]
        print_table(header, map(against_depth, (20, 360, 3600)))
        header = ["responses", "faces", "volume differs by", "quantour, µs", "Qhull, µs"]
        print_table(header, map(against_qhull, (2, 3, 4, 5)))


if __name__ == "__main__":
    main()
