"""Weights for a repeated point, beside Tukey's depth (Hlubinka and Šiman 2013, Fig. 3)."""

import matplotlib.pyplot as plt
import numpy as np

import quantour as qt

_, Y = qt.datasets.simulate("figure3", random_state=0)
points, counts = np.unique(Y, axis=0, return_counts=True)
figure, (left, right) = plt.subplots(
    1, 2, figsize=(8.5, 5), sharex=True, sharey=True, layout="constrained"
)

model = qt.EllipticalQuantile(level=[0.1, 0.3, 0.5, 0.7, 0.9]).fit(points, sample_weight=counts)
ellipses = model.predict_region()
ellipses.plot(points, ax=left)
left.scatter(*ellipses.center.T, c=qt.plots.style.colors(5), marker="s", s=16, zorder=3)

depths = np.arange(0.025, 0.4, 0.05)
model = qt.DirectionalQuantile(level=1 - depths, n_directions=360).fit(points, sample_weight=counts)
model.predict_region().plot(points, ax=right)
words = [f"{depth:.3f}" for depth in depths]
right.legend(
    right.lines, words, title="depth", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
)

titles = ["Elliptical quantiles and their centres", "Tukey's depth contours"]
for ax, title in zip((left, right), titles, strict=True):
    ax.plot(0, 2, "k^")
    ax.set(title=title, xlabel="$y_1$", ylabel="$y_2$", aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
    ax.label_outer()
figure.savefig("figure3.png")
