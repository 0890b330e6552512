"""Speed and accuracy of superlevel sets, beside a NumPy loop over the whole posterior mixture.

python -m benchmarks.superlevel [costs] [grids] [accuracy] [truth] [households] --data DIR
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import quantour as qt
from benchmarks.households import COLUMNS, EFFECTS, INCOMES, STEP
from benchmarks.timing import median_seconds, one_thread, print_table

LEVELS = [0.2, 0.5, 0.8, 0.95]
QUERY_ROWS, PEER_ROWS, PEER_DRAWS = 2000, 3, 2000
TABLES = ["quakes", "budget_uk", "eustock", "air", "births", "protein"]
HELD_ROWS = 48


def skewed(n, m, rng):
    """Return two covariates, and skewed responses in two groups whose shares depend on one."""
    X = rng.normal(size=(n, 2))
    group = rng.random((n, 1)) < 1 / (1 + np.exp(-2 * X[:, :1]))
    noise = rng.normal(size=(n, m)) + 0.7 * rng.normal(size=(n, 1))
    return X, np.exp(0.3 * X[:, 1:] + np.where(group, 0.2 * noise + 1.2, 0.4 * noise))


def fitted_models(households, data):
    """Yield a name, a default fit, and query rows that it has not seen."""
    rng = np.random.default_rng(0)
    for n, m in [(300, 2), (6000, 2), (6000, 3), (6000, 10)]:
        X, Y = skewed(n + QUERY_ROWS, m, rng)
        model = qt.SuperlevelQuantile(level=LEVELS).fit(X[:n], Y[:n])
        yield f"Simulated, n = {n:,}, m = {m}", model, X[n:], Y[n:]
    X, Y = np.hsplit(households[COLUMNS].to_numpy(), [1])
    model = qt.SuperlevelQuantile(level=LEVELS).fit(X[QUERY_ROWS:], Y[QUERY_ROWS:])
    yield "Households, n = 5,207, m = 3", model, X[:QUERY_ROWS], Y[:QUERY_ROWS]
    for name in TABLES:
        table = pd.read_csv(data / f"{name}.csv").sample(frac=1, random_state=1)[: 5000 + HELD_ROWS]
        X, Y = (table.filter(regex=f"^{side}_").to_numpy(float) for side in "xy")
        model = qt.SuperlevelQuantile(level=LEVELS).fit(X[HELD_ROWS:], Y[HELD_ROWS:])
        label = f"`{name}`, n = {len(Y) - HELD_ROWS:,}, m = {Y.shape[1]}"
        yield label, model, X[:HELD_ROWS], Y[:HELD_ROWS]


class WholePosterior:
    """Every component of every draw, conditioned on one row in plain NumPy."""

    def __init__(self, model):
        draws = model.density_.draws_
        J, K = len(draws.joint), draws.intercepts.shape[-1]
        self.model, self.joint, self.linear = model, list(draws.joint), list(draws.linear)
        means, covariances = draws.intercepts.reshape(-1, K), draws.covariances.reshape(-1, K, K)
        self.means, self.regression = means, draws.slopes.reshape(*means.shape, len(self.linear))
        self.precisions = np.linalg.inv(covariances[:, :J, :J])
        self.slopes = covariances[:, J:, :J] @ self.precisions
        self.roots = np.linalg.cholesky(
            covariances[:, J:, J:] - self.slopes @ covariances[:, :J, J:]
        )
        self.whiteners = np.linalg.inv(self.roots)
        self.x_constants = np.log(draws.weights.ravel().clip(1e-300))
        self.x_constants += np.linalg.slogdet(self.precisions)[1] / 2
        self.y_constants = np.linalg.slogdet(self.whiteners)[1]

    def draw(self, x, size, rng):
        """Return draws on the fitted scale, and the components' log weights and means."""
        x, J = self.model.covariate_transform_.forward(x), len(self.joint)
        means = self.means + self.regression @ x[self.linear]
        gaps = x[self.joint] - means[:, :J]
        logs = self.x_constants - np.einsum("ci,cij,cj->c", gaps, self.precisions, gaps) / 2
        logs -= logsumexp(logs)
        means = means[:, J:] + np.einsum("cij,cj->ci", self.slopes, gaps)
        chosen = rng.choice(len(logs), size, p=np.exp(logs))
        noise = rng.normal(size=(size, means.shape[1]))
        return means[chosen] + np.einsum("sij,sj->si", self.roots[chosen], noise), logs, means

    def thresholds(self, x, rng):
        """Evaluate the whole mixture at 2,000 draws, in blocks that stay in the cache."""
        Z, logs, means = self.draw(x, PEER_DRAWS, rng)
        offsets, total = self.whiteners @ means[..., None], np.zeros(len(Z))
        for block in qt.batches(len(logs), budget=16):
            white = self.whiteners[block] @ Z.T - offsets[block]
            scales = np.exp(logs[block] + self.y_constants[block])
            total += scales @ np.exp(-0.5 * np.einsum("cis,cis->cs", white, white).clip(max=1400))
        scores = np.log(total) - self.model.transform_.log_stretch(Z)
        return np.quantile(scores, 1 - np.array(LEVELS))


def speed(name, model, X, Y):
    peer, rng = WholePosterior(model), np.random.default_rng(0)

    def ours():
        region = model.predict_region(X)
        return region.contains(Y), region.volume()

    model.predict_region(X[:2]).contains(Y[:2])
    row = median_seconds(ours, budget=0.3, warm_up=False) / len(X)
    start = time.perf_counter()
    for x in X[:PEER_ROWS]:
        peer.thresholds(x, rng)
    peer_row = (time.perf_counter() - start) / PEER_ROWS
    return name, row, peer_row


def against_numpy():
    for m in (2, 3, 10):
        X, Y = skewed(6000 + QUERY_ROWS, m, np.random.default_rng(0))
        model = qt.SuperlevelQuantile(level=LEVELS).fit(X[:6000], Y[:6000])
        yield speed(f"One row's superlevel sets, {m} responses", model, X[6000:], Y[6000:])


def costs(density, n_rows=512):
    """Return the µs a row of each question, for three responses and two covariates."""
    X, Y = skewed(2000 + n_rows, 3, np.random.default_rng(0))
    model = qt.SuperlevelQuantile(density=density).fit(X[:2000], Y[:2000])
    X, Y, grid = X[2000:], Y[2000:], copy.copy(model).set_params(level_set="grid")
    levels = np.linspace(0.01, 0.99, 99)

    def everything():
        region = model.predict_region(X)
        return region.bounds(), region.volume(), region.contains(Y), model.centile(X, Y)

    questions = [
        (lambda: model.predict_region(X).contains(Y), n_rows),
        (everything, n_rows),
        (lambda: model.predict_region(X[:32], level=levels).bounds(), 32),
        (lambda: model.predict_quantile(X, output=0, level=levels), n_rows),
        (lambda: grid.predict_region(X[:128]).contains(Y[:128]), 128),
    ]
    return density, *(f"{1e6 * median_seconds(ask, 0.3) / n:,.0f}" for ask, n in questions)


def grids(n_rows=64):
    """Yield what each fineness of grid costs, and by how much its regions exceed the smallest."""
    X, Y = skewed(2000 + n_rows, 3, np.random.default_rng(0))
    model = qt.SuperlevelQuantile(level=[0.5, 0.9], density="em").fit(X[:2000], Y[:2000])
    X, Y = X[2000:], Y[2000:]
    smallest = model.predict_region(X).volume()
    for n_grid in (24, 32, 48, 64):
        model.set_params(level_set="grid", n_grid=n_grid)
        seconds = median_seconds(lambda: model.predict_region(X).contains(Y), 0.3)
        excess = (model.predict_region(X).volume() / smallest).mean(axis=1) - 1
        yield n_grid, f"{1e6 * seconds / n_rows:,.0f}", *(f"{share:.1%}" for share in excess)


def accuracy(name, model, X, _, size=100_000):
    """Count independent draws from the whole posterior inside each row's regions."""
    peer, rng, errors = WholePosterior(model), np.random.default_rng(0), []
    for x in X[:HELD_ROWS, None]:
        draws = model.transform_.inverse(peer.draw(model.check_query(x).X[0], size, rng)[0])
        draws = model.limits_.clip(draws)
        errors.append(model.predict_region(x)[:, 0].contains(draws).mean(axis=1) - LEVELS)
    counting = np.multiply(LEVELS, np.subtract(1, LEVELS)) / size
    squares = np.mean(np.square(errors), axis=0) - counting
    return name, *(f"{error:.4f}" for error in np.sqrt(squares.clip(0)))


def clusters(n, rng):
    """Return three separate clusters whose spreads are 1, 0.03 and 0.001."""
    group = rng.integers(3, size=(n, 1))
    return 10 * group + np.array([1, 0.03, 0.001])[group] * rng.normal(size=(n, 2))


def truth(density):
    """Return the largest gap between level and true coverage, for two designs of 6,000 rows."""
    rng, gaps = np.random.default_rng(0), []
    for train, test in [
        ((clusters(6000, rng),), (None, clusters(100_000, rng))),
        (skewed(6000, 2, rng), skewed(20_000, 2, rng)),
    ]:
        model = qt.SuperlevelQuantile(level=LEVELS, density=density).fit(*train)
        gaps.append(np.abs(model.predict_region(test[0]).contains(test[1]).mean(axis=1) - LEVELS))
    return density, *(f"{gap.max():.3f}" for gap in gaps)


def household_errors(name, households, seeds, **settings):
    errors = []
    for seed in range(seeds):
        model = qt.SuperlevelQuantile(level=[0.2, 0.4, 0.6, 0.8], random_state=seed, **settings)
        model.fit(households[COLUMNS[:1]], households[COLUMNS[1:]])
        effect = model.marginal_effect(INCOMES, feature="inc.a", step=STEP, output="food")
        errors.append(np.abs(effect.mean.T / EFFECTS - 1).mean())
    return name, f"{min(errors):.1%}", f"{max(errors):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", default=["costs", "grids", "accuracy", "truth", "households"]
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    households = pd.read_csv(args.data / "CEX_2015_b.csv")
    with one_thread(), qt.ignore_extrapolation():
        if "costs" in args.tables:
            header = ["Density", "Test", "All four", "99 boxes", "99 quantiles", "Grid test"]
            print_table(header, map(costs, ["em", "gibbs", "kde", "stacked"]))
        if "grids" in args.tables:
            print_table(["n_grid", "µs a row", "Excess at 0.5", "at 0.9"], grids())
        if "accuracy" in args.tables:
            cases = fitted_models(households, args.data)
            print_table(["Data", *map(str, LEVELS)], (accuracy(*case) for case in cases))
        if "truth" in args.tables:
            print_table(["Density", "Clusters", "Skewed"], map(truth, ["gibbs", "em", "kde"]))
        if "households" in args.tables:
            paper = qt.GibbsMixture(n_components=5, prior="paper", random_state=None)
            logs = {"transform": "log1p", "covariate_transform": "log1p"}
            settings = {"The authors'": logs | {"density": paper}, "log1p": logs, "Defaults": {}}
            print_table(
                ["Settings", "Best seed", "Worst seed"],
                (household_errors(k, households, args.seeds, **v) for k, v in settings.items()),
            )


if __name__ == "__main__":
    main()
