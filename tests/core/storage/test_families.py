import json

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import quantour as qt
from tests.core.storage.families import FOLDER, SHAPES, X, Y, families, measure


@pytest.mark.parametrize("name", families())
def test_a_version_1_file_predicts_what_it_did(name):
    regions = [qt.load(FOLDER / f"{name}.qtr").predict_region(X[:3])]
    regions += [qt.load(FOLDER / f"{name}_region.qtr")] if name in SHAPES else []
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    # Level sets are integrated numerically, and the rule for that may improve.
    for found in map(measure, regions):
        np.testing.assert_allclose(found["volume"], expected["volume"], rtol=0.03)
        np.testing.assert_allclose(found["margin"], expected["margin"], rtol=0.03, atol=0.03)


@pytest.mark.parametrize("name", families())
def test_a_fresh_model_and_its_regions_come_back_exactly(name, tmp_path):
    model = families()[name].fit(X, Y)
    region = model.predict_region(X[:3])
    qt.save(model, tmp_path / "model.qtr")
    qt.save(region, tmp_path / "region.qtr")
    loaded = qt.load(tmp_path / "model.qtr")
    assert repr(loaded) == repr(model)
    assert measure(loaded.predict_region(X[:3])) == measure(region)
    assert measure(qt.load(tmp_path / "region.qtr")) == measure(region)


def test_a_generator_as_the_seed(tmp_path):
    model = qt.Conformal(qt.EllipticalQuantile(), random_state=np.random.default_rng(0))
    qt.save(model, tmp_path / "model.qtr")
    volume = qt.load(tmp_path / "model.qtr").fit(Y).predict_region().volume()
    assert volume == model.fit(Y).predict_region().volume()


def test_scikit_learn_objects_are_refused_by_name(tmp_path):
    pipeline = make_pipeline(SplineTransformer(n_knots=2, degree=1), qt.BoxQuantile())
    model = qt.Conformal(pipeline, random_state=0).fit(X[["body_mass_g"]], Y)
    with pytest.raises(ValueError, match="model.estimator is a Pipeline"):
        qt.save(model, tmp_path / "model.qtr")
    with pytest.raises(ValueError, match="is a GradientBoostingRegressor"):
        qt.save(qt.BoxQuantile(regressor=GradientBoostingRegressor()), tmp_path / "model.qtr")
    assert not list(tmp_path.iterdir())
