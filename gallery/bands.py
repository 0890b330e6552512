"""How sure are the contours of penguins' bills, and how does the ellipse change with its level?"""

import matplotlib.pyplot as plt
import numpy as np

import quantour as qt

bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4), sharey=True, layout="constrained")

ellipses = qt.EllipticalQuantile(level=[0.5, 0.9])
qt.inference.bootstrap(ellipses, qt.predict_region, None, bills, 200).plot(bills, ax=left)
left.set_title("bootstrap", loc="right")

fitted = qt.SuperlevelQuantile(level=0.8).fit(bills)
qt.inference.posterior(fitted, qt.predict_region, 100).plot(bills, ax=right)
right.set_title("posterior", loc="right")
figure.savefig("bands.png")

axes = qt.plots.plot_levels(qt.EllipticalQuantile(level=np.arange(1, 20) / 20).fit(bills))
axes[0].figure.savefig("levels.png")
