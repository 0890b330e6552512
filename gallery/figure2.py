"""An elliptical median and its spherical modification (Hlubinka and Šiman 2013, Fig. 2)."""

import numpy as np

import quantour as qt

_, Y = qt.datasets.simulate("figure2", random_state=0)

ellipsoid = qt.EllipticalQuantile(level=0.5).fit(Y).predict_region()
sphere = qt.EllipticalQuantile(level=0.5, constraints="spherical").fit(Y).predict_region()
ax = ellipsoid.plot(surface=True, color="teal", alpha=0.55, label="elliptical")
sphere.plot(ax=ax, color="orange", alpha=0.2, label="spherical")
ax.set(title="Half of the points lie in each", xlabel="$y_1$", ylabel="$y_2$", zlabel="$y_3$")
ax.set_box_aspect(np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1), zoom=0.82)
ax.locator_params(nbins=4)
ax.view_init(elev=22, azim=-25)
ax.figure.set_size_inches(5, 5)
ax.figure.savefig("figure2.png")
