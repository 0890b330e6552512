"""Elliptical quantiles under two normalisations (Hlubinka and Šiman 2013, Fig. 1)."""

import quantour as qt

_, Y = qt.datasets.simulate("figure1", random_state=0)
levels = [0.1, 0.3, 0.5, 0.7, 0.9]

ax = qt.EllipticalQuantile(level=levels).fit(Y).predict_region().plot(Y, linewidth=2)
c4 = qt.EllipticalQuantile(level=levels, constraints="c4").fit(Y).predict_region()
c4.plot(ax=ax, color="black", linestyle=":", linewidth=1.2, label="")
ax.set(title="C2 (solid) and C4 (dotted)", xlabel="$y_1$", ylabel="$y_2$")
ax.set_aspect("equal")
ax.figure.set_size_inches(4.6, 6)
ax.figure.savefig("figure1.png", bbox_inches="tight")
