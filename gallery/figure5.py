"""Local constant elliptical regression (Hlubinka and Šiman 2013, Fig. 5)."""

import numpy as np

import quantour as qt

X, Y = qt.datasets.simulate("figure5", random_state=0)
z = np.linspace(-1.9, 1.9, 39)

median = qt.EllipticalQuantile(level=0.5)
model = qt.LocalQuantile(estimator=median, weighting=qt.Epanechnikov(bandwidth=0.15)).fit(X, Y)
regions = model.predict_region(z)
ax = regions.plot(linewidth=1.2, alpha=0.8)
ax.scatter(*regions.center.T, c=qt.plots.style.colors(len(z)), s=30, edgecolors="white", zorder=3)
ax.set(title="Median regions from z = −1.9 (dark) to 1.9 (light)", xlabel="$y_1$", ylabel="$y_2$")
ax.set(aspect="equal")
ax.figure.set_size_inches(6.5, 5.6)
ax.figure.savefig("figure5.png")
