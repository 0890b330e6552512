"""What testing a row costs under a plugin's density, beside a built-in's: alone and in a stack.

python -m benchmarks.plugins
"""

import runpy
import time
from pathlib import Path

import attrs
import numpy as np

import quantour as qt
from benchmarks.superlevel import skewed
from benchmarks.timing import one_thread, print_table

EXAMPLE = runpy.run_path(
    str(Path(__file__).parents[1] / "examples/quantour-student/quantour_student.py")
)
TRAINING_ROWS, QUERY_ROWS, ROUNDS = 2000, 256, 7
SHARES = (0.1, 0.3, 0.5)


def costs(model, densities, X, Y):
    """Return the least processor time, in µs a row, that each density takes in turn."""
    times = np.empty((ROUNDS, len(densities)))
    for turn, i in np.ndindex(times.shape):
        # A new copy remembers no row.
        predictive = qt.predictive.Predictive(
            attrs.evolve(densities[i]), model.transform_, limits=model.limits_
        )
        region = attrs.evolve(model.predict_region(X), predictive=predictive)
        region[:1].contains(Y[:1])
        start = time.process_time()
        region.contains(Y)
        times[turn, i] = time.process_time() - start
    return 1e6 * times.min(axis=0) / len(X)


def rows(m):
    X, Y = skewed(TRAINING_ROWS + QUERY_ROWS, m, np.random.default_rng(0))
    model = qt.SuperlevelQuantile(density="stacked").fit(X[QUERY_ROWS:], Y[QUERY_ROWS:])
    scaled = model.covariate_transform_.forward(X), model.transform_.forward(Y), np.ones(len(Y))
    built_in = qt.EMMixture(n_components=8, random_state=0)
    alone = [d.fit(*scaled) for d in (built_in, EXAMPLE["StudentMixture"](), EXAMPLE["Student"]())]
    cases, stack = {"alone": alone}, model.density_
    for share in SHARES:
        weights = np.append((1 - share) * stack.weights_, share)
        cases[f"in a stack, with weight {share}"] = [
            attrs.evolve(stack, members_=[*stack.members_, d], weights_=weights) for d in alone
        ]
    for name, densities in cases.items():
        ours, *theirs = costs(model, densities, X[:QUERY_ROWS], Y[:QUERY_ROWS])
        yield m, name, f"{ours:,.0f}", *(f"{cost / ours:.2f}×" for cost in theirs)


if __name__ == "__main__":
    header = ["Responses", "Use", "`EMMixture`, µs a row", "`StudentMixture`", "`Student`"]
    with one_thread(), qt.ignore_extrapolation():
        print_table(header, (row for m in (2, 3) for row in rows(m)))
