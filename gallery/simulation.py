"""Errors of conditional quantiles in five designs (after Camehl, Fok and Gruber).

Usage: python simulation.py [REPEATS [ROWS]]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.preprocessing import PolynomialFeatures

import quantour as qt

LEVELS = np.array([0.2, 0.4, 0.6, 0.8])
DESIGNS = ["normal", "student", "lognormal", "heteroscedastic", "mixture"]
REPEATS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
ROWS = int(sys.argv[2]) if len(sys.argv) > 2 else 10_000


def true_quantiles(design, X, Y):
    """Integrate the true density along the first response, with the others held fixed."""
    location = design.location(X) if design.location else np.zeros_like(Y)
    scale = design.scale(X)[:, None] if design.scale else np.ones((len(Y), 1))
    grid = np.linspace(-15, 45, 12_001)
    quantiles = []
    for noise in (Y - location) / scale:
        line = np.column_stack([grid, np.tile(noise[1:], (len(grid), 1))])
        masses = softmax(design.noise.logpdf(line))
        quantiles.append(np.interp(LEVELS, masses.cumsum() - masses / 2, grid))
    return (location[:, :1] + scale * quantiles).T


def errors(name, seed):
    """Return each method's mean squared error for the first response, given all else."""
    X, Y = data = qt.datasets.simulate(name, n=ROWS, random_state=seed)
    X_new, Y_new = qt.datasets.simulate(name, n=200, random_state=1000 + seed)
    model = qt.SuperlevelQuantile(density=qt.GibbsMixture(n_components=5), random_state=seed)
    given = {1: Y_new[:, 1], 2: Y_new[:, 2]}
    with qt.ignore_extrapolation():
        found = {
            "mixture": model.fit(X, Y).predict_quantile(X_new, output=0, level=LEVELS, given=given)
        }
    old, new = (y[:, 1:] if x is None else np.c_[x, y[:, 1:]] for x, y in [(X, Y), (X_new, Y_new)])
    for degree, method in enumerate(["constant", "linear", "quadratic"]):
        powers = PolynomialFeatures(degree).fit(old).transform
        slopes, _ = qt.quantile_regression(powers(old)[:, 1:], Y[:, 0], np.ones(len(Y)), LEVELS)
        found[method] = slopes @ powers(new).T
    truth = true_quantiles(data.design, X_new, Y_new)
    return {method: np.mean((quantiles - truth) ** 2) for method, quantiles in found.items()}


runs = {name: pd.DataFrame([errors(name, seed) for seed in range(REPEATS)]) for name in DESIGNS}
table = pd.DataFrame({name: run.mean() for name, run in runs.items()})
print(table.to_string(float_format="{:.5f}".format))

figure, ax = plt.subplots(figsize=(8, 4.2), layout="constrained")
colors = ["firebrick", *qt.plots.style.colors(3)]
for k, (method, marker, color) in enumerate(zip(table.index, "osD^", colors, strict=True)):
    label = "Gibbs mixture" if method == "mixture" else f"{method} regression"
    mean, places = table.loc[method], np.arange(len(DESIGNS)) + 0.17 * (k - 1.5)
    ax.plot(mean, places, marker, color=color, markersize=6, label=label)
    spread = [run[method].sem() for run in runs.values()]
    ax.errorbar(mean, places, xerr=spread, fmt="none", color=color, capsize=2.5)
ax.set_yticks(range(len(DESIGNS)), DESIGNS)
ax.set_yticks(np.arange(len(DESIGNS) - 1) + 0.5, minor=True)
ax.tick_params(axis="y", which="both", length=0)
ax.set(
    xscale="log", xlabel="mean squared error of quantiles, ± one standard error", ylim=(4.5, -0.5)
)
ax.spines[["top", "right"]].set_visible(False)
ax.grid(axis="y", which="minor", color="0.9")
figure.legend(loc="outside upper center", ncols=4, frameon=False)
figure.savefig("simulation.png")
