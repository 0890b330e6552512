"""Coverage after calibration, a study's error rate, its cost, and the gain from two workers.

python -m benchmarks.studies coverage | equal | cost | workers
"""

import argparse
import time

import numpy as np
from scipy import stats

import quantour as qt
from benchmarks.timing import median_seconds, one_thread, print_table

LEVEL, N_TRAIN, N_CALIBRATION, N_TEST = 0.8, 300, 20, 20
METRICS = "matched_log_volume", "mean_log_volume", "score", "coverage"


def estimators():
    ellipse = qt.EllipticalQuantile(level=LEVEL)
    superlevel = qt.SuperlevelQuantile(level=LEVEL, random_state=0)
    return {
        "elliptical": ellipse,
        "local": qt.LocalQuantile(estimator=ellipse),
        "directional": qt.DirectionalQuantile(level=LEVEL),
        "box": qt.BoxQuantile(level=LEVEL),
        "conditional": qt.ConditionalQuantile(level=LEVEL),
        **qt.grid(superlevel, density=["gibbs", "em", "kde", "stacked"]),
    }


def coverage_rows(repeats):
    """Calibrate one fit afresh on each of many small samples, and test it on new rows."""
    for name, estimator in estimators().items():
        estimator.fit(*qt.datasets.simulate("figure5", N_TRAIN, random_state=0))
        shares = []
        for seed in range(1, repeats + 1):
            X, Y = qt.datasets.simulate("figure5", N_CALIBRATION + N_TEST, random_state=seed)
            model = qt.Conformal(estimator, prefit=True).fit(X[N_TEST:], Y[N_TEST:])
            with qt.ignore_extrapolation():
                shares.append(model.predict_region(X[:N_TEST]).contains(Y[:N_TEST]).mean())
        yield name, f"{np.mean(shares):.3f}", f"{np.std(shares) / np.sqrt(repeats):.3f}"


def equal_rows(repeats):
    """Compare mirror images of one method, on data that are as likely as their mirror image."""
    bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]].to_numpy()
    bills = (bills - bills.mean(axis=0)) / bills.std(axis=0)

    def normal(rng):
        return rng.normal(size=(400, 2))

    def penguins(rng):
        return bills * rng.choice([-1, 1], size=(len(bills), 1))

    def design(rng):
        return qt.datasets.Design(stats.multivariate_t([0, 0], df=4))

    wrappers = {"uncalibrated": lambda model: model, "calibrated": qt.Conformal}
    studies = [
        (normal, "5 splits", {}),
        (penguins, "5 splits", {}),
        (normal, "20 splits of a tenth", {"n_splits": 20, "test_size": 0.1}),
        (normal, "5 forward splits", {"split": "forward"}),
        (design, "10 replications", {"n": 200, "replications": 10, "n_test": 200}),
    ]
    for name, wrap in wrappers.items():
        centers = {"left": qt.FixedCenter([-0.5, 0]), "right": qt.FixedCenter([0.5, 0])}
        methods = {side: wrap(qt.EllipticalQuantile(constraints=c)) for side, c in centers.items()}
        for data, label, settings in studies:
            rejected = np.zeros(len(METRICS))
            for seed in range(repeats):
                given = {"data": data(np.random.default_rng(seed))}
                study = qt.compare(methods, given, random_state=seed, **settings)
                rejected += [study.summary(m)["p_value"].min() < 0.05 for m in METRICS]
            yield name, data.__name__, label, *(f"{share:.3f}" for share in rejected / repeats)


def cost_rows(sizes):
    for n in sizes:
        X, Y = qt.datasets.simulate("figure5", n, random_state=0)
        plain, model = (
            qt.EllipticalQuantile(),
            qt.Conformal(qt.EllipticalQuantile(), random_state=0),
        )
        calls = [(plain.fit, X, Y), (model.fit, X, Y), (model.score, X, Y)]
        calls.append((qt.metrics.evaluate, model, X, Y))
        with one_thread():
            seconds = [median_seconds(lambda c=call: c[0](*c[1:]), 0.3) for call in calls]
        yield f"{n:,}", *(f"{1000 * each:,.1f}" for each in seconds)


def worker_rows(n_splits):
    """Time one study on one worker and on two, starting the workers included."""
    methods = {
        "ellipse": qt.Conformal(qt.EllipticalQuantile()),
        "box": qt.Conformal(qt.BoxQuantile()),
        "gibbs": qt.Conformal(qt.SuperlevelQuantile()),
    }
    data = {name: qt.datasets.simulate(name, 4000, 0) for name in ("figure5", "mixture")}
    qt.compare(methods, data, n_splits=1)
    tables, seconds = [], []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        table = qt.compare(methods, data, n_splits=n_splits, n_jobs=n_jobs).table
        seconds.append(time.perf_counter() - start)
        tables.append(table.drop(columns=["fit_seconds", "predict_seconds"]))
        done, same = (table["status"] == "ok").sum(), tables[-1].equals(tables[0])
        yield n_jobs, done, f"{seconds[-1]:.1f}", f"{seconds[0] / seconds[-1]:.2f}", same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "equal", "cost", "workers"])
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--splits", type=int, default=40)
    options = parser.parse_args()
    if options.what == "coverage":
        print_table(["Estimator", "Coverage", "Standard error"], coverage_rows(options.repeats))
    elif options.what == "equal":
        print_table(["Methods", "Data", "Study", *METRICS], equal_rows(options.repeats))
    elif options.what == "cost":
        header = ["Rows", "Plain fit, ms", "Conformal fit", "score", "evaluate"]
        print_table(header, cost_rows([1000, 10_000, 100_000, 1_000_000]))
    else:
        header = ["Workers", "Fits", "Seconds", "Speed-up", "Same table"]
        print_table(header, worker_rows(options.splits))


if __name__ == "__main__":
    main()
