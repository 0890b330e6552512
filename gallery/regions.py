"""Five definitions of an 80% region for two clusters (after Camehl, Fok and Gruber)."""

import matplotlib.pyplot as plt

import quantour as qt

_, Y = qt.datasets.simulate("bimodal", random_state=0)
_, new = qt.datasets.simulate("bimodal", n=50_000, random_state=1)
methods = {
    "Box": qt.BoxQuantile(level=0.8),
    "Directional": qt.DirectionalQuantile(level=0.8, n_directions=20),
    "Elliptical": qt.EllipticalQuantile(level=0.8),
    "Superlevel set": qt.SuperlevelQuantile(level=0.8, random_state=0),
    "Conditional": qt.ConditionalQuantile(level=0.8),
}

figure, axes = plt.subplots(1, 4, figsize=(12, 2.8), sharex=True, sharey=True, layout="constrained")
# The conditional region is five times as long as the data, so it gets a picture of its own.
apart, last = plt.subplots(figsize=(5, 3.6), layout="constrained")
for ax, (name, model) in zip([*axes, last], methods.items(), strict=True):
    region = model.fit(Y).predict_region()
    region.plot(Y, ax=ax, color="teal", linewidth=2, label="")
    for curve in region.boundary():
        ax.fill(*curve.T, color="teal", alpha=0.18, linewidth=0)
    coverage = region.contains(new).mean()
    ax.set_title(f"{name}\ncovers {coverage:.0%} with area {region.volume():.1f}")
    ax.set_aspect("equal")
    ax.set_axis_off()
figure.savefig("regions.png", dpi=150, bbox_inches="tight")
apart.savefig("conditional.png")
