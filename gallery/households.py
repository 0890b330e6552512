"""Household spending given income (after Camehl, Fok and Gruber).

Usage: python households.py PATH/TO/CEX_2015_b.csv
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import quantour as qt

names = {"inc.a": "income", "food": "food", "house": "housing", "utili": "utilities"}
data = pd.read_csv(sys.argv[1], usecols=list(names)).rename(columns=names)
X, Y = data[["income"]], data[["food", "housing", "utilities"]]
levels, step = [0.2, 0.4, 0.6, 0.8], 6000
incomes = X.quantile(levels).round()

density = qt.GibbsMixture(n_components=5, covariates="joint", prior="paper")
model = qt.SuperlevelQuantile(
    density=density, transform="log1p", covariate_transform="log1p", random_state=0
)
model.fit(X, Y)

figure, axes = plt.subplots(1, 4, figsize=(12, 4.2), sharex=True, sharey=True, layout="constrained")
before = model.predict_region(incomes, outputs=["food", "housing"], level=levels)
after = model.predict_region(incomes + step, outputs=["food", "housing"], level=levels)
for i, (ax, income) in enumerate(zip(axes, incomes["income"], strict=True)):
    neighbours = Y[abs(np.log(data["income"] / income)) < 0.1]
    before[:, i].plot(neighbours, ax=ax)
    after[:, i].plot(ax=ax, linestyle="--", linewidth=1, label="")
    ax.get_legend().remove()
    ax.set(title=f"Income \\${income:,.0f}", xlabel="food (\\$)", ylabel="housing (\\$)")
    ax.set(xlim=(0, 16_000), ylim=(0, 36_000))
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(nbins=4)
    ax.label_outer()
ax.plot([], "k--", linewidth=1, label=f"with \\${step:,} more income")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
figure.savefig("households.png")

figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
grid = np.linspace(0.05, 0.95, 19)
for ax, output in zip(axes, Y, strict=True):
    effect = model.marginal_effect(incomes, feature="income", step=step, output=output, level=grid)
    effect.plot(ax).set(title=output.capitalize(), xlabel="quantile of spending", ylabel="")
    ax.get_legend().remove()
    ax.spines[["top", "right"]].set_visible(False)
axes[0].set_ylabel(f"change in \\$ for \\${step:,} more income")
figure.legend(
    *ax.get_legend_handles_labels(), title="income (\\$)", loc="outside right", frameon=False
)
figure.savefig("effects.png")
