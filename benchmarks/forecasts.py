"""Online regions and bands for hourly paths, against running covariances with a tracked threshold.

    python -m benchmarks.forecasts --data DIR [--horizon HOURS] [--delay DAYS] [--totals]
    python -m benchmarks.forecasts --costs

Each day is forecast by a ridge regression on earlier days. The first year is history, and every
method then goes forward at level 0.9. Times are of the processor, on one thread.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import chi2
from sklearn.linear_model import Ridge

import quantour as qt
from benchmarks.releases import seconds
from benchmarks.timing import one_thread, print_table

SERIES = {
    "French prices": ("fr_prices", "y_price"),
    "Victorian demand": ("vic_elec", "y_demand"),
    "French load": ("fr_prices", "x_conso"),
    "Melbourne's temperature": ("vic_elec", "x_temperature"),
}
LEVEL, TRAINING, HISTORY, MEMORIES = 0.9, 120, 365, (0.97, 0.99, 0.997)


def point_forecasts(hours, horizon):
    """Return walk-forward forecasts from yesterday, a week ago and the weekday; and outcomes."""
    X, Y = qt.windows(hours, horizon, lags=[*range(1, 25), *range(145, 169)], step=24)
    X = np.hstack([X / hours[: 24 * TRAINING].std(), np.eye(7)[np.arange(len(X)) % 7]])
    unknown, weeks = (horizon - 1) // 24, range(TRAINING, len(X), 7)
    F = [Ridge(3).fit(X[: t - unknown], Y[: t - unknown]).predict(X[t : t + 7]) for t in weeks]
    return np.vstack(F), Y[TRAINING:]


def rival(errors, memory, band, delay):
    """Return the hits and the size of one running covariance's ellipsoids, or bands."""
    (n, m), start = errors.shape, HISTORY // 2
    covariances = [np.cov(errors[:start].T)] * delay
    for error in errors[: n - delay]:
        covariances.append(memory * covariances[-1] + (1 - memory) * np.outer(error, error))
    covariances = np.array(covariances)
    if band:
        deviations = np.sqrt(np.einsum("nii->ni", covariances))
        scores = np.log(np.abs(errors / deviations).max(axis=1))
    else:
        pulls = np.linalg.solve(covariances, errors[..., None])[..., 0]
        scores = np.log(np.abs(np.einsum("ni,ni->n", errors, pulls))) / 2
    past, later = scores[start : HISTORY + 1 - delay], scores[HISTORY:]
    limits, step = [np.quantile(past, LEVEL)] * delay, 0.3 * past.std()
    for t in range(len(later) - delay):
        limits.append(limits[-1] + step * (LEVEL - (later[t] <= limits[t])))
    if band:
        return later <= limits, 2 * np.mean(np.exp(limits) * deviations[HISTORY:].mean(axis=1))
    ball = qt.Ellipsoid(np.zeros(m), np.eye(m), 1).log_volume()
    stretch = np.linalg.slogdet(covariances[HISTORY:])[1].mean() / 2
    return later <= limits, np.exp(np.mean(limits) + (ball + stretch) / m)


def best_rival(errors, band, delay=1):
    return min((rival(errors, memory, band, delay) for memory in MEMORIES), key=lambda r: r[1])


def backtest(F, Y, band, delay=1):
    model = qt.Online(qt.Band(qt.Around()) if band else qt.Around(), level=LEVEL, delay=delay)
    return model.fit(F[:HISTORY], Y[:HISTORY]).backtest(F[HISTORY:], Y[HISTORY:])


def sizes(folder, horizon, delay):
    for name, (file, column) in SERIES.items():
        hours = pd.read_csv(folder / f"{file}.csv")[column].to_numpy(float)
        F, Y = point_forecasts(hours, horizon)
        for band in False, True:
            region = backtest(F, Y, band, delay)
            size = np.exp(region.log_volume().mean() / horizon)
            size = np.mean(region.upper - region.lower) if band else size
            ours, (theirs, other) = region.contains(Y[HISTORY:]), best_rival(Y - F, band, delay)
            worst = [pd.Series(hits).rolling(90).mean().min() for hits in (ours, theirs)]
            figures = size / other, ours.mean(), *worst
            yield name, "band" if band else "region", *(f"{value:.3f}" for value in figures)


def totals(folder):
    """Compare limits for the day's total and peak with a model of that number alone."""

    def limits(F, Y, of=None):
        model = qt.Online(qt.Band(qt.Around(), of=of), level=LEVEL).fit(F[:HISTORY], Y[:HISTORY])
        region = model.backtest(F[HISTORY:], Y[HISTORY:])
        return region.contains(Y[HISTORY:]).mean(), region.volume().mean()

    for name, (file, column) in SERIES.items():
        F, Y = point_forecasts(pd.read_csv(folder / f"{file}.csv")[column].to_numpy(float), 24)
        for of, reduce in ("sum", np.sum), ("max", np.max):
            coverage, width = limits(F, Y, of)
            alone = limits(*reduce([F, Y], axis=2, keepdims=True))[1]
            yield name, f"`{of}`", f"{coverage:.3f}", f"{width / alone:.2f}"


def autoregressions(n, m, seed=0):
    normals = np.random.default_rng(seed).normal(size=(n, m + 50))
    return lfilter([0.6], [1, -0.8], normals)[:, 50:]


def many_responses(m, seed):
    """Return a fit's time, its coverage, and its calibrated size per axis over the truth's."""
    Y, model = autoregressions(5300, m, seed), qt.SuperlevelQuantile()
    cost = seconds(lambda: model.fit(Y[:300]), 1)
    precision = np.linalg.inv(0.8 ** np.abs(np.subtract.outer(range(m), range(m))))
    truth = qt.Ellipsoid(np.zeros(m), precision, chi2.ppf(LEVEL, m)).log_volume()
    size = np.exp((qt.Conformal(model).fit(Y[:300]).predict_region().log_volume() - truth) / m)
    return cost, model.predict_region().contains(Y[300:]).mean(), size


def costs():
    F = 10 * autoregressions(20_000, 24, 1)
    Y, days = F + autoregressions(20_000, 24), slice(HISTORY + 1000)
    theirs = seconds(lambda: [best_rival((Y - F)[days], band) for band in (False, True)])
    for band in False, True:
        ours = seconds(lambda band=band: backtest(F[days], Y[days], band))
        task = f"Fit, and a backtest of 1,000 {'bands' if band else 'regions'}"
        yield task, f"{ours:.2f} s", f"{ours / theirs:.1f} times the rivals"
    for n in HISTORY, len(F):
        model = qt.Online(qt.Around()).fit(F[:300], Y[:300]).update(F[300:n], Y[300:n])
        cost = seconds(lambda model=model: [model.update(F[t], Y[t]) for t in range(40)]) / 40
        yield f"An update after {n:,} rows", f"{1e3 * cost:.1f} ms", ""
    for m in 50, 100, 200:
        cost, coverage, size = np.mean([many_responses(m, seed) for seed in range(10)], axis=0)
        result = f"covers {coverage:.2f}; calibrated, {size:.3f} of the truth per axis"
        yield f"SuperlevelQuantile(), 300 rows of {m} responses", f"{cost:.2f} s", result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--data", type=Path)
    task.add_argument("--costs", action="store_true")
    parser.add_argument("--horizon", type=int, default=24)
    parser.add_argument("--delay", type=int, default=1)
    parser.add_argument("--totals", action="store_true")
    options = parser.parse_args()
    with one_thread():
        if options.costs:
            print_table(["Task", "Time", "Result"], costs())
        elif options.totals:
            print_table(["Series", "`of`", "Coverage", "Width"], totals(options.data))
        else:
            header = ["Series", "Kind", "Size", "Coverage", "Worst 90 days", "The rival's"]
            print_table(header, sizes(options.data, options.horizon, options.delay))


if __name__ == "__main__":
    main()
