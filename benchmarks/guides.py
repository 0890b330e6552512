"""Each guide's job on a real table, beside the simple method of its field.

    python -m benchmarks.guides --data DIR

The growth chart is in benchmarks.additive.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold

import quantour as qt

LEVELS = [0.1, 0.5, 0.9]


def sides(table):
    return table.filter(regex="^x_"), table.filter(regex="^y_")


def livertests(table, seed):
    """Yield the shares flagged of held-out donors and of patients, in each of five folds."""
    X, Y = sides(table)
    healthy, ill = np.flatnonzero(table.label_patient == 0), np.flatnonzero(table.label_patient)
    for fit, held in KFold(5, shuffle=True, random_state=seed).split(healthy):
        known, inside = (X.iloc[healthy[fit]], Y.iloc[healthy[fit]]), {}
        density = qt.SuperlevelQuantile(level=0.95)
        for name, model in ("region", density), ("band", qt.Band(density)):
            model = qt.Conformal(model, confidence=0.9, random_state=seed).fit(*known)
            inside[name] = model.predict_region(X).contains(Y)
        for name, tail in ("95% intervals", 0.025), ("Bonferroni's intervals", 0.025 / Y.shape[1]):
            by_sex = known[1].groupby(known[0].x_male)
            lower, upper = (by_sex.quantile(p).to_numpy()[X.x_male] for p in (tail, 1 - tail))
            inside[name] = ((lower <= Y) & (upper >= Y)).all(axis=1).to_numpy()
        for name, each in inside.items():
            yield name, {"donors": 1 - each[healthy[held]].mean(), "patients": 1 - each[ill].mean()}


def seoul_bias(table, seed):
    """Fit to four summers, and yield the coverage and the typical area in the fifth."""
    (X, Y), past = sides(table), table.t_date < "2017"
    forecasts = ["x_ldaps_tmax_lapse", "x_ldaps_tmin_lapse"]
    forest = RandomForestRegressor(30, min_samples_leaf=5, max_features=0.3)
    for name, predictor in ("around the forecasts", forecasts), ("around a forest", forest):
        model = qt.Conformal(qt.Around(predictor), random_state=seed).fit(X[past], Y[past])
        regions = model.predict_region(X[~past])
        area = np.exp(regions.log_volume().mean())
        yield name, {"coverage": regions.contains(Y[~past]).mean(), "area": area}
    errors = Y.to_numpy() - X[forecasts].to_numpy()
    errors, covariance = errors - errors[past].mean(axis=0), np.cov(errors[past].T)
    distances = (errors @ np.linalg.inv(covariance) * errors).sum(axis=1)
    limit = np.quantile(distances[past], 0.9)
    area = np.pi * limit * np.sqrt(np.linalg.det(covariance))
    yield "one ellipse", {"coverage": (distances[~past] <= limit).mean(), "area": area}


def vic_elec(table, _):
    """Yield the coverage of whole days, and the mean width, over two years after a first."""
    time = pd.to_datetime(table.t_time_utc).dt.tz_convert("Australia/Melbourne")
    X, Y = qt.windows(pd.DataFrame({"time": time, "load": table.y_demand}), 24, lags=24, step=24)
    n = len(X[:"2012"])
    bands = qt.Online(qt.Band(qt.Around(list(X))), level=0.9).fit(X[:n], Y[:n])
    bands = bands.backtest(X[n:], Y[n:])
    width = np.ptp(bands.bounds(), axis=0).mean()
    yield "online band", {"coverage": bands.contains(Y[n:]).mean(), "width": width}
    errors = Y.to_numpy() - X.to_numpy()
    spread = errors[:n].std(axis=0)
    worst = pd.Series(np.abs(errors / spread).max(axis=1))
    limits = worst.rolling(n).quantile(0.9).shift()[n:]
    width = 2 * limits.mean() * spread.mean()
    yield "last year's errors", {"coverage": (worst[n:] <= limits).mean(), "width": width}


def households(table, seed):
    """Yield the effect of $6,000 on median housing, and the check loss in other households."""
    X, Y = sides(table)
    fit = table.g_cluster % 2 == 0
    model = qt.SuperlevelQuantile(random_state=seed)
    model.fit(X[fit], Y[fit], groups=table.g_cluster[fit])
    lines = [QuantileRegressor(quantile=level, alpha=0, solver="highs-ipm") for level in LEVELS]
    lines = [line.fit(X[fit], Y.y_housing[fit]) for line in lines]
    for name, predict in {
        "mixture": lambda X: [model.predict_quantile(X, "y_housing", level) for level in LEVELS],
        "quantile regression": lambda X: [line.predict(X) for line in lines],
    }.items():
        now, richer = predict(X[~fit]), predict(X[~fit].assign(x_income=X.x_income + 6000))
        pairs = zip(now, LEVELS, strict=True)
        loss = np.mean([mean_pinball_loss(Y.y_housing[~fit], q, alpha=p) for q, p in pairs])
        yield name, {"effect": np.mean(richer[1] - now[1]), "check loss": loss}


def eustock(table, seed):
    """Yield the share of days that break an equal portfolio's 99% limit, and its check loss."""
    (X, Y), n = sides(table), 800
    band = qt.Band(qt.SuperlevelQuantile(random_state=seed), of="mean", sides="lower")
    backtest = qt.Online(band, level=0.99).fit(X[:n], Y[:n]).backtest(X[n:], Y[n:])
    returns = Y.mean(axis=1)
    for name, limits in {
        "online band": backtest.bounds()[0][:, 0],
        "last 250 days": returns.rolling(250).quantile(0.01).shift()[n:],
    }.items():
        loss = mean_pinball_loss(returns[n:], limits, alpha=0.01)
        yield name, {"broken": np.mean(returns[n:] < limits), "check loss": loss}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of CSV files")
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", qt.ExtrapolationWarning)
    for job in livertests, seoul_bias, vic_elec, households, eustock:
        table = pd.read_csv(folder / f"{job.__name__}.csv")
        rows = [
            {"method": name, "seed": seed} | figures
            for seed in range(3)
            for name, figures in job(table, seed)
        ]
        by_seed = pd.DataFrame(rows).groupby(["method", "seed"], sort=False).mean()
        found = by_seed.groupby("method", sort=False).agg(["mean", "min", "max"])
        print(job.__name__, found.to_string(float_format="{:.4g}".format), sep="\n", flush=True)


if __name__ == "__main__":
    main()
