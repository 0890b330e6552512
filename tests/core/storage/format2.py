"""Small files of format 2, which between them hold every part that ``version1`` does not.

``python -m tests.core.storage.format2`` writes those that ``version2`` lacks. Delete a file to have
it written anew, but only while no release has had its parts' versions.
"""

import json

import numpy as np
import pandas as pd

import quantour as qt
from tests.core.storage import families
from tests.core.storage.families import X, Y

FOLDER = families.FOLDER.with_name("version2")
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(len(Y), 4, 2))
FORECASTS = (Y + NOISE[:, 0]).set_axis(["f", "g"], axis=1)
DATED = FORECASTS.assign(day=pd.date_range("2024-01-01", periods=len(Y)))
UNTIDY = X.assign(body_mass_g=X["body_mass_g"].mask(NOISE[:, 1, 0] > 1), day=DATED["day"])
SCENARIOS = FORECASTS.to_numpy()[:, None] + NOISE
WIDE = pd.DataFrame(RNG.normal(size=(len(Y), 13)).cumsum(axis=1)).add_prefix("hour")
# The rows to fit to; the others are asked about.
OLD, NEW = slice(-3), slice(-3, None)


def superlevel(**settings):
    return qt.SuperlevelQuantile(density=qt.EMMixture(n_components=2), **settings)


def _stack(member):
    return qt.SuperlevelQuantile(density=qt.StackedDensity(members=[member]))


def _local(weighting):
    return qt.LocalQuantile(weighting=weighting), X, Y


# Each model, with its rows.
MODELS = {
    "around": (qt.Around(["f", "g"], estimator=superlevel()), FORECASTS, Y),
    "band": (qt.Band(superlevel(), sides={0: "upper"}), X, Y),
    "epanechnikov": _local("epanechnikov"),
    "even_grid": (superlevel(level_set="even_grid"), X, Y),
    "gaussian": _local("gaussian"),
    "global": (superlevel(level_set="global"), X, Y),
    "knn": _local("knn"),
    "limits": (superlevel(), X, Y.assign(bill_depth_mm=(Y["bill_depth_mm"] - 16).clip(0))),
    "many_responses": (qt.SuperlevelQuantile(), X, WIDE.assign(hour0=WIDE["hour0"].abs())),
    "neighbours": (_stack(qt.NeighbourDensity(n_trees=6)), X, Y),
    "network": (_stack(qt.NetworkDensity(n_components=2, width=16)), X, Y),
    "online": (qt.Online(qt.Around(["f", "g"]), level=[0.5, 0.9], delay=2), DATED, Y),
    "online_box": (qt.Online(qt.BoxQuantile()), X, Y),
    "robust": (qt.EllipticalQuantile(robust=True), X, Y),
    "scenarios": (qt.Around(estimator="box"), SCENARIOS, Y),
    "tolerance": (qt.Conformal(qt.BoxQuantile(level=0.7), confidence=0.8), UNTIDY, Y),
    "transformed": (qt.Conformal(qt.Transformed()), X, Y),
    "transport": (qt.TransportQuantile(), X, Y),
    "your_function_checked": (qt.Around(np.sqrt, estimator="elliptical"), FORECASTS**2, Y),
    "your_function": (qt.Around(np.sqrt, estimator="elliptical"), FORECASTS**2, Y),
}
# One model for each new kind of region, which is stored on its own too.
REGIONS = ("band", "even_grid", "global", "many_responses", "transformed", "transport")
NAMES = [*MODELS, *(f"{name}_region" for name in REGIONS)]

# Parts that need no fit, and come back as they were.
PLAIN = {
    **{
        solver: qt.EllipticalQuantile(constraints=constraints, solver=qt.resolve(solver, qt.Solver))
        for solver, constraints in {
            "clarabel": [qt.C2(), qt.FixedCenter([1, 2])],
            "mosek": [qt.C3(), qt.OrthogonalB([1, -1])],
            "scs": [qt.C4(), qt.Spherical(), qt.ZeroCenter()],
        }.items()
    },
    "prior": qt.GibbsMixture(prior=qt.MixturePrior()),
    "region_list": qt.Region.concatenate(
        [qt.Box([0, 0], [1, 2]), qt.Ellipsoid([0, 0], np.eye(2), 1)]
    ),
}


def load(path):
    return qt.load(path, predictor=np.sqrt if path.stem.startswith("your_function") else None)


def answers(name, saved):
    """Return what a model, or its regions, say of three rows."""
    _, x, y = MODELS[name.removesuffix("_region")]
    x, y = x[NEW], y[NEW]
    with qt.ignore_extrapolation():
        if isinstance(saved, qt.Region):
            region = saved
        else:
            region = saved.backtest(x, y) if name.startswith("online") else saved.predict_region(x)
        found = {"log_volume": region.log_volume(), "margin": region.margin(y)}
        found["bounds"] = np.array(region.bounds())
        if hasattr(saved, "centile"):
            found["centile"] = saved.centile(x, y)
    return {question: answer.tolist() for question, answer in found.items()}


def _make(name):
    model, x, y = MODELS[name.removesuffix("_region")]
    model.fit(x[OLD], y[OLD])
    with qt.ignore_extrapolation():
        return model.predict_region(x[NEW]) if name.endswith("_region") else model


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, part in PLAIN.items():
        if not (path := FOLDER / f"{name}.qtr").exists():
            qt.save(part, path)
    for name in NAMES:
        if not (path := FOLDER / f"{name}.qtr").exists():
            qt.save(_make(name), path, keep_rows=True)
            path.with_suffix(".json").write_text(json.dumps(answers(name, load(path))) + "\n")
