"""Four definitions of an 80% region for two clusters (after Camehl, Fok and Gruber)."""

import matplotlib.pyplot as plt

import quantour as qt

_, Y = qt.datasets.simulate("bimodal", random_state=0)
_, new = qt.datasets.simulate("bimodal", n=50_000, random_state=1)
methods = {
    "Conditional": qt.ConditionalQuantile(level=0.8),
    "Directional": qt.DirectionalQuantile(level=0.8, n_directions=20),
    "Elliptical": qt.EllipticalQuantile(level=0.8),
    "Superlevel set": qt.SuperlevelQuantile(level=0.8, random_state=0),
}

figure, axes = plt.subplots(1, 4, figsize=(12, 3.2), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, methods.items(), strict=True):
    region = model.fit(Y).predict_region()
    region.plot(Y, ax=ax, color="teal", linewidth=2, label="")
    for curve in region.boundary():
        ax.fill(*curve.T, color="teal", alpha=0.18, linewidth=0)
    coverage = region.contains(new).mean()
    ax.set_title(f"{name}\ncovers {coverage:.0%} with area {region.volume():.1f}")
    ax.set(aspect="equal", xlim=(-6, 6), ylim=(-4.5, 4.5))
    ax.set_axis_off()
figure.savefig("regions.png")
