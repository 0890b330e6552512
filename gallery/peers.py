"""The size and the cost of calibrated 90% regions, beside those of a spline flow."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import quantour as qt

PANELS = {
    "volume": "typical volume over the table's best",
    "test_us": "microseconds to test a row",
    "fit_s": "seconds to fit",
}
results = pd.read_csv(Path(__file__).parents[1] / "benchmarks/outside.csv")
typical = np.exp(np.log(results[list(PANELS)]).groupby(results["method"]).mean())
typical = typical.sort_values("volume", ascending=False)
places = results["method"].map(typical.index.get_loc)
colors = np.where(typical.index.str.contains("flow"), "0.2", qt.plots.style.ALERT)

size = (11, 1.3 + 0.32 * len(typical))
figure, axes = plt.subplots(1, 3, figsize=size, sharey=True, layout="constrained")
for ax, (column, label) in zip(axes, PANELS.items(), strict=True):
    ax.scatter(results[column], places, s=14, color="0.65", linewidths=0, label="one table")
    ax.scatter(typical[column], range(len(typical)), c=colors, marker="D", label="geometric mean")
    ax.set_xscale("log", base=2 if column == "volume" else 10)
    ax.set_xlabel(label)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
axes[0].set_yticks(range(len(typical)), typical.index)
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
figure.savefig("peers.png")
