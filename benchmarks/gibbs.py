"""Time the Gibbs sampler against R's bayesm::rnmixGibbs, and default fits at several sizes.

python -m benchmarks.gibbs [--sweeps | --scaling | --data DIR]. The races need R with bayesm.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.timing import one_thread, print_table, side_by_side
from quantour_plugins.densities.gibbs.convergence import effective_draws

N_COMPONENTS = 5
# bayesm's weights are Dirichlet(5), so none empties, and that posterior is easier to explore.
LIKE_BAYESM = qt.MixturePrior(concentration_shape=1e4, concentration_rate=400, scale=5.0)
# Rows, columns, and the sweeps that bayesm and quantour run.
RACES = [(29_988, 4, 1500, 12_000), (500, 2, 10_000, 40_000)]
# Rows, responses, covariates.
SIZES = [(200, 2, 0), (2000, 2, 3), (20_000, 3, 6), (10**6, 2, 0), (2000, 10, 50), (10**5, 10, 50)]


def clusters(n_rows, n_columns, rng):
    """Draw from five overlapping normals of different shapes."""
    labels = rng.choice(N_COMPONENTS, n_rows, p=[0.3, 0.28, 0.24, 0.14, 0.04])
    Y = rng.normal(size=(n_rows, n_columns))
    for m in range(N_COMPONENTS):
        shape = np.eye(n_columns) + rng.normal(size=(n_columns, n_columns)) / 4
        Y[labels == m] = Y[labels == m] @ shape + 1.5 * rng.normal(size=n_columns)
    return (Y - Y.mean(axis=0)) / Y.std(axis=0)


def efficiency(traces):
    """Return the median effective draws per sweep in the last two thirds of (rows, sweeps)."""
    kept = traces[:, None, traces.shape[1] // 3 :]
    return np.median(effective_draws(kept)) / kept.shape[-1]


def run_bayesm(Y, n_sweeps):
    """Return seconds per sweep, and the log density at the first rows in every sweep."""
    with tempfile.TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows.csv"), Path(folder, "out.csv")
        np.savetxt(rows, Y, delimiter=",")
        command = ["Rscript", Path(__file__).with_suffix(".R"), rows, N_COMPONENTS, n_sweeps, out]
        seconds = float(subprocess.check_output(list(map(str, command))))
        return seconds / n_sweeps, np.loadtxt(out)


def run_quantour(Y, n_sweeps, prior):
    """Likewise. The time is the whole fit's, so it includes the search for a start."""
    settings = {"n_components": N_COMPONENTS, "n_chains": 1, "n_burn": 0, "prior": prior}
    data = np.empty((len(Y), 0)), Y, np.ones(len(Y))
    qt.GibbsMixture(**settings, n_draws=1, thin=1).fit(*data)
    start = time.process_time()
    density = qt.GibbsMixture(**settings, n_draws=n_sweeps, thin=1, random_state=0).fit(*data)
    seconds = time.process_time() - start
    whitened = np.linalg.inv(np.linalg.cholesky(density.draws_.covariances))
    peaks = density.draws_.weights * np.linalg.det(whitened)
    squares = (
        ((whitened @ (y - density.draws_.intercepts)[..., None]) ** 2).sum(axis=(2, 3))
        for y in Y[:32]
    )
    return seconds / n_sweeps, np.log([(peaks * np.exp(-s / 2)).sum(axis=1) for s in squares])


def against_bayesm():
    for n_rows, n_columns, their_sweeps, our_sweeps in RACES:
        Y = clusters(n_rows, n_columns, np.random.default_rng(0))
        ours, theirs = run_quantour(Y, our_sweeps, LIKE_BAYESM), run_bayesm(Y, their_sweeps)
        yield f"Gibbs sweep, {n_rows:,} × {n_columns}", ours[0], theirs[0]


def plain_fit():
    """Race on five unit normals with every default, which charges the search to the chains."""
    n_rows, n_columns, their_sweeps, _ = RACES[0]
    rng = np.random.default_rng(0)
    centers = 3 * rng.normal(size=(N_COMPONENTS, n_columns))
    Y = rng.choice(centers, n_rows) + rng.normal(size=(n_rows, n_columns))
    start = time.process_time()
    run = qt.GibbsMixture(N_COMPONENTS).fit(Y[:, :0], Y, np.ones(n_rows)).diagnostics_
    seconds = (time.process_time() - start) / (len(run.used) * sweeps_a_chain(run))
    return f"Plain fit, {n_rows:,} × {n_columns}", seconds, run_bayesm(Y, their_sweeps)[0]


def sweeps_a_chain(run):
    return run.n_burn + run.thin * run.n_occupied.shape[1]


def race(n_rows, n_columns, their_sweeps, our_sweeps):
    """Return one row of the comparison."""
    Y = clusters(n_rows, n_columns, np.random.default_rng(0))
    theirs, their_traces = run_bayesm(Y, their_sweeps)
    ours, our_traces = run_quantour(Y, our_sweeps, LIKE_BAYESM)
    sparse, sparse_traces = run_quantour(Y, our_sweeps, "paper")
    their_rate, our_rate = efficiency(their_traces) / theirs, efficiency(our_traces) / ours
    return (
        f"{n_rows:,} × {n_columns}",
        f"{their_rate:,.0f}",
        f"{our_rate:,.0f}",
        f"{our_rate / their_rate:.0f}×",
        f"{efficiency(sparse_traces) / sparse:,.0f}",
    )


def default_fit(n_rows, n_responses, n_covariates):
    """Return one row of the scaling table. Half of the covariates are dummies."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_covariates))
    X[:, 1::2] = X[:, 1::2] > 0
    Y = clusters(n_rows, n_responses, rng) + X @ rng.normal(size=(n_covariates, n_responses)) / 3
    start = time.process_time()
    run = qt.GibbsMixture(random_state=0).fit(X, Y, np.ones(n_rows)).diagnostics_
    seconds, sweeps = time.process_time() - start, sweeps_a_chain(run)
    length = f"{len(run.used)} × {sweeps:,}"
    return (
        f"{n_rows:,}",
        n_responses,
        n_covariates,
        f"{seconds:.1f}",
        length,
        f"{run.disagreement:.1%}",
    )


def real_fit(file):
    """Return one row of the table of real data: a quarter, up to 2,500 rows, is held out."""
    table = pd.read_csv(file).sample(frac=1, random_state=0)
    X, Y = table.filter(regex="^x_"), table.filter(regex="^y_")
    cut = len(Y) - min(len(Y) // 4, 2500)
    train, test = ((X[rows], Y[rows]) if X.size else (Y[rows],) for rows in np.s_[:cut, cut:])
    models = [qt.SuperlevelQuantile(density=d) for d in ("gibbs", qt.GibbsMixture(10, n_chains=1))]
    start = time.process_time()
    run = models[0].fit(*train).density_.diagnostics_
    seconds = time.process_time() - start
    # Differences are clipped, so that no single far row decides.
    default, plain = models[0].log_density(*test), models[1].fit(*train).log_density(*test)
    outcome = "agree" if run.converged else "averaged"
    outcome = outcome if run.used.all() else f"{(~run.used).sum()} left out"
    occupied = f"{run.n_occupied.mean():.0f} of {models[0].density_.draws_.weights.shape[1]}"
    return (
        file.stem,
        f"{cut:,}",
        f"{seconds:.1f}",
        occupied,
        outcome,
        f"{np.nanmean(np.clip(default - plain, -5, 5)):.3f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", action="store_true", help="time a sweep instead")
    parser.add_argument("--scaling", action="store_true", help="time default fits instead")
    parser.add_argument("--data", type=Path, help="fit the tables with y_ columns here instead")
    args = parser.parse_args()
    with one_thread():
        if args.data:
            default_fit(*SIZES[0])
            files = sorted(args.data.glob("*.csv"))
            files = [file for file in files if pd.read_csv(file, nrows=1).filter(regex="^y_").size]
            header = ["Table", "Rows", "Seconds", "Components", "Chains", "Gain"]
            with qt.ignore_extrapolation():
                print_table(header, map(real_fit, files))
        elif args.sweeps:
            rows = [
                (task, *side_by_side(*times)) for task, *times in (*against_bayesm(), plain_fit())
            ]
            print_table(["Task", "quantour", "bayesm", "Ratio"], rows)
        elif args.scaling:
            default_fit(*SIZES[0])
            header = ["Rows", "Responses", "Covariates", "Seconds", "Sweeps", "Difference"]
            print_table(header, (default_fit(*size) for size in SIZES))
        else:
            header = ["Data", "bayesm, effective draws a second", "quantour", "Ratio"]
            header += ["With the sparse prior"]
            print_table(header, (race(*setting) for setting in RACES))


if __name__ == "__main__":
    main()
