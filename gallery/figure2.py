"""An elliptical median and its spherical modification (Hlubinka and Šiman 2013, Fig. 2)."""

import matplotlib.pyplot as plt
import numpy as np

import quantour as qt

_, Y = qt.datasets.simulate("figure2", random_state=0)

ellipsoid = qt.EllipticalQuantile(level=0.5).fit(Y).predict_region()
sphere = qt.EllipticalQuantile(level=0.5, constraints="spherical").fit(Y).predict_region()

figure, axes = plt.subplots(
    1, 2, figsize=(10, 4.2), subplot_kw={"projection": "3d"}, layout="constrained"
)
for ax, region, name in zip(axes, (ellipsoid, sphere), ("Elliptical", "Spherical"), strict=True):
    region.plot(ax=ax, color="mediumturquoise", alpha=0.2, label="")
    inside = region.contains(Y)
    ax.scatter(*Y[inside].T, s=4, color="teal", depthshade=False, linewidths=0, label="inside")
    ax.scatter(*Y[~inside].T, s=4, color="0.5", depthshade=False, linewidths=0, label="outside")
    ax.set_title(f"{name}: {inside.mean():.0%} inside, volume {region.volume():.1f}")
    ax.set(xlabel="$y_1$", ylabel="$y_2$", zlabel="$y_3$")
    ax.set_box_aspect(np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1), zoom=1.05)
    ax.locator_params(nbins=4)
    ax.view_init(elev=18, azim=-25)
figure.legend(
    *ax.get_legend_handles_labels(),
    loc="outside lower center",
    ncols=2,
    markerscale=3,
    frameon=False,
)
figure.savefig("figure2.png", dpi=130)
