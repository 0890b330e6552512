import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt
from quantour.cli import main

onnxruntime = pytest.importorskip("onnxruntime")
PENGUINS = qt.datasets.penguins()
X, Y = PENGUINS[["body_mass_g", "sex"]], PENGUINS[["bill_length_mm", "bill_depth_mm"]]


def tensor(column):
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    return (
        column.to_numpy(float) if column.dtype.kind in "if" else column.fillna("").to_numpy(object)
    )


def ask(path, X, Y):
    columns = {name: tensor(column) for name, column in pd.concat([X, Y], axis=1).items()}
    return onnxruntime.InferenceSession(path).run(["centile", "inside"], columns)


def test_it_agrees_with_python(case, tmp_path):
    qt.export(case.model, path := tmp_path / "model.onnx")
    centile, inside = ask(path, case.X, case.Y)
    expected = case.model.predict_region(case.X).contains(case.Y)
    np.testing.assert_array_equal(inside, expected.T)
    assert 0.3 < inside.mean() < 0.99
    if hasattr(case.model, "centile"):
        np.testing.assert_allclose(centile, case.model.centile(case.X, case.Y), atol=1e-4)
    elif isinstance(case.model, qt.Conformal):
        halves = case.model.predict_region(case.X, level=0.5).contains(case.Y)
        np.testing.assert_array_equal(centile <= 0.5, halves)


def test_rows_that_cannot_be_judged_have_no_centile(tmp_path):
    model = qt.Conformal(qt.EllipticalQuantile(), by="sex").fit(X, Y)
    qt.export(model, path := tmp_path / "model.onnx")
    rows, outcomes = X[:5].astype({"body_mass_g": float, "sex": object}), Y[:5].copy()
    rows.iloc[0, 0], rows.iloc[1, 1], rows.iloc[2, 1] = np.inf, "mlae", None
    outcomes.iloc[3, 0] = np.nan
    centile, inside = ask(path, rows, outcomes)
    assert np.isnan(centile).tolist() == [True] * 4 + [False]
    assert inside.tolist() == [False] * 4 + [True]


def test_columns_of_arrays_are_named_by_position(tmp_path):
    qt.export(qt.EllipticalQuantile().fit(X.iloc[:, :1].values, Y.values), tmp_path / "model.onnx")
    inputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_inputs()
    assert [each.name for each in inputs] == ["x0", "y0", "y1"]


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (qt.SuperlevelQuantile(density="em"), "distilled"),
        (qt.Conformal(qt.BoxQuantile()), "distilled"),
        (qt.Conformal(make_pipeline(StandardScaler(), qt.EllipticalQuantile())), "no pipeline"),
    ],
)
def test_other_models_are_refused_with_the_remedy(model, remedy, tmp_path):
    with pytest.raises(ValueError, match=remedy):
        qt.export(model.fit(X[["body_mass_g"]], Y), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_names_that_cannot_work_are_refused(tmp_path):
    model = qt.EllipticalQuantile().fit(Y.set_axis(["inside", "outside"], axis=1))
    with pytest.raises(ValueError, match="name of an output"):
        qt.export(model, tmp_path / "model.onnx")
    with pytest.raises(ValueError, match=".onnx or .html"):
        qt.export(model, tmp_path / "model.txt")


def test_the_command_exports_again_and_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    qt.save(model := qt.EllipticalQuantile().fit(X, Y), "model.qtr")
    for name in ["model.onnx", "model.html"] * 2:
        assert not main(["export", "model.qtr", "-o", name])
    assert (ask("model.onnx", X, Y)[1] == model.predict_region(X).contains(Y)).all()
    assert main(["export", "model.qtr", "-o", "model.qtr"])
