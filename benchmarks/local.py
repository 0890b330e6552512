"""Local fits: many queries, accuracy, a growth chart, and the race of `__main__`."""

import argparse
import functools
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import quantour as qt
from benchmarks.peer import check_loss, cvxpy_ellipsoid
from benchmarks.timing import median_seconds, one_thread, print_table

# Covariates from a generator, and the mean and scale of normal responses with correlation 0.5.
DESIGNS = {
    "Fig. 5": (
        lambda rng, n: rng.uniform(-2, 2, (n, 1)),
        lambda x: [x, x**2],
        lambda x: (1 + 3 * np.abs(np.sin(np.pi * x / 2))) / 2,
    ),
    "normal x, growing spread": (
        lambda rng, n: rng.normal(size=(n, 1)),
        lambda x: [2 * np.tanh(x), x**2 / 2],
        lambda x: np.exp(0.4 * x) / 2,
    ),
    "skewed x": (
        lambda rng, n: rng.gamma(2, 1e4, (n, 1)),
        lambda x: [np.sqrt(x) / 50, np.cos(x / 1e4)],
        lambda x: 0.3 + x / 1e5,
    ),
    "two covariates": (
        lambda rng, n: rng.random((n, 2)),
        lambda a, b: [np.cos(3 * a) + b, 2 * a * b],
        lambda a, b: 0.2 + 0.2 * a + 0.1 * b,
    ),
    "one of six covariates matters": (
        lambda rng, n: rng.random((n, 6)) * [1, 1e3, 1e-3, 1, 1, 1],
        lambda x, *idle: [np.sin(5 * x), x],
        lambda x, *idle: 0.4 + 0.2 * np.cos(4 * x),
    ),
    "steep trend": (
        lambda rng, n: rng.random((n, 1)),
        lambda x: [20 * x, 10 * x**2],
        lambda x: 0.3 + 0.2 * x,
    ),
    "three responses": (
        lambda rng, n: rng.uniform(0, 3, (n, 1)),
        lambda x: [x, np.cos(2 * x), np.exp(x / 2)],
        lambda x: 0.3 + 0.2 * x,
    ),
}


def figure5():
    z, Y = map(np.asarray, qt.datasets.simulate("figure5", n=100_000, random_state=0))
    z, at = z.ravel(), np.arange(-19, 20) / 10
    model = qt.LocalQuantile(level=0.5, weighting=qt.Epanechnikov(bandwidth=0.15))

    def windows():
        return ((1 - ((z - point) / 0.15) ** 2).clip(0) for point in at)

    with one_thread():
        ours = median_seconds(lambda: model.fit(z, Y).predict_region(at))
        cvxpy_ellipsoid(Y[:100], 0.5)
        start = time.perf_counter()
        objectives = [cvxpy_ellipsoid(Y, 0.5, weights) for weights in windows()]
        peer = time.perf_counter() - start
    errors = [
        check_loss(region.margin(Y) * region.unit, weights, 0.5) / objective - 1
        for region, weights, objective in zip(
            model.predict_region(at), windows(), objectives, strict=True
        )
    ]
    np.testing.assert_allclose(errors, 0, atol=1e-6)
    yield "Fig. 5: 39 local ellipses, 100,000 rows", ours, peer


def batches():
    def run(n, degree):
        X, Y = qt.datasets.simulate("figure5", n=n, random_state=0)
        model, at = qt.LocalQuantile(degree=degree), np.linspace(-1.9, 1.9, 2000)
        with one_thread():
            fit = median_seconds(lambda: model.fit(X, Y), 0, warm_up=n < 1e4)
        predict, times = functools.partial(model.predict_region, at), []
        predict()
        # Taking turns spreads the machine's slow spells over both.
        for _ in range(7):
            with one_thread():
                alone = median_seconds(predict, 0, warm_up=False)
            times.append((alone, median_seconds(predict, 0, warm_up=False)))
        one, both = np.median(times, axis=0)
        return f"{n:,}", degree, f"{fit:.2f}", f"{1e6 * one / len(at):.0f}", f"{one / both:.2f}×"

    header = ["rows", "degree", "fit, s", "a query, µs", "gain from two cores"]
    print_table(header, (run(n, degree) for n in (3000, 10**6) for degree in (0, 1)))


def trial(design, seed, n=3000, degree=1):
    """Return the coverage, the mean of volume / truth, and its mean error, at two levels."""
    covariates, mean, scale = DESIGNS[design]
    rng = np.random.default_rng(100 + seed)
    X, at = covariates(rng, n), covariates(rng, 200)
    m, levels = len(mean(*X.T)), np.array([0.5, 0.9])
    root = np.linalg.cholesky((1 + np.eye(m)) / 2)

    def draw(X):
        noise = rng.normal(size=(len(X), m)) @ root.T
        return np.column_stack(mean(*X.T)) + scale(*X.T)[:, None] * noise

    region = qt.LocalQuantile(level=levels, degree=degree).fit(X, draw(X)).predict_region(at)
    balls = (np.pi * stats.chi2.ppf(levels, m)) ** (m / 2) / special.gamma(m / 2 + 1)
    ratios = region.volume() / np.outer(balls, scale(*at.T) ** m * np.linalg.det(root))
    covered = np.mean([region.contains(draw(at)) for _ in range(200)], axis=(0, 2))
    return covered, ratios.mean(axis=1), np.abs(ratios - 1).mean(axis=1)


def print_trials(header, groups):
    def row(labels, trials):
        trials = np.array(trials)
        pairs = zip(trials.mean(axis=0), (3, 2, 2), strict=True)
        means = (f"{a:.{digits}f}, {b:.{digits}f}" for (a, b), digits in pairs)
        return *labels, *means, f"{np.abs(trials[:, 0] - [0.5, 0.9]).max():.3f}"

    measures = ["coverage", "volume / truth", "mean error of a volume", "worst coverage error"]
    print_table(header + measures, itertools.starmap(row, groups))


def accuracy():
    groups = (([design], [trial(design, seed) for seed in range(5)]) for design in DESIGNS)
    print_trials(["design"], groups)


def sizes():
    groups = (
        ((f"{n:,}", degree), [trial(d, seed, n, degree) for d in DESIGNS for seed in range(5)])
        for n, degree in ((200, 0), (200, 1), (600, 0), (600, 1), (3000, 0))
    )
    print_trials(["rows", "degree"], groups)


def growth(folder, picture):
    import matplotlib.pyplot as plt

    table = pd.read_csv(folder / "nhanes_growth.csv").rename(columns=lambda name: name[2:])
    X, Y, weights = table[["age_months", "male"]], table[["height_cm", "weight_kg"]], table.survey
    inside, folds = np.empty((2, 2, len(Y))), np.arange(len(Y)) % 10
    for degree, fold in itertools.product((0, 1), range(10)):
        model, held = qt.LocalQuantile(level=[0.5, 0.9], degree=degree), folds == fold
        model.fit(X[~held], Y[~held], sample_weight=weights[~held])
        inside[degree][:, held] = model.predict_region(X[held]).contains(Y[held])
    rows = []
    for first, last in ((2, 4), (5, 9), (10, 14), (15, 19), (2, 19)):
        band = (X.age_months // 12).between(first, last)
        shares = np.average(inside[..., band], axis=2, weights=weights[band])
        rows.append((f"{first} to {last}", band.sum(), *(f"{a:.3f}, {b:.3f}" for a, b in shares)))
    print_table(["years", "children", "degree 0", "degree 1"], rows)
    model.fit(X, Y, sample_weight=weights)
    figure, axes = plt.subplots(2, 3, figsize=(15, 9), layout="constrained")
    for male, row in enumerate(axes):
        data, steps = (X[X.male == male], Y[X.male == male]), (36, 2, 2)
        for ax, step, output in zip(row, steps, (None, *Y), strict=True):
            ages = pd.DataFrame({"age_months": np.arange(24, 240, step), "male": male})
            qt.plots.plot_along(model.predict_region(ages), ages, data=data, output=output, ax=ax)
            ax.set_title(("Girls", "Boys")[male])
    figure.savefig(picture, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with nhanes_growth.csv")
    parser.add_argument("--picture", type=Path, default="growth.png", help="the growth chart")
    parser.add_argument("--only", choices=["batches", "accuracy", "sizes", "growth"])
    options = parser.parse_args()
    with qt.ignore_extrapolation():
        for part in (batches, accuracy, sizes):
            if options.only in (None, part.__name__):
                part()
        if options.data and options.only in (None, "growth"):
            growth(options.data, options.picture)


if __name__ == "__main__":
    main()
