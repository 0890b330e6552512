import re
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour import registry

FIT = "fit p.csv --y length,depth -o m.qtr"
QUICK = f"{FIT} --method elliptical"


def test_the_default_is_the_calibrated_stacked_density(run, penguins):
    report = run(f"{FIT} --x mass,sex --level 0.8 --seed 3").out
    X, Y = penguins[["mass", "sex"]], penguins[["length", "depth"]]
    density = qt.StackedDensity(keep_rows=False, random_state=3)
    inner = qt.SuperlevelQuantile(level=0.8, density=density, random_state=3)
    expected = qt.Conformal(estimator=inner, random_state=3).fit(X, Y).predict_region(X)
    np.testing.assert_allclose(qt.load("m.qtr").predict_region(X).margin(Y), expected.margin(Y))
    # Neither fitted nor calibration rows can show coverage.
    assert "%" not in report and "quantour compare" in report
    assert f"median area is {np.median(expected.volume()):.4g}" in report
    assert "sex (2 labels)" in report
    assert "centile" in run("predict m.qtr p.csv").out.partition("\n")[0]


def test_flags_choose_parts_by_name(run):
    flags = "--constraints c4,diagonal --solver native --weighting knn --set weighting.k=80"
    run(f"{FIT} --x mass {flags} --set calibration_size=0.4 --set degree=1 --level 0.5,0.8")
    model = qt.load("m.qtr")
    assert model.calibration_size == 0.4 and model.level_.tolist() == [0.5, 0.8]
    assert model.estimator.weighting.k == 80 and model.estimator.degree == 1
    assert model.estimator.estimator.constraints == ["c4", "diagonal"]
    assert model.estimator.estimator.solver == "native"


def test_weights_and_groups_reach_the_fit(run, penguins):
    run(f"{QUICK} --weights mass --groups flipper_length_mm --level 0.7")
    expected = qt.Conformal(estimator=qt.EllipticalQuantile(level=0.7), random_state=0)
    expected.fit(
        penguins[["length", "depth"]],
        sample_weight=penguins["mass"],
        groups=penguins["flipper_length_mm"].astype(str),
    )
    volume = qt.load("m.qtr").predict_region().volume()
    assert volume == pytest.approx(expected.predict_region().volume())


def test_every_format_gives_the_same_file(run, penguins):
    run(f"{QUICK} --x sex")
    clean = Path("m.qtr").read_bytes()
    penguins.to_excel("p.xlsx", startrow=2)
    penguins.to_parquet("p.parquet")
    penguins.rename(columns=str.upper).to_csv("p.txt", sep=";", decimal=",")
    for source in "p.xlsx", "p.parquet", "p.txt --decimal ,":
        run(f"{QUICK} --x sex".replace("p.csv", source))
        assert Path("m.qtr").read_bytes() == clean


def test_rows_with_missing_values_are_named_and_dropped_on_request(run, refusal, penguins):
    penguins.loc[3, "depth"] = penguins.loc[7, "island"] = None
    penguins.to_csv("p.csv")
    assert re.search("'depth' has a missing value .* at row 5, .* --drop-missing", refusal(QUICK))
    assert "row 9 (island). Fill them, or give --drop-missing" in refusal(f"{FIT} --groups island")
    result = run(f"{QUICK} --drop-missing")
    assert "row 5 (depth)" in result.err and "332 rows" in result.out


def test_the_librarys_errors_give_the_files_rows(refusal, penguins):
    penguins.loc[3, "mass"] = -1
    penguins.to_csv("p.csv")
    assert "negative at row 5" in refusal(f"{QUICK} --weights mass")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit p.csv", "--y"),
        ("fit p.csv --y ,", "--y needs"),
        ("fit q.csv --y a", "q.csv: No such file"),
        ("fit . --y a", "Is a directory"),
        ("fits", "No such command"),
        (f"{FIT} --x Length", "given twice"),
        (f"{FIT} --x height", "no column 'height'"),
        (f"{FIT} --categorical year", "not one of --x"),
        (f"{FIT} --level 90", "(0, 1)"),
        (f"{FIT} --seed -1", "--seed"),
        (f"{FIT} --seed x", "--seed"),
        (f"{FIT} --method oval", "elliptical"),
        (f"{FIT} --solver fast", "native"),
        (f"{FIT} --encoding klingon", "--encoding"),
        (f"{FIT} --sep ';;'", "--sep"),
        (f"{QUICK} --density em", "--density does not apply"),
        (f"{QUICK} --set k=1", "calibration_size"),
        (f"{QUICK} --set level.k=1", "cannot be applied"),
        (f"{QUICK} --set k", "NAME=VALUE"),
        (f"{QUICK} --level 0.999", "999"),
        (f"{QUICK} -o p.csv", "overwrite the input"),
        (f"{QUICK} -o no/m.qtr", "does not exist"),
        ("predict p.csv p.csv", "not a quantour model file"),
        ("compare p.csv --y length --methods oval", "elliptical"),
        ("compare p.csv --y length -o a.doc", ".html"),
        ("compare p.csv --y length --methods box --set k=1,2", "none of box"),
        ("compare p.csv --y length --constraints c2,c4 --baseline c1", "--baseline"),
        ("compare p.csv --y length --methods elliptical --level 0.999", "No method could run"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_output_alone(line, message, refusal):
    Path("m.qtr").write_text("old")
    assert message in refusal(line)
    assert Path("m.qtr").read_text() == "old"


def test_compare(run):
    result = run("compare p.csv --y length,depth --methods elliptical,box --splits 20 -o study.csv")
    assert "elliptical" in result.out and "box" in result.out
    table = pd.read_csv("study.csv")
    assert len(table) == 40 and table["coverage"].mean() == pytest.approx(0.9, abs=0.04)


def test_compare_constraints_and_settings(run):
    command = "compare p.csv --y length,depth --methods directional --set n_directions=4,16"
    result = run(f"{command} --constraints c2,c2+spherical --baseline c2 --splits 3 -o study.csv")
    volumes = pd.read_csv("study.csv").groupby("method")["mean_log_volume"].mean()
    assert volumes.nunique() == 4 and "p_value" in result.out
    assert volumes["c2+spherical"] > volumes["c2"]
    assert "directional n_directions=16" in volumes


def test_help_loads_no_heavy_library():
    code = "import sys, quantour.cli as c; c.main([]); c.main(['fit', '-h']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "predict" in words and not {"sklearn", "numba", "pandas", "scipy"} & set(words)


def test_compare_writes_a_workbook(run):
    run("compare p.csv --y length,depth --methods box --splits 2 -o study.xlsx")
    assert pd.read_excel("study.xlsx")["method"].tolist() == ["box", "box"]


def test_a_constraint_takes_its_argument_after_its_name(run, refusal):
    run(f"{FIT} --constraints diagonal,fixed_center=44,17")
    region = qt.load("m.qtr").predict_region()
    np.testing.assert_allclose([*region.center, region.matrix[0, 1]], [44, 17, 0], atol=1e-9)
    assert "fixed_center=1,2" in refusal(f"{FIT} --constraints fixed_center")
    assert "not a number" in refusal(f"{FIT} --constraints fixed_center=a,b")


def test_a_transform_gives_the_librarys_regions_of_possible_values(run, refusal, penguins):
    Y = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 2)), columns=["length", "depth"])
    Y.to_csv("p.csv")
    run(f"{QUICK} --no-calibrate")
    assert qt.load("m.qtr").predict_region().bounds()[0].min() < 0
    run(f"{QUICK} --no-calibrate --transform log")
    bounds = qt.load("m.qtr").predict_region().bounds()
    on_logs = qt.EllipticalQuantile().fit(np.log(Y)).predict_region()
    np.testing.assert_allclose(bounds, np.exp(on_logs.bounds()), 1e-5)
    assert "asinh" in refusal(f"{QUICK} --transform cube")
    assert "--transform log" in refusal(f"{FIT} --method transformed")


def test_a_model_holds_training_rows_only_on_request(run):
    """Neighbours follow these steps better than the stack's other members do."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 600)
    y = rng.normal(size=40)[(40 * x).astype(int)] + 0.02 * rng.normal(size=600)
    pd.DataFrame({"x": x, "y": y}).to_csv("steps.csv")

    def n_rows_in_file():
        with np.load("m.qtr") as arrays:
            tables = [arrays[name] for name in arrays if name.startswith("arrays")]
        return max(len(table) for table in tables if table.ndim == 2 and table.shape[1] == 1)

    report = run("fit steps.csv --y y --x x --no-calibrate -o m.qtr").out
    assert re.search(
        r"no training rows. With --keep-rows, regions would be about \d+% smaller", report
    )
    qt.save(qt.load("m.qtr"), "copy.qtr")
    assert n_rows_in_file() < 600
    assert (
        "--keep-rows"
        not in run("fit steps.csv --y y --x x --no-calibrate -o m.qtr --keep-rows").out
    )
    assert n_rows_in_file() == 600
    with pytest.raises(ValueError, match="holds training rows"):
        qt.save(qt.load("m.qtr"), "copy.qtr")


def test_a_level_beyond_the_rows_is_named(run):
    line = "fit p.csv --y length,depth --method elliptical --no-calibrate --level"
    assert "support levels only up to 0.98" in run(f"{line} 0.9999").out
    assert "support levels" not in run(f"{line} 0.9").out


@attrs.define(slots=False, eq=False, repr=False, kw_only=True)
class Passing(qt.Wrapper):
    estimator: object = "box"
    level: object = None

    def fit_rows(self, rows):
        self.fit_inner(rows)

    def predict_region(self, X=None):
        return self.estimator_.predict_region(X)


@pytest.mark.parametrize(
    ("flags", "inner"),
    [
        ("--solver scs", qt.BoxQuantile(solver="scs")),
        ("--set solver=scs", qt.BoxQuantile(solver="scs")),
        ("--constraints diagonal", qt.EllipticalQuantile(constraints=["diagonal"])),
        ("--density em", qt.SuperlevelQuantile(density="em")),
        (
            "--weighting knn",
            qt.LocalQuantile(estimator=qt.BoxQuantile(), weighting="knn", level=0.9),
        ),
    ],
)
def test_a_wrapper_hands_on_the_flags_of_parts(flags, inner, run, monkeypatch):
    catalogue = [*registry.components(), registry.Component("estimator", "passing", Passing, "")]
    monkeypatch.setattr(registry, "_catalogue", lambda: catalogue)
    run(f"fit p.csv --y length,depth --x mass --method passing --no-calibrate -o m.qtr {flags}")
    assert repr(qt.load("m.qtr").estimator_) == repr(inner)
