"""Check-loss estimators on tables that are short, wide, or full of rare labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

AREA = 14.5  # of the 90% region of a standard normal pair
LINEAR = [qt.EllipticalQuantile(), qt.BoxQuantile(), qt.LocalQuantile(degree=1)]
LINEAR.append(qt.LocalQuantile(estimator="box", weighting=qt.Epanechnikov(3), degree=1))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(
    "model", [*LINEAR, qt.LocalQuantile(weighting=qt.Epanechnikov(3), degree=1)]
)
@pytest.mark.parametrize("form", ["labels", "dummy", "reference"])
def test_a_label_of_three_rows_gets_an_ordinary_region_in_its_own_place(model, form):
    rare, other = np.arange(600) < 3, np.arange(600) >= 300
    X = {
        "labels": {"kind": np.select([rare, other], ["c", "b"], "a")},
        "dummy": np.column_stack([rare, other]),
        "reference": np.column_stack([~rare & ~other, other]),
    }[form]
    for seed in range(3):
        region = clone(model).fit(X, normal(600, 2, seed=seed)).predict_region(X)
        assert np.abs(region.bounds()).max() < 6
        assert region.volume().min() > AREA / 3
    if not isinstance(model, qt.LocalQuantile):
        Y = normal(600, 2) + 20 * rare[:, None]
        assert clone(model).fit(X, Y).predict_region(X)[0].contains([20, 20])


@pytest.mark.parametrize("model", [*LINEAR[:3], qt.LocalQuantile()])
def test_gaps_identifiers_and_more_covariates_than_rows(model):
    X = normal(700, 400)
    Y = 3 * X[:, [-1]] + normal(700, 2, seed=1)
    X[::5, -1] = np.nan
    table = {"id": [f"row{i}" for i in range(700)]} | {f"x{j}": x for j, x in enumerate(X.T)}
    old, new = ({k: v[rows] for k, v in table.items()} for rows in np.s_[:350, 350:])
    region = clone(model).fit(old, Y[:350]).predict_region(new)
    assert np.median(region.volume()) < 2.5 * AREA
    assert region.contains(Y[350:]).mean() > 0.8
    assert region.extrapolated.mean() < 0.1


@pytest.mark.parametrize(
    "model", [qt.EllipticalQuantile(), *(qt.LocalQuantile(degree=d) for d in (0, 1))]
)
def test_few_rows_for_many_responses(model, tmp_path):
    X = normal(2150, 4)
    Y = X @ normal(4, 12, seed=1) + normal(2150, 12, seed=2)
    qt.save(clone(model).fit(X[:150], Y[:150]), tmp_path / "m.qtr")
    region = qt.load(tmp_path / "m.qtr").predict_region(X[150:])
    truth = qt.Ellipsoid(np.zeros(12), np.eye(12), stats.chi2.ppf(0.9, 12)).volume()
    assert np.median(region.volume()) < 3 * truth
    assert 0.84 < region.contains(Y[150:]).mean() < 0.96


def test_least_squares_holds_out_whole_groups():
    def draw(n, seed):
        X, Y = normal(n, 3, seed=seed).repeat(4, 0), normal(n, 4, seed=seed + 1).repeat(4, 0)
        return X, Y + normal(4 * n, 4, seed=seed + 2) / 100

    groups, (X, Y) = np.arange(100) // 4, draw(500, 99)
    fits = [qt.EllipticalQuantile().fit(*draw(25, 3 * i), groups=groups) for i in range(10)]
    assert all(fit.least_squares_.all() for fit in fits)
    assert np.mean([fit.predict_region(X).contains(Y) for fit in fits]) > 0.85


def test_a_response_that_is_another_times_the_covariate():
    rng = np.random.default_rng(0)
    income = rng.lognormal(1, 0.45, 900)
    share = rng.exponential(0.09, 900) * (rng.random(900) > 0.25)
    Y = np.column_stack([share * income, share])
    given = qt.EllipticalQuantile(level=[0.5, 0.9]).fit(income, Y).predict_region(income)
    plain = qt.EllipticalQuantile(level=[0.5, 0.9]).fit(Y).predict_region()
    assert (np.median(given.volume(), axis=1) < 1.5 * plain.volume()).all()
    assert_allclose(given.contains(Y).mean(axis=1), [0.5, 0.9], atol=0.03)
    alone = qt.EllipticalQuantile(level=0.5).fit(income, Y).predict_region(income)
    assert_allclose(alone.volume(), given.volume()[0], rtol=1e-6)


@pytest.mark.parametrize("model", LINEAR[:2])
def test_a_centre_does_not_run_through_a_floor(model):
    X = (normal(800, 6) > 0).astype(float)
    Y = np.exp(X.sum(axis=1, keepdims=True) / 1.5 + normal(800, 2, seed=1) / 10)
    lower, upper = clone(model).set_params(level=0.5).fit(X, Y).predict_region(X).bounds()
    assert ((lower + upper) / 2 > 0).all()
    trend = clone(model).fit(X, Y).predict_region([[-5] * 6, [-6] * 6]).bounds()[0]
    assert (trend[1] < trend[0] - 1).all()


def test_a_box_whose_sides_meet_survives_shrinking():
    x = np.linspace(0, 1, 500)
    box = qt.BoxQuantile().fit(x, x[:, None] ** 3 * normal(500, 2)).predict_region(x)
    assert box.expand(-0.5).volume().min() > 0


@pytest.mark.parametrize("estimator", ["elliptical", "box"])
def test_a_category_whose_responses_are_constant(estimator):
    shop = np.array(["open", "other", "shut"])[np.arange(400) % 3]
    Y = (10 + normal(400, 2)) * (shop != "shut")[:, None]
    model = qt.LocalQuantile(estimator=estimator).fit({"shop": shop}, Y)
    region = model.predict_region({"shop": ["shut", "open"]})
    assert 0 < region.volume()[0] < region.volume()[1] / 50
    assert region.contains([[0, 0], [10, 10]]).all()


def test_windows_near_a_quadric_give_no_needles():
    x, Y = np.linspace(0, 1, 600), normal(600, 2)
    Y[:, 0] += 20 * x
    Y[:, 1] = (Y[:, 1] > 1) + (x > 0.7) * normal(600, seed=1) + normal(600, seed=2) / 1000
    lower, upper = qt.LocalQuantile().fit(x, Y).predict_region(x[::10]).bounds()
    assert (upper - lower < 6 * np.ptp(Y, axis=0)).all()


@pytest.mark.parametrize("weighting", ["epanechnikov", "knn", "forest"])
def test_a_local_level_does_not_depend_on_the_others(weighting, tmp_path):
    x, levels = normal(400), [0.99, 0.7, 0.9, 0.3, 0.95]
    Y = 3 * np.sin(2 * x)[:, None] + normal(400, 2, seed=1)
    qt.save(qt.LocalQuantile(weighting=weighting, level=levels).fit(x, Y), tmp_path / "m.qtr")
    together = qt.load(tmp_path / "m.qtr").predict_region(x[:10])
    for level in levels[:3]:
        alone = qt.LocalQuantile(weighting=weighting, level=level).fit(x, Y).predict_region(x[:10])
        assert_allclose(together.at(level).bounds(), alone.bounds(), atol=1e-5)


@pytest.mark.parametrize("weighting", ["epanechnikov", "knn", "forest"])
def test_local_tuning_holds_out_whole_groups(weighting):
    groups = np.arange(1500) // 25
    X = normal(60, 2)[groups] + normal(1500, 2, seed=1) / 100
    Y = normal(60, 2, seed=2)[groups] + normal(1500, 2, seed=3) / 5
    region = qt.LocalQuantile(weighting=weighting).fit(X, Y, groups=groups)
    region = region.predict_region(normal(300, 2, seed=4))
    assert region.contains(normal(300, 2, seed=5)).mean() > 0.8
    assert np.median(region.volume()) < 2 * AREA


@pytest.mark.parametrize("model", [qt.EllipticalQuantile(), qt.LocalQuantile()])
def test_messages_name_the_cause(model):
    x, Y = normal(300), normal(300, 2, seed=1)
    with pytest.raises(ValueError, match="sample_weight is so uneven"):
        clone(model).fit(x, Y, sample_weight=np.r_[1, 1, np.full(298, 1e-18)])
    with pytest.raises(ValueError, match="'sex' takes only two values"):
        clone(model).fit(x, {"height": Y[:, 0], "sex": Y[:, 1] > 0})
    with pytest.raises(ValueError, match="covariates and dummies: 3"):
        clone(model).fit(normal(12, 3), normal(12, 5, seed=1))
    hasty = qt.EllipticalQuantile(solver=qt.NativeSolver(max_iterations=2))
    with pytest.raises(qt.SolverError, match="ran out of iterations.*max_iterations, which is 2"):
        (qt.LocalQuantile(estimator=hasty) if hasattr(model, "degree") else hasty).fit(x, Y)
