"""Local constant elliptical regression (Hlubinka and Šiman 2013, Fig. 5)."""

import numpy as np

import quantour as qt

X, Y = qt.datasets.simulate("figure5", random_state=0)
z = np.linspace(-1.9, 1.9, 21)

median = qt.EllipticalQuantile(level=0.5)
model = qt.LocalQuantile(estimator=median, weighting=qt.Epanechnikov(bandwidth=0.15)).fit(X, Y)
ax = qt.plots.plot_along(model.predict_region(z), {"z": z})
ax.get_legend().remove()
ax.set_title("Median regions and their centres", loc="left", pad=6)
ax.set(xlabel="$y_1$", ylabel="$y_2$", aspect="equal")
ax.figure.set_size_inches(7, 5.4)
ax.figure.savefig("figure5.png")
