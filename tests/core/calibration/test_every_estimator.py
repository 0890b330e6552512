"""The guarantee, for each built-in estimator."""

import numpy as np
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

ESTIMATORS = {
    "elliptical": lambda: qt.EllipticalQuantile(),
    "local": lambda: qt.LocalQuantile(
        estimator=qt.EllipticalQuantile(), weighting=qt.KNearest(k=80)
    ),
    "directional": lambda: qt.DirectionalQuantile(),
    "box": lambda: qt.BoxQuantile(),
    "conditional": lambda: qt.ConditionalQuantile(),
    "transport": lambda: qt.TransportQuantile(),
    "superlevel": lambda: qt.SuperlevelQuantile(density="em"),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param]()


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e9)])
def test_the_rank_is_exact_in_any_units(estimator, scale, offset):
    X, Y = qt.datasets.simulate("figure5", n=274, random_state=1)
    Y = Y * [scale, 1] + offset
    estimator.fit(X[74:], Y[74:])
    model = qt.Conformal(estimator, level=0.68, prefit=True).fit(X[:74], Y[:74])
    assert model.predict_region(X[:74]).contains(Y[:74]).sum() == 51


@pytest.mark.parametrize("n_folds", [None, 3])
def test_a_calibrated_model_covers_new_rows_and_is_saved(estimator, n_folds, tmp_path):
    X, Y = qt.datasets.simulate("figure5", n=1000, random_state=2)
    model = qt.Conformal(estimator, level=0.7, n_folds=n_folds, random_state=0).fit(
        X[:700], Y[:700]
    )
    qt.save(model, tmp_path / "model.qtr")
    margins = model.predict_region(X[700:]).margin(Y[700:])
    assert (margins <= 0).mean() == pytest.approx(0.7, abs=0.1)
    loaded = qt.load(tmp_path / "model.qtr")
    assert np.array_equal(loaded.predict_region(X[700:]).margin(Y[700:]), margins)


def test_superlevel_sets_stay_nested_and_agree_with_centiles_and_refits():
    X, Y = qt.datasets.simulate("figure5", n=1396, random_state=0)
    levels = np.array([0.2, 0.5, 0.505, 0.9])

    def fit(level):
        inner = qt.SuperlevelQuantile(level=level, density="em")
        return qt.Conformal(inner, random_state=0).fit(X[:396], Y[:396])

    model, X_new, Y_new = fit(0.7), X[396:], Y[396:]
    inside = model.predict_region(X_new, level=levels).contains(Y_new)
    assert (inside[:-1] <= inside[1:]).all()
    # Thresholds are rounded up by a fraction of a rank, of which there are 99.
    assert (fit(levels).predict_region(X_new).contains(Y_new) != inside).mean() < 0.003
    assert np.array_equal(model.centile(X_new, Y_new) <= levels[:, None], inside)
    assert np.array_equal(
        model.log_density(X[:9], Y[:9]), model.estimator_.log_density(X[:9], Y[:9])
    )
    assert not hasattr(qt.Conformal(qt.EllipticalQuantile()), "centile")
    with pytest.raises(ValueError, match="takes no outputs"):
        model.predict_region(X_new, outputs=[0])


@pytest.mark.parametrize("kind", [qt.EllipticalQuantile, qt.BoxQuantile, qt.LocalQuantile])
@pytest.mark.parametrize("n_folds", [None, 3])
def test_calibrated_levels_are_nested_at_fitted_levels_and_between(kind, n_folds):
    rng = np.random.default_rng(0)
    X, points = rng.uniform(size=(240, 2)), rng.normal(0, 2, (240, 2))
    model = qt.Conformal(kind(level=[0.5, 0.9, 0.95]), n_folds=n_folds)
    model.fit(X, rng.gamma(2, size=(240, 2)) - 2)
    inside = model.predict_region(X, level=[0.5, 0.69, 0.71, 0.9, 0.95]).contains(points)
    assert (np.diff(inside.astype(int), axis=0) >= 0).all()
    assert inside[-1].sum() > inside[0].sum()


def test_a_row_beyond_every_calibration_row_has_centile_one():
    Y = np.random.default_rng(0).normal(size=(300, 2))
    model = qt.Conformal(qt.SuperlevelQuantile(density="em")).fit(Y)
    assert model.centile([[50.0, -3.0], [0.0, 0.0]]).round(1).tolist() == [1, 0]
    assert model.centile([[50.0, -3.0]]) == 1
