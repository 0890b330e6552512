"""Small files of formats 2 and 3, which between them hold every part that ``version1`` does not.

``python -m tests.core.storage.kept`` writes ``version3`` anew: the models that hold a part, or a
version of one, that the earlier folders lack. Once that format is released, begin another folder.
"""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd

import quantour as qt
from tests.core.storage import families
from tests.core.storage.families import X, Y

VERSION2, VERSION3 = (families.FOLDER.with_name(f"version{n}") for n in (2, 3))
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(len(Y), 4, 2))
FORECASTS = (Y + NOISE[:, 0]).set_axis(["f", "g"], axis=1)
DATED = FORECASTS.assign(day=pd.date_range("2024-01-01", periods=len(Y)))
UNTIDY = X.assign(body_mass_g=X["body_mass_g"].mask(NOISE[:, 1, 0] > 1), day=DATED["day"])
SCENARIOS = FORECASTS.to_numpy()[:, None] + NOISE
WIDE = pd.DataFrame(RNG.normal(size=(len(Y), 13)).cumsum(axis=1)).add_prefix("hour")
FALLING = np.abs(NOISE[:, 2]) - (np.arange(len(Y)) > 0.8 * len(Y))[:, None]
TIED = NOISE[:, 3, 0] > 0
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
    "additive": (qt.SuperlevelQuantile(density=qt.AdditiveDensity("em")), X[["sex"]], Y),
    "around": (qt.Around(["f", "g"], estimator=superlevel()), FORECASTS, Y),
    "band": (qt.Band(superlevel(), sides={0: "upper"}), X, Y),
    "conditional": (qt.ConditionalQuantile(), X, Y),
    "cross_box": (qt.Conformal(qt.BoxQuantile(), n_folds=2), X, Y),
    "cross_ellipse": (qt.Conformal(qt.EllipticalQuantile(), n_folds=2), X, Y),
    "directional": (qt.DirectionalQuantile(n_directions=6), X, Y),
    "distilled": (qt.SuperlevelQuantile(density=qt.DistilledDensity("em", 2, 16)), X, Y),
    "epanechnikov": _local("epanechnikov"),
    "even_grid": (superlevel(level_set="even_grid"), X, Y),
    "fenced": (None, X, Y),
    "given_a_limit": (superlevel(), X, Y),
    "gaussian": _local("gaussian"),
    "global": (superlevel(level_set="global"), X, Y),
    "knn": _local("knn"),
    "limits": (superlevel(), X, Y.assign(bill_depth_mm=(Y["bill_depth_mm"] - 16).clip(0))),
    "linear": (qt.SuperlevelQuantile(density="linear"), X, Y),
    "many_responses": (qt.SuperlevelQuantile(), X, WIDE.assign(hour0=WIDE["hour0"].abs())),
    "neighbours": (_stack(qt.NeighbourDensity(n_trees=6)), X, Y),
    "network": (_stack(qt.NetworkDensity(n_components=2, width=16)), X, Y),
    "online": (qt.Online(qt.Around(["f", "g"]), level=[0.5, 0.9], delay=2), DATED, Y),
    "online_box": (qt.Online(qt.BoxQuantile()), X, Y),
    "online_past_a_limit": (qt.Online(superlevel(), delay=2), DATED, FALLING),
    "online_total": (qt.Online(qt.Band(qt.Around(["f", "g"]), of="sum")), DATED, Y),
    "point_mass": (superlevel(), X, Y.assign(bill_depth_mm=Y["bill_depth_mm"].mask(TIED, 17))),
    "robust": (qt.EllipticalQuantile(robust=True), X, Y),
    "scenarios": (qt.Around(estimator="box"), SCENARIOS, Y),
    "tolerance": (qt.Conformal(qt.BoxQuantile(level=0.7), confidence=0.8), UNTIDY, Y),
    "transformed": (qt.Conformal(qt.Transformed()), X, Y),
    "transport": (qt.TransportQuantile(), X, Y),
    "your_function": (qt.Around(np.sqrt, estimator="elliptical"), FORECASTS**2, Y),
}
# One model for each new kind of region, which is stored on its own too.
REGIONS = ("band", "cross_box", "even_grid", "global", "many_responses", "transformed", "transport")
REGIONS += ("cross_ellipse", "online_past_a_limit", "point_mass", "given_a_limit")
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
        y = y[list(region.names)] if name.startswith("given") else y
        found = {"log_volume": region.log_volume(), "margin": region.margin(y)}
        found["bounds"] = np.array(region.bounds())
        if hasattr(saved, "centile"):
            found["centile"] = saved.centile(x, y)
    return {question: answer.tolist() for question, answer in found.items()}


def _make(name):
    model, x, y = MODELS[name.removesuffix("_region")]
    # No new fit has fences, so that part's latest version comes from saving an old file again.
    model = load(VERSION2 / "limits.qtr") if name == "fenced" else model.fit(x[OLD], y[OLD])
    with qt.ignore_extrapolation():
        given = {"given": {Y.columns[0]: "<40"}} if name.startswith("given") else {}
        return model.predict_region(x[NEW], **given) if name.endswith("_region") else model


def parts_in(*paths):
    """Return the kind, name and version of each part in these files."""
    parts = []
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            parts += json.loads(archive.read("model.json"))["parts"]
    return {(part["kind"], part["name"], part.get("version", 1)) for part in parts}


if __name__ == "__main__":
    shutil.rmtree(VERSION3, ignore_errors=True)
    VERSION3.mkdir()
    held = parts_in(*VERSION3.parent.glob("version*/*.qtr"))
    for name in [*NAMES, *PLAIN]:
        path = VERSION3 / f"{name}.qtr"
        qt.save(PLAIN[name] if name in PLAIN else _make(name), path, keep_rows=True)
        if parts_in(path) <= held:
            path.unlink()
            continue
        held |= parts_in(path)
        if name not in PLAIN:
            path.with_suffix(".json").write_text(json.dumps(answers(name, load(path))) + "\n")
