"""Five calibrated methods, three designs and three sample sizes.

Usage: python monte_carlo.py [REPLICATIONS]
"""

import sys

import quantour as qt

methods = {
    "Box": qt.BoxQuantile(),
    "Directional": qt.DirectionalQuantile(),
    "Elliptical": qt.EllipticalQuantile(),
    "Transport": qt.TransportQuantile(),
    "Superlevel": qt.SuperlevelQuantile(density="em"),
}
study = qt.compare(
    {name: qt.Conformal(method) for name, method in methods.items()},
    {"Normal": "figure1", "Banana": "banana", "Two clusters": "bimodal"},
    n=[100, 400, 1600],
    replications=int(sys.argv[1]) if len(sys.argv) > 1 else 50,
)
print(study.to_latex("monte_carlo.tex", metric="excess_log_volume", baseline="Elliptical"))
study.report("monte_carlo.html", metric="excess_log_volume", baseline="Elliptical")
study.plot(x="n", metric="excess_log_volume")[0].figure.savefig("monte_carlo.png")
