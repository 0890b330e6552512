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
        run.thin,
        run.n_restarts,
        f"{seconds:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--components", type=int, default=5)
    parser.add_argument("--prior", default="paper")
    args = parser.parse_args()
    logs = np.log1p(pd.read_csv(args.data / "CEX_2015_b.csv")[COLUMNS].to_numpy())
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    header = ["Seed", "Effects' mean error", "Weights' largest error", "Log likelihood per row"]
    with one_thread():
        print_table(
            [*header, "R-hat", "Thinning", "Restarts", "Seconds"],
            (reproduce(logs, s, n_components=args.components, prior=args.prior) for s in seeds),
        )


if __name__ == "__main__":
    main()
