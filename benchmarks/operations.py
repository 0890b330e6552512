"""Time every public operation of every family, with its peak memory.

    python -m benchmarks.operations [FAMILY ...] --rows 2000 20000 --responses 3 --covariates 2

Lists of sizes are crossed. Times are in ms, on one thread; memory, which is measured in a second
run, is in MB. `--against-peer` gives the cost of one region and one test instead.
"""

import argparse
import contextlib
import copy
import io
import itertools
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone

import quantour as qt
from benchmarks.peer import cvxpy_ellipsoid
from benchmarks.timing import median_seconds, one_thread, print_table

FAMILIES = {
    "elliptical": qt.EllipticalQuantile(),
    "clarabel": qt.EllipticalQuantile(solver="clarabel"),
    "scs": qt.EllipticalQuantile(solver="scs"),
    "box": qt.BoxQuantile(),
    "directional": qt.DirectionalQuantile(),
    "conditional": qt.ConditionalQuantile(),
    **{
        name: qt.LocalQuantile(weighting=name)
        for name in ("epanechnikov", "gaussian", "knn", "forest")
    },
    "local-linear": qt.LocalQuantile(degree=1),
    **{name: qt.SuperlevelQuantile(density=name) for name in ("gibbs", "em", "kde", "stacked")},
    "grid": qt.SuperlevelQuantile(density="em", level_set="grid"),
    "conformal": qt.Conformal(estimator=qt.EllipticalQuantile()),
    "cross-conformal": qt.Conformal(estimator=qt.EllipticalQuantile(), n_folds=10),
    "tolerance": qt.Conformal(estimator=qt.EllipticalQuantile(), confidence=0.9),
    "robust": qt.EllipticalQuantile(robust=True),
    "transformed": qt.Transformed(transform="asinh"),
    "transport": qt.TransportQuantile(),
    "global": qt.SuperlevelQuantile(density="em", level_set="global"),
    "student": qt.SuperlevelQuantile(density="shrunken_student"),
    "band": qt.Band(qt.SuperlevelQuantile()),
    "around": qt.Around(),
    "around-elliptical": qt.Around(estimator="elliptical"),
    "online": qt.Online(qt.Around()),
    "online-band": qt.Online(qt.Band(qt.Around())),
    "online-elliptical": qt.Online(qt.EllipticalQuantile()),
}


def simulate(n, m, p):
    """Return skewed responses in two clusters, whose place and spread follow mixed covariates."""
    rng = np.random.default_rng(n + m + p)
    X = rng.uniform(-1, 1, (n, p))
    X[:, 3::4] = X[:, 3::4] > 0
    signal = X[:, :2].sum(axis=1, keepdims=True)
    noise = rng.gamma(4, 0.5, (n, m)) @ (np.eye(m) + 0.3) + 3 * (rng.random((n, 1)) < 0.3)
    Y = np.sin(2 * signal + np.arange(m)) * 3 + np.exp(signal / 3) * noise
    return X, Y


def problem(name, n, m, p, frames=False):
    """Return a family's model with its rows; predictions, where it takes them, lead `X`."""
    model, (X, Y) = clone(FAMILIES[name]), simulate(n, m, p)
    if keys := [key for key in model.get_params() if key.endswith("predictor")]:
        X = np.hstack([Y + np.random.default_rng(0).normal(size=Y.shape), X])
        model.set_params(**dict.fromkeys(keys, tuple(range(m))))
    if frames and X.size:
        days = pd.date_range("2000", periods=n, freq="h")
        X, Y = pd.DataFrame(X, days).add_prefix("x"), pd.DataFrame(Y, days).add_prefix("y")
    return model, X, Y


def operations(model, X, Y, n_queries, file):
    """Yield each operation by name. Those that use a region make it anew, as it may cache."""
    x, y = X[:n_queries], Y[:n_queries]
    if isinstance(model, qt.Online):
        half = min(n_queries, len(Y) // 2)
        X, Y, x, y = X[:-half], Y[:-half], X[-half:], Y[-half:]
    yield "fit", partial(model.fit, X, Y)
    yield "predict", partial(model.predict_region, x)
    yield "+contains", partial(holds, model, x, y)
    yield "+volume", lambda: model.predict_region(x).volume()
    yield "+bounds", lambda: model.predict_region(x).bounds()
    yield "+extreme", lambda: model.predict_region(x).extreme(np.ones(Y.shape[1]))
    yield "+to_frame", lambda: model.predict_region(x).to_frame(y)
    yield "metrics", partial(qt.metrics.evaluate, model, x, y)
    yield "calibrate", partial(qt.Conformal(estimator=model, prefit=True).fit, x, y)
    if Y.shape[1] <= 3:
        yield "boundary", lambda: model.predict_region(x[:1]).batched()[0, 0].boundary()
        yield "plot", lambda: draw(model.predict_region(x[:1]), y)
    yield "save", partial(qt.save, model, file, keep_rows=True)
    yield "load", partial(qt.load, file)
    if isinstance(model, qt.Online):
        yield "backtest", lambda: model.backtest(x, y).contains(y)
        yield "update", lambda: copy.copy(model).update(x[:1], y[:1])
    if hasattr(model, "explain"):
        gaps = y + np.where(np.random.default_rng(0).random(y.shape) < 0.1, np.nan, 0)
        yield "centile", partial(model.centile, x, y)
        yield "gaps", partial(model.centile, x, gaps)
        yield "explain", partial(model.explain, x, y)
        yield "probability", partial(model.probability, x, upper={0: 5, 1: 5})
        yield "density", partial(model.log_density, x, y)
        yield "sample", partial(model.sample, x)
        yield "quantiles", partial(model.predict_quantile, x, output=0)
        if X.shape[1]:
            yield "effect", lambda: model.marginal_effect(x[:20], step=0.1, output=0).mean


def holds(model, X, Y):
    return model.predict_region(X).contains(Y)


def draw(region, Y):
    np.ravel(region.plot(Y))[0].figure.savefig(io.BytesIO())
    plt.close("all")


def measure(operation, memory):
    try:
        text = f"{1e3 * median_seconds(operation, 0.05, warm_up=False):,.1f}"
    except ValueError:
        return "refused"
    if memory:
        tracemalloc.start()
        operation()
        text += f" ({tracemalloc.get_traced_memory()[1] / 1e6:,.0f})"
        tracemalloc.stop()
    return text


def survey(options, file):
    sizes = options.rows, options.responses, options.covariates, options.levels, options.queries
    for name in options.families:
        for _, operation in operations(*problem(name, 400, 2, 2), 100, file):
            with contextlib.suppress(ValueError):
                operation()
        for n, m, p, n_levels, n_queries in itertools.product(*sizes):
            level = 0.9 if n_levels == 1 else np.linspace(0.01, 0.99, n_levels)
            model, X, Y = problem(name, n, m, p, options.frames)
            steps = operations(model.set_params(level=level), X, Y, n_queries, file)
            wanted = (
                (key, step) for key, step in steps if key in ["fit", *(options.only or [key])]
            )
            cells = [f"{key} {measure(step, options.memory)}" for key, step in wanted]
            yield name, f"{n:,}, {m}, {p}, {n_levels}, {n_queries:,}", "; ".join(cells)


def against_peer(families):
    peer = median_seconds(partial(cvxpy_ellipsoid, simulate(3000, 3, 2)[1][:300], 0.9))
    for name in families:
        model, X, Y = problem(name, 3000, 3, 2)
        test = partial(holds, model.fit(X[:2000], Y[:2000]), X[2000:], Y[2000:])
        seconds = median_seconds(test, 0.2) / 1000
        yield name, f"{seconds * 1e6:,.1f} µs", f"{peer / seconds:,.0f}×"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    for flag, size in {
        "rows": 2000,
        "responses": 3,
        "covariates": 2,
        "levels": 1,
        "queries": 200,
    }.items():
        parser.add_argument(f"--{flag}", type=int, nargs="+", default=[size])
    parser.add_argument("--only", nargs="+", help="operations to time besides fit")
    for flag in ("--frames", "--memory", "--against-peer"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    with one_thread(), qt.ignore_extrapolation(), tempfile.TemporaryDirectory() as folder:
        if options.against_peer:
            header = ["family", "one region and test", "times faster than one CVXPY fit"]
            print_table(header, against_peer(options.families))
        else:
            header = ["family", "rows, responses, covariates, levels, queries", "ms (MB)"]
            print_table(header, survey(options, Path(folder, "model.qtr")))
