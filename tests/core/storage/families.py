"""A small model of each family. Running this file writes them to ``version1``.

The files there stand for those that users keep. Add one for a new family, but never rewrite one
to make a test pass: a part that can no longer read its old file has broken the format.
"""

import json
from pathlib import Path

import quantour as qt

FOLDER = Path(__file__).with_name("version1")
PENGUINS = qt.datasets.penguins()[::4]
X, Y = PENGUINS[["body_mass_g", "sex"]], PENGUINS[["bill_length_mm", "bill_depth_mm"]]
# One family for each kind of region, which is stored on its own too.
SHAPES = ("elliptical", "box", "conditional", "em", "grid", "cross_conformal")


def families():
    gibbs = qt.GibbsMixture(n_components=2, n_burn=50, n_draws=10, thin=1, n_chains=1)
    ellipse = qt.EllipticalQuantile(level=[0.5, 0.8])
    densities = {"gibbs": gibbs, "em": "em", "kde": "kde", "stacked": "stacked"}
    densities |= {name: name for name in ("network", "neighbours", "boosted", "shrunken_mixture")}
    weightings = ("epanechnikov", "gaussian", "knn", "forest")
    return {
        "elliptical": ellipse,
        "local_linear": qt.LocalQuantile(degree=1),
        "box": qt.BoxQuantile(),
        "conditional": qt.ConditionalQuantile(),
        "directional": qt.DirectionalQuantile(n_directions=8),
        "grid": qt.SuperlevelQuantile(density="em", level_set="grid", random_state=0),
        "conformal": qt.Conformal(ellipse, random_state=0),
        "cross_conformal": qt.Conformal(ellipse, n_folds=2, by="sex", random_state=0),
        **{name: qt.SuperlevelQuantile(density=d, random_state=0) for name, d in densities.items()},
        **{name: qt.LocalQuantile(estimator=ellipse, weighting=name) for name in weightings},
    }


def measure(region):
    return {"volume": region.volume().tolist(), "margin": region.margin(Y[:3]).tolist()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, model in families().items():
        if not (FOLDER / f"{name}.qtr").exists():
            qt.save(model.fit(X, Y), FOLDER / f"{name}.qtr")
            region = model.predict_region(X[:3])
            (FOLDER / f"{name}.json").write_text(json.dumps(measure(region)) + "\n")
            if name in SHAPES:
                qt.save(region, FOLDER / f"{name}_region.qtr")
