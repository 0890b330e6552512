"""Elliptical quantiles of the Palmer penguins' bills."""

import matplotlib.pyplot as plt

import quantour as qt

bills = qt.datasets.penguins()[["bill_length_mm", "bill_depth_mm"]]
regions = qt.EllipticalQuantile(level=[0.25, 0.5, 0.75, 0.9]).fit(bills).predict_region()

print(f"Bills of {len(bills)} penguins\n\nlevel  coverage  area (mm²)")
for region in regions:
    print(f"{region.level:5.0%}  {region.contains(bills).mean():8.1%}  {region.volume():10.1f}")

regions.plot(bills).set_title("Elliptical quantiles of penguins' bills")
plt.savefig("penguins.png", dpi=150)
print("\nThe figure is in penguins.png.")
