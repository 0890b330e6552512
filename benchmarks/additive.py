"""The additive density beside R's gamlss and mgcv, its cost, and the coverage of its intervals.

python -m benchmarks.additive [--data DIR [--sizes TABLE ...] | --scaling]

The race needs R with gamlss and mgcv, and the sizes need the protocol of region_size.
Seconds are processor time on one thread.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import quantour as qt
from benchmarks.region_size import load_protocol
from benchmarks.timing import one_thread, print_table

CENTILES = [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
LEVELS, ROWS, REPEATS = np.array([0.03, 0.5, 0.9]), 800, 100
CASES = ["straight", "smooth", "skewed", "weighted", "grouped"]


def timed_fit(density, rows, repeats=3):
    """Return a fit, and the least seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start, model = time.process_time(), qt.SuperlevelQuantile(density=density)
        model.fit(rows.drop(columns=["height", "weight"]), rows[["height", "weight"]])
        seconds.append(time.process_time() - start)
    return model, min(seconds)


def against_r(data):
    rows = pd.read_csv(data / "nhanes_growth.csv").iloc[:, :4]
    rows.columns = ["height", "weight", "age", "male"]
    ages = range(rows["age"].min(), rows["age"].max() + 1)
    grid = pd.DataFrame([(age, male) for male in (0, 1) for age in ages], columns=["age", "male"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("rows.csv", "grid.csv", "out.txt")]
        rows.to_csv(paths[0])
        grid.to_csv(paths[1])
        seconds = subprocess.check_output(["Rscript", Path(__file__).with_suffix(".R"), *paths])
        gamlss, mgcv = np.split(np.loadtxt(paths[2]).T, 2)

    def line(name, centiles, seconds):
        medians = centiles[CENTILES.index(0.5)].reshape(2, -1)
        fall = np.maximum.accumulate(medians, axis=1) - medians
        gaps = np.abs(centiles - gamlss), np.abs(centiles - mgcv), fall
        return name, *(f"{gap.max():.1f}" for gap in gaps), f"{seconds:.2f}"

    yield line("gamlss", gamlss, float(seconds))
    for density in "additive", "gibbs", "stacked":
        model, seconds = timed_fit(density, rows)
        yield line(f"`{density}`", model.predict_quantile(grid, "height", CENTILES), seconds)


def sizes(protocol, names):
    def log_volume(density, X, Y, seed):
        train, held, test = protocol.split(len(Y), seed)
        model = qt.SuperlevelQuantile(density=density, random_state=seed).fit(X[train], Y[train])
        calibrated = qt.Conformal(model, prefit=True).fit(X[held], Y[held])
        return calibrated.predict_region(X[test[:600]]).log_volume().mean()

    for name in names:
        X, Y = protocol.load(name)
        seeds = range(2 if len(Y) > 5000 else 3 if len(Y) > 900 else 6)
        gaps = [log_volume("additive", X, Y, s) - log_volume("stacked", X, Y, s) for s in seeds]
        yield name, f"{np.exp(np.mean(gaps)):.2f}"


def scaling():
    for n in 3000, 30_000, 300_000:
        yield f"{n:,}", f"{timed_fit('additive', qt.datasets.children(n))[1]:.2f}"


def respond(case, X, errors):
    x, group = X.T
    if case == "straight":
        return x + 0.15 * group + errors
    return np.sin(5 * x) + group * np.cos(4 * x) + 0.5 * np.exp(0.8 * x - 0.2 * group) * errors


def covered(case, rng):
    """Return the shares of 90% intervals that hold the curves, the steps and the groups' gaps."""
    law = stats.gamma(6, -(6**0.5), 6**-0.5) if case == "skewed" else stats.norm()
    X, errors = np.c_[rng.random(ROWS), rng.random(ROWS) < 0.5], law.rvs(ROWS, random_state=rng)
    weights = rng.lognormal(0, 0.8, ROWS) if case == "weighted" else None
    groups = np.arange(ROWS) // 5 if case == "grouped" else None
    if groups is not None:
        X[:, 1], errors = X[groups, 1], (errors + rng.normal(size=ROWS)[groups]) / 2**0.5
    model = qt.SuperlevelQuantile(density="additive")
    model.fit(X, respond(case, X, errors), weights, groups)
    at = np.linspace(0.03, 0.87, 8)
    grid = np.array([(x + step, group) for step in (0, 0.1) for group in (0, 1) for x in at])

    def summaries(q):
        return np.hstack([q[:, :16], q[:, 16:] - q[:, :16], q[:, 8:16] - q[:, :8]])

    found = qt.inference.posterior(
        model, lambda fit: summaries(fit.predict_quantile(grid, level=LEVELS))
    )
    truth = summaries(respond(case, grid, law.ppf(LEVELS)[:, None]))
    lower, upper = found.interval(0.9)
    return [part.mean() for part in np.hsplit((lower < truth) & (truth < upper), [16, 32])]


def coverage():
    for case in CASES:
        shares = [covered(case, rng) for rng in np.random.default_rng(0).spawn(REPEATS)]
        yield case, *(f"{share:.2f}" for share in np.mean(shares, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--sizes", nargs="+", metavar="TABLE")
    arguments = parser.parse_args()
    with one_thread(), qt.ignore_extrapolation():
        if arguments.sizes:
            protocol = load_protocol(arguments.data.parent / "region-size", arguments.data)
            print_table(["Table", "Over the stack"], sizes(protocol, arguments.sizes))
        elif arguments.data:
            header = ["Method", "From gamlss", "From mgcv", "Fall of the median", "Seconds"]
            print_table(header, against_r(arguments.data))
        elif arguments.scaling:
            print_table(["Rows", "Seconds"], scaling())
        else:
            print_table(["Truth", "Centiles", "Steps in x", "Gaps between groups"], coverage())
