"""Elliptical quantiles that change shape with the level (Hlubinka and Šiman 2013, Fig. 4)."""

import quantour as qt

_, Y = qt.datasets.simulate("figure4", random_state=0)

model = qt.EllipticalQuantile(level=[0.1, 0.3, 0.5, 0.7, 0.9]).fit(Y)
ax = model.predict_region().plot(Y, linewidth=2)
ax.set(title="Each level has a shape of its own", xlabel="$y_1$", ylabel="$y_2$", aspect="equal")
ax.figure.set_size_inches(7.5, 3.9)
ax.figure.savefig("figure4.png")
