"""Centre-outward regions at 50%, 80% and 90%, beside the true smallest 90% region."""

import matplotlib.pyplot as plt

import quantour as qt

figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, name in zip(axes, ["figure1", "banana"], strict=True):
    data = qt.datasets.simulate(name, n=2000, random_state=0)
    qt.TransportQuantile(level=[0.5, 0.8, 0.9]).fit(data.Y).predict_region().plot(data.Y, ax=ax)
    data.design.true_region().plot(
        ax=ax, color="black", linestyle=":", linewidth=1, label="true 90%"
    )
    ax.get_legend().remove()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel="$y_1$", ylabel="$y_2$")
axes[0].set_title("Normal")
axes[1].set(title="Banana", xlim=(-2.8, 2.8), ylim=(-1.5, 6.5))
figure.legend(*ax.get_legend_handles_labels(), loc="outside right", frameon=False)
figure.savefig("transport.png")
