"""A small model of each family. Running this file writes those that ``version1`` lacks.

The files there stand for those that users keep. Add one for a new family, but never rewrite one
to make a test pass: a part that can no longer read its old file has broken the format.
"""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import attrs
import numpy as np
import pandas as pd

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


def _calibrated_by_groups():
    groups, weights = np.arange(len(Y)) // 2, 1 + np.arange(len(Y)) % 3
    inner = qt.SuperlevelQuantile(density="em", level=0.8)
    return qt.Conformal(inner, calibration_size=0.5).fit(X, Y, weights, groups)


def _every_member():
    """Return a stack with a member of each kind, which no table this small would earn."""
    stack = qt.SuperlevelQuantile(density=qt.StackedDensity(members=["em"])).fit(X, Y)
    members = [
        qt.NetworkDensity(n_components=2, width=16),
        qt.NeighbourDensity(n_trees=6),
        qt.BoostedDensity(),
        qt.ShrunkenMixture(2),
        families()["gibbs"].density,
        qt.KernelDensity(),
    ]
    rows = stack.covariate_transform_.forward(stack.check_query(X).X)
    data = rows, stack.transform_.forward(Y.to_numpy()), np.ones(len(Y))
    fitted = [*stack.density_.members_, *(member.fit(*data) for member in members)]
    shares = np.arange(1, 8) / 28
    stack.density_ = attrs.evolve(stack.density_, members_=fitted, weights_=shares, scores_=-shares)
    return stack


def _by_the_command():
    with tempfile.TemporaryDirectory() as folder:
        PENGUINS.to_csv(f"{folder}/penguins.csv", index=False)
        command = [sys.executable, "-c", "from quantour.cli import main; exit(main())", "fit"]
        command += [f"{folder}/penguins.csv", "-o", FOLDER / "command.qtr"]
        subprocess.run([*command, "--x", ",".join(X), "--y", ",".join(Y)], check=True)
    return qt.load(FOLDER / "command.qtr")


def _log_additive():
    rng = np.random.default_rng(0)
    mass, sex = rng.uniform(2500, 6500, 1500), rng.choice(["female", "male"], 1500)
    noise = rng.normal(size=(1500, 2)) * np.exp((mass[:, None] - 4500) / 800)
    rows = pd.DataFrame({"body_mass_g": mass, "sex": sex})
    model = qt.EllipticalQuantile().fit(
        rows, pd.DataFrame(noise + np.array([40, 18]), columns=Y.columns)
    )
    assert model.size_.logged.all() and model.size_.knots.size
    return model


def _rare_label():
    rows = X.assign(sex=np.where(np.isin(np.arange(len(X)), [1, 30, 60]), "unknown", X["sex"]))
    return qt.Conformal(qt.EllipticalQuantile(level=0.8)).fit(rows, Y)


def _zeros():
    floored = Y.assign(bill_depth_mm=Y["bill_depth_mm"].where(np.arange(len(Y)) % 4 < 3, 0))
    return qt.SuperlevelQuantile(density="em").fit(X, floored)


# Models that take more than ``fit(X, Y)``.
SPECIAL = {
    "command": _by_the_command,
    "every_member": _every_member,
    "grouped": _calibrated_by_groups,
    "log_additive": _log_additive,
    "rare_label": _rare_label,
    "zeros": _zeros,
}
GIVEN = {"bill_length_mm": 40.0}
# Regions that are stored on their own: the model that gives each, and what it is asked.
VIEWS = {f"{name}_region": (name, {}) for name in SHAPES} | {
    "conditioned_region": ("gibbs", {"given": GIVEN}),
    "conditioned_stack_region": ("every_member", {"given": GIVEN}),
    "marginal_region": ("shrunken_mixture", {"outputs": ["bill_depth_mm"]}),
    "relabelled_region": ("conformal", {"level": 0.6}),
}


def unfitted():
    ellipse = qt.EllipticalQuantile(constraints=[qt.C1(), qt.Diagonal()], solver=qt.NativeSolver())
    local = qt.LocalQuantile(estimator=ellipse, weighting=qt.KNearest(k=40), level=0.7)
    return qt.Conformal(local, random_state=3)


def queries(name):
    return X[:3].assign(sex=["male", "unknown", "female"]) if name == "rare_label" else X[:3]


def measure(region):
    lower, upper = region.bounds()
    found = {"volume": region.volume(), "margin": region.margin(Y[list(region.names)][:3])}
    return {name: a.tolist() for name, a in (found | {"lower": lower, "upper": upper}).items()}


def answers(model, rows):
    """Return what a model says of three rows."""
    found = measure(model.predict_region(rows))
    if hasattr(model, "centile"):
        # The middle of a region is never beyond every calibration row.
        points = np.mean([found["lower"], found["upper"]], axis=0) + 0.3
        found["centile"] = model.centile(rows, pd.DataFrame(points, columns=Y.columns)).tolist()
    if hasattr(model, "predict_quantile"):
        ask = functools.partial(model.predict_quantile, rows, "bill_depth_mm", [0.25, 0.9])
        found |= {"quantile": ask().tolist(), "quantile_given": ask(given=GIVEN).tolist()}
        found["log_density"] = model.log_density(rows, Y[:3]).tolist()
    return found


def _add(name, make, ask):
    if not (path := FOLDER / f"{name}.qtr").exists():
        qt.save(make(), path, keep_rows=True)
    if not (record := path.with_suffix(".json")).exists():
        record.write_text(json.dumps(ask(qt.load(path))) + "\n")


def _view(name, options):
    return qt.load(FOLDER / f"{name}.qtr").predict_region(X[:3], **options)


if __name__ == "__main__":
    plain = {name: functools.partial(model.fit, X, Y) for name, model in families().items()}
    for name, make in (plain | SPECIAL).items():
        _add(name, make, functools.partial(answers, rows=queries(name)))
    for name, view in VIEWS.items():
        _add(name, functools.partial(_view, *view), measure)
    if not (FOLDER / "unfitted.qtr").exists():
        qt.save(unfitted(), FOLDER / "unfitted.qtr")
