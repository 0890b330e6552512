"""Reproduce the household figures of Camehl, Fok and Gruber, from many seeds.

python -m benchmarks.households --data DIR, where DIR holds the authors' CEX_2015_b.csv.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.timing import one_thread, print_table

COLUMNS = ["inc.a", "food", "house", "utili"]
LEVELS = [0.2, 0.4, 0.6, 0.8]
STEP = 6000

# Computed from the authors' published posterior means.
WEIGHTS = [0.295, 0.283, 0.241, 0.142, 0.040]
INCOMES = np.array([40_487, 62_000, 85_575, 120_000])
EFFECTS = np.array(
    [[118, 156, 203, 256], [126, 187, 235, 276], [104, 156, 198, 248], [67, 101, 140, 193]]
)


def food_effects(density):
    """Return the effect of more income on food's quantiles, averaged over the posterior."""
    incomes = np.log1p(np.r_[INCOMES, INCOMES + STEP])[:, None]
    dollars = np.expm1(density.posterior_quantiles(incomes, 0, np.array(LEVELS), seed=0))
    before, after = np.split(dollars.mean(axis=0), 2)
    return after - before


def reproduce(logs, seed, **settings):
    """Return one row of the table."""
    start = time.process_time()
    density = qt.GibbsMixture(covariates="joint", random_state=seed, **settings)
    density = density.fit(logs[:, :1], logs[:, 1:], np.ones(len(logs)))
    seconds, run = time.process_time() - start, density.diagnostics_
    weights = -np.sort(-density.draws_.weights).mean(axis=0)[: len(WEIGHTS)]
    return (
        seed,
        f"{np.abs(food_effects(density) / EFFECTS - 1).mean():.1%}",
        f"{np.abs(weights - WEIGHTS).max():.3f}",
        f"{run.log_likelihood.mean() / len(logs):.4f}",
        f"{run.r_hat:.3f}",
        run.used.sum(),
        f"{seconds:.1f}",
    )


def held_out(logs, groups, n_folds=5):
    """Yield rows that compare five components with the default, on households left out."""
    folds = np.random.default_rng(0).integers(n_folds, size=groups.max() + 1)[groups]
    scores = np.empty((2, len(logs)))
    for i, (name, count) in enumerate({"5": 5, "default": None}.items()):
        effects = []
        for fold in range(n_folds):
            train, test = logs[folds != fold], logs[folds == fold]
            density = qt.GibbsMixture(n_components=count, covariates="joint", random_state=fold)
            density = density.fit(train[:, :1], train[:, 1:], np.ones(len(train)))
            scores[i, folds == fold] = density.log_density(test[:, :1], test[:, None, 1:])[:, 0]
            effects.append(food_effects(density))
        gains = np.bincount(groups, scores[i] - scores[0])
        error = gains.std() * np.sqrt(len(gains)) / len(logs)
        jackknife = np.std(effects, axis=0) * np.sqrt(n_folds - 1) / EFFECTS
        gain = f"{gains.sum() / len(logs):.4f} ± {error:.4f}"
        yield name, f"{scores[i].mean():.4f}", gain, f"{jackknife.mean():.0%}"


def housing_effects(table, n_resamples=200):
    """Yield the effect of more income on median housing, by four readings of the slides' model."""
    X, Y, at = table[COLUMNS[:1]], table[COLUMNS[1:]], INCOMES[:, None]
    others = Y.drop(columns="house").median().to_dict()
    for covariates in ("joint", "linear"):
        density = qt.GibbsMixture(covariates=covariates, prior="paper")
        model = qt.SuperlevelQuantile(
            density=density, transform="log1p", covariate_transform="log1p", support=None
        ).fit(X, Y)
        for name, given in [(covariates, None), (f"{covariates}, given the others", others)]:
            effects = model.marginal_effect(at, 0, STEP, "house", 0.5, given).mean
            yield name, *(f"{effect:.0f}" for effect in effects)

    def slope(income, counts):
        weights = counts * (1 - (2 * np.log(X.to_numpy()[:, 0] / income)) ** 2)
        near = weights > 0
        steps, housing = (X[near].to_numpy() - income) / STEP, Y["house"][near].to_numpy()
        return qt.quantile_regression(steps, housing, weights[near], np.array([0.5]))[0][0, 1]

    homes = pd.factorize(table["newid"] // 10)[0]
    draws = np.random.default_rng(0).exponential(size=(n_resamples, homes.max() + 1))[:, homes]
    errors = np.std([[slope(income, counts) for income in INCOMES] for counts in draws], axis=0)
    cells = (f"{slope(x, 1):.0f} ± {error:.0f}" for x, error in zip(INCOMES, errors, strict=True))
    yield "local median regression", *cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--components", type=int, help="by default, the prior's")
    parser.add_argument("--prior", default="paper")
    parser.add_argument("--held-out", action="store_true", help="cross-validate instead")
    parser.add_argument("--housing", action="store_true", help="compare effects on housing")
    args = parser.parse_args()
    table = pd.read_csv(args.data / "CEX_2015_b.csv")
    logs = np.log1p(table[COLUMNS].to_numpy())
    if args.housing:
        print_table(["Model", *(f"${income:,}" for income in INCOMES)], housing_effects(table))
        return
    if args.held_out:
        # All but the last digit of an interview's number name the household.
        header = ["Components", "Held-out log density", "Gain", "Effects' standard error"]
        print_table(header, held_out(logs, pd.factorize(table["newid"] // 10)[0]))
        return
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    header = ["Seed", "Effects' mean error", "Weights' largest error", "Log likelihood per row"]
    with one_thread():
        print_table(
            [*header, "R-hat", "Chains used", "Seconds"],
            (reproduce(logs, s, n_components=args.components, prior=args.prior) for s in seeds),
        )


if __name__ == "__main__":
    main()
