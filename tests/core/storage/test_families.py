import json

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import quantour as qt
from tests.core.storage import families as golden
from tests.core.storage.families import FOLDER, X, Y, families, measure


@pytest.mark.parametrize("name", [*families(), *golden.SPECIAL, *golden.VIEWS])
def test_a_version_1_file_answers_as_it_did_and_can_be_saved_again(name, tmp_path):
    qt.save(qt.load(FOLDER / f"{name}.qtr"), tmp_path / "again.qtr", keep_rows=True)
    loaded = qt.load(tmp_path / "again.qtr")
    is_region = name in golden.VIEWS
    found = measure(loaded) if is_region else golden.answers(loaded, golden.queries(name))
    for question, expected in json.loads((FOLDER / f"{name}.json").read_text()).items():
        np.testing.assert_allclose(found[question], expected, 1e-4, 1e-4, err_msg=question)


def test_a_version_1_file_of_an_unfitted_model_can_be_fitted():
    loaded, fresh = qt.load(FOLDER / "unfitted.qtr"), golden.unfitted().set_params(n_folds=None)
    assert repr(loaded) == repr(fresh)
    regions = [model.fit(X, Y).predict_region(X[:3]) for model in (loaded, fresh)]
    assert measure(regions[0]) == measure(regions[1])


@pytest.mark.parametrize("name", families())
def test_a_fresh_model_and_its_regions_come_back_exactly(name, tmp_path):
    model = families()[name].fit(X, Y)
    region = model.predict_region(X[:3])
    qt.save(model, tmp_path / "model.qtr", keep_rows=True)
    qt.save(region, tmp_path / "region.qtr", keep_rows=True)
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


def test_a_local_density_keeps_its_settings_and_nearly_its_regions():
    """Its rows pile up at 0, and a limit there, which 0.1.0 never learnt, takes off a third."""
    model = qt.load(FOLDER / "local_density.qtr")
    volumes = model.predict_region([0.3, 1, 1.5, 2, 2.7]).volume()
    assert model.estimator_.support is None
    changes = np.log(volumes / [4.7, 5.3, 5.6, 7.5, 10.5])
    assert abs(changes.mean()) < 0.05 and np.abs(changes).max() < 0.25
