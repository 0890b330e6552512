import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
# That of the 90% region of a standard normal pair.
AREA = 14.47
EM = qt.SuperlevelQuantile(density="em")


def table(n, seed):
    """Forecasts that are 1 too low in u, with errors that are three times as large on holidays."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-50, 50, (n, 2)), columns=["fu", "fv"])
    X["day"] = rng.choice(["work", "holiday"], n)
    size = np.where(X.day == "holiday", 3.0, 1.0)
    Y = X[["fu", "fv"]].to_numpy() + [1, 0] + size[:, None] * rng.normal(size=(n, 2))
    return X, pd.DataFrame(Y, columns=["u", "v"]), size


def forecast(X):
    return X[["fu", "fv"]].to_numpy()


(X, Y, _), (X_NEW, Y_NEW, SIZES) = table(1200, 0), table(600, 1)


@pytest.fixture(scope="module")
def model():
    return qt.Conformal(qt.Around(["fu", "fv"])).fit(X, Y)


def test_bias_and_size_are_learnt_from_the_other_columns(model):
    region = model.predict_region(X_NEW)
    assert region.contains(Y_NEW).mean() == pytest.approx(0.9, abs=0.05)
    for size in 1, 3:
        assert np.median(region.volume()[size == SIZES]) == pytest.approx(AREA * size**2, rel=0.3)


def test_regions_follow_a_prediction_far_beyond_the_fit(model):
    lower, upper = model.predict_region({"fu": [900], "fv": [-700], "day": ["work"]}).bounds()
    np.testing.assert_allclose((lower + upper) / 2, [[901, -700]], rtol=0.02)


def test_every_question_is_answered_in_the_responses_units(model):
    at = {"fu": [10.0], "fv": [-20.0], "day": ["work"]}
    assert model.predict_quantile(at, "u", level=0.5) == pytest.approx(11, abs=0.3)
    assert model.predict_quantile(at, "v", level=0.5, given={"u": 12}) == pytest.approx(
        -20, abs=0.3
    )
    assert model.probability(at, lower={"u": 11}, upper={"v": -20}) == pytest.approx(0.25, abs=0.1)
    assert model.sample(at, 2000).mean(axis=1)[0] == pytest.approx([11, -20], abs=0.3)
    assert model.log_density(at, [11, -20]) == pytest.approx(-np.log(2 * np.pi), abs=0.35)
    assert model.marginal_effect(at, "fu", 2, "u", level=0.5).mean == pytest.approx(2, abs=0.1)
    wider = model.marginal_effect(X_NEW, "day", ("work", "holiday"), "u", level=0.8413).mean
    assert wider.mean() == pytest.approx(2, abs=0.6)
    account = model.explain(at, [np.nan, -26]).iloc[0]
    assert (account.reason, account.direction, account.centile) == ("v", "low", 1)


@pytest.mark.parametrize("estimator", [EM, "elliptical", qt.BoxQuantile(), qt.LocalQuantile()])
def test_all_kinds_of_predictor_agree(estimator):
    plain, outcomes = X[["fu", "fv"]][:300], Y[:300]
    ways = [
        (None, plain.to_numpy()),
        (None, pl.from_pandas(plain)),
        ([0, 1], plain.to_numpy()),
        (["fu", "fv"], plain.join(outcomes)),
        (lambda rows: rows[:, :, 0, 0], plain.to_numpy()[..., None, None]),
    ]
    regions = [
        qt.Around(p, estimator=estimator).fit(x, outcomes).predict_region(x[:50]) for p, x in ways
    ]
    for region in regions:
        np.testing.assert_allclose(region.bounds(), regions[0].bounds())
    assert regions[0].contains(outcomes[:50]).mean() > 0.78
    assert np.abs(regions[0][0].margin(regions[0][0].boundary()[0])).max() < 0.05


def test_fifty_rows_are_enough():
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        F = rng.normal(0, 20, (250, 2))
        outcomes = F + rng.normal(size=F.shape)
        region = qt.Around().fit(F[:50], outcomes[:50]).predict_region(F[50:])
        ratios.append([region.contains(outcomes[50:]).mean(), np.median(region.volume()) / AREA])
    coverage, size = np.mean(ratios, axis=0)
    assert coverage > 0.83
    assert size < 1.5


def test_regions_keep_to_the_responses_support():
    rng = np.random.default_rng(0)
    F = rng.normal(1, 2, (600, 2))
    rain = (F + rng.normal(size=F.shape)).clip(0)
    region = qt.Conformal(qt.Around()).fit(F[:400], rain[:400]).predict_region(F[400:])
    assert region.bounds()[0].min() == 0
    assert np.isfinite(region.log_volume()).all()
    assert region.contains(rain[400:]).mean() > 0.82


@pytest.mark.parametrize("estimator", [None, "elliptical"])
def test_scenarios_that_are_too_narrow_are_widened_row_by_row(estimator):
    rng = np.random.default_rng(0)
    centre, size = rng.normal(0, 5, (1400, 1, 2)), 10 ** rng.uniform(0, 1, (1400, 1, 1))
    scenarios = centre + size / 2 * rng.normal(size=(1400, 50, 2))
    outcomes = (centre + size * rng.normal(size=(1400, 1, 2)))[:, 0]
    model = qt.Conformal(qt.Around(estimator=estimator)).fit(scenarios[:1200], outcomes[:1200])
    ratios = model.predict_region(scenarios[1200:]).volume() / (AREA * size[1200:, 0, 0] ** 2)
    assert 0.8 < stats.gmean(ratios) < 1.25


def test_a_foreign_model_is_neither_changed_nor_saved(tmp_path):
    plain, path = X[["fu", "fv"]], tmp_path / "m.qtr"
    forest = RandomForestRegressor(5).fit(plain[:600], Y[:600])
    trees, model = forest.estimators_, clone(qt.Conformal(qt.Around(forest, estimator=EM)))
    expected = model.fit(plain[600:], Y[600:]).predict_region(plain[:3]).volume()
    assert forest.estimators_ is trees
    assert forest.random_state is None
    qt.save(model, path)
    np.testing.assert_array_equal(
        qt.load(path, predictor=forest).predict_region(plain[:3]).volume(), expected
    )
    with pytest.raises(ValueError, match=r"RandomForestRegressor, is not stored.*predictor="):
        qt.load(path).predict_region(plain[:3])


def test_an_estimator_that_cannot_take_errors_says_so():
    with pytest.raises(ValueError, match=r"predictions' errors.*log transform"):
        qt.Around(forecast, estimator=qt.Transformed()).fit(X, Y)
    with pytest.raises(ValueError, match="no predictor of its own"):
        qt.Around(forecast, estimator=qt.Around()).fit(X, Y)


def test_columns_need_no_predictor_after_loading(model, tmp_path):
    qt.save(model, tmp_path / "m.qtr")
    np.testing.assert_array_equal(
        qt.load(tmp_path / "m.qtr").centile(X[:5], Y[:5]), model.centile(X[:5], Y[:5])
    )
    with pytest.raises(ValueError, match="needs no predictor"):
        qt.load(tmp_path / "m.qtr", predictor=forecast)


def test_a_study_compares_models_around_scenarios_and_columns():
    scenarios = forecast(X)[:300, None] + np.random.default_rng(0).normal(size=(300, 9, 2))
    for predictor, rows in (None, scenarios), (["fu", "fv"], X[:300]):
        method = qt.Conformal(qt.Around(predictor, estimator=EM))
        found = qt.compare({"around": method}, {"table": (rows, Y[:300])}, n_splits=2).table
        assert found["coverage"].mean() > 0.8


@pytest.mark.parametrize(
    ("predictor", "rows", "message"),
    [
        (lambda X: forecast(X)[:, :1], X, r"shape \(1200, 1\).*\(1200, 2\)"),
        (lambda X: forecast(X)[:9], X, r"shape \(9, 2\)"),
        (lambda X: 1 / 0, X, "predictor raised ZeroDivisionError"),
        (RandomForestRegressor(), None, "X is required"),
        (forecast, X.assign(fu=X.fu.mask(X.index == 700)), r"missing \(NaN\).* row 700"),
        (["fu", "fv"], X.assign(fv=X.fv.mask(X.index == 700)), r"'fv' has a missing.* row 700"),
        (["fu"], X, "names 1 columns"),
        (["fu", "fw"], X, "'fw'"),
        (3.5, X, "must be a model"),
        (None, None, "X is required"),
        (None, Y, "have no error"),
    ],
)
def test_errors_name_their_cause(predictor, rows, message):
    with pytest.raises(ValueError, match=message):
        qt.Conformal(qt.Around(predictor, estimator=EM)).fit(rows, Y)


def test_a_moved_ellipsoid_has_its_quadratic_form():
    errors = qt.Ellipsoid([[[1, 0]]], [[2, 1], [1, 3]], 4, level=[0.9], n_rows=1)
    region = qt.MovedRegion(
        errors, np.array([[5.0, 7]]), np.array([[2, 0.1]]), level=[0.9], n_rows=1
    )[0, 0]
    offsets = region.boundary()[0] - region.center
    np.testing.assert_allclose(((offsets @ region.matrix) * offsets).sum(axis=1), region.kappa)
    assert not hasattr(qt.MovedRegion(qt.Box([0], [1]), np.zeros(1), np.ones(1)), "matrix")


def test_a_model_that_was_trained_on_a_frame_is_asked_with_a_dictionary():
    days = qt.datasets.power(200)
    X, Y = days[["wind_speed", "cloud"]], days[["wind", "solar"]]
    model = qt.Around(LinearRegression().fit(X, Y), estimator=qt.EllipticalQuantile()).fit(X, Y)
    asked = model.predict_region({"cloud": X["cloud"][0], "wind_speed": X["wind_speed"][0]})
    np.testing.assert_allclose(asked.center, model.predict_region(X[:1]).center)


def encoded(regressor):
    labels = make_column_transformer((OneHotEncoder(), ["day"]), remainder="passthrough")
    return make_pipeline(labels, regressor)


def ellipses(predictor, **settings):
    return qt.Around(predictor, estimator="elliptical", **settings)


@pytest.mark.parametrize(
    "wrap",
    [
        ellipses,
        lambda tree: qt.Conformal(ellipses(tree)),
        lambda tree: qt.Band(qt.Around(tree, estimator=EM)),
        lambda tree: qt.Online(qt.Band(qt.Around(tree))),
        lambda tree: qt.Online(ellipses(tree)),
    ],
)
def test_a_predictor_that_memorises_its_rows_is_cross_fitted(wrap):
    tree = encoded(DecisionTreeRegressor())
    region = wrap(tree).fit(X[:600], Y[:600]).predict_region(X_NEW)
    assert 0.84 < region.contains(Y_NEW).mean() < 0.98
    assert not hasattr(tree[-1], "tree_") and tree[-1].random_state is None


@pytest.mark.parametrize(
    "predictor", [SVR(kernel="linear"), GridSearchCV(SVR(), {"C": [99]}, cv=2)]
)
def test_a_predictor_of_one_response_is_fitted_to_each(predictor):
    model = ellipses(predictor).fit(forecast(X)[:150], Y[:150])
    np.testing.assert_allclose(model.predict_region([[10, -20]]).center, [[11, -20]], atol=2)


def test_the_predictor_gets_the_weights():
    weights = np.where(X.day == "work", 9.0, 1.0)
    model = ellipses(make_pipeline(StandardScaler(), LinearRegression()))
    expected = LinearRegression().fit(forecast(X), Y, weights).predict(forecast(X))
    np.testing.assert_allclose(
        model.fit(forecast(X), Y, weights).predictor_.predict(forecast(X)), expected
    )


def spy(check):
    """Return a predictor that shows `check` the first column of its training and query rows."""

    class Spy(BaseEstimator):
        def fit(self, X, y):
            self.seen_ = X[:, 0]
            return self

        def predict(self, X):
            check(self.seen_, X[:, 0])
            return np.zeros((len(X), 2))

    return Spy()


def test_folds_keep_groups_whole():
    rng, shared = np.random.default_rng(0), []
    patients = rng.integers(40, size=200)
    predictor = spy(lambda seen, asked: shared.append(np.isin(asked, seen).any()))
    ellipses(predictor).fit(patients[:, None], rng.normal(size=(200, 2)), groups=patients)
    assert shared == [False] * 5


@pytest.mark.parametrize(
    "wrap", [qt.Around, ellipses, lambda p: make_pipeline("passthrough", ellipses(p))]
)
def test_online_never_shows_the_predictor_the_future(wrap):
    times, outcomes = np.arange(260.0)[:, None], np.random.default_rng(0).normal(size=(260, 2))
    outcomes[[50, 120], 0], leads = np.nan, []
    model = qt.Online(
        wrap(spy(lambda seen, asked: leads.append(asked.min() - seen.max()))), delay=4
    )
    model.fit(times[:200], outcomes[:200]).backtest(times[200:], outcomes[200:])
    assert len(leads) > 5 and min(leads) == 4


def test_a_class_that_hides_its_fit_is_not_fitted_again():
    class Hidden(BaseEstimator):
        def fit(self, X, y):
            self.line = LinearRegression().fit(X, y)
            return self

        def predict(self, X):
            return self.line.predict(X)

    assert ellipses(Hidden().fit(forecast(X), Y)).fit(forecast(X), Y).predictor_ is None
    assert ellipses(Hidden()).fit(forecast(X), Y).predictor_ is not None


def test_a_predictor_that_was_fitted_for_the_user_is_never_dropped(tmp_path):
    model = qt.Conformal(ellipses(LinearRegression())).fit(forecast(X), Y)
    with pytest.raises(ValueError, match=r"predictor_ is a LinearRegression.*pickle"):
        qt.save(model, tmp_path / "m.qtr")
    assert not list(tmp_path.iterdir())
    centers = (
        m.predict_region([[1, 2]]).center for m in (model, pickle.loads(pickle.dumps(model)))
    )
    np.testing.assert_array_equal(*centers)


@pytest.mark.parametrize(
    "memorised",
    [
        lambda y: sum([y] * 20) / 20,
        lambda y: y.astype(np.float32),
        lambda y: y + 1e-11 * np.sin(y),
        lambda y: y + (np.arange(len(y)) % 4 == 0)[:, None] * np.sin(y),
    ],
)
@pytest.mark.parametrize("model", [qt.Around(), ellipses(None), qt.Online()])
def test_errors_of_rounding_size_are_refused(model, memorised):
    outcomes = Y.to_numpy()[:200] + 1000
    with pytest.raises(ValueError, match="no error beyond rounding"):
        model.fit(memorised(outcomes), outcomes)


def test_small_errors_that_are_real_are_fitted():
    nominal = np.random.default_rng(0).choice([10.0, 20, 500], (300, 1))
    measured = nominal + np.random.default_rng(1).normal(0, 0.002, (300, 1))
    volume = ellipses(None).fit(nominal, measured).predict_region([[20]]).volume()
    assert volume == pytest.approx(2 * 1.645 * 0.002, rel=0.3)


@pytest.mark.parametrize(
    ("rows", "make"),
    [
        (forecast(X), lambda last: last),
        (
            X.assign(name=X.index.map("patient {}".format)),
            lambda last: make_pipeline(
                make_column_transformer((OneHotEncoder(), ["day"]), ("passthrough", ["fu", "fv"])),
                last,
            ),
        ),
        (X.astype({"day": "category"}), encoded),
        (pl.from_pandas(X), encoded),
        (X.to_dict("records"), lambda last: make_pipeline(DictVectorizer(sparse=False), last)),
    ],
)
def test_load_refuses_another_predictor_and_the_file_holds_no_row(rows, make, tmp_path):
    own, other = (make(KNeighborsRegressor(k)).fit(rows[:600], Y[:600]) for k in (1, 2))
    qt.save(ellipses(own).fit(rows[600:], Y[600:]), path := tmp_path / "m.qtr")
    qt.load(path, predictor=pickle.loads(pickle.dumps(own)).predict)
    for wrong in other, forecast, lambda X: own.predict(X)[:, ::-1]:
        with pytest.raises(ValueError, match="another predictor"):
            qt.load(path, predictor=wrong)
    stored = qt.load(path).fingerprint_
    numbers = [c for c in stored.columns.values() if c.dtype == float] + [stored.sums.ravel()]
    assert not np.isin(np.concatenate(numbers), np.c_[forecast(X), Y]).any()
    assert "patient" not in str(stored.columns.get("name"))


def test_a_predictor_that_draws_at_random_is_known_again(tmp_path):
    rng = np.random.default_rng(0)

    def sampler(X):
        return forecast(X)[:, None] + rng.normal(size=(len(X), 20, 2))

    qt.save(ellipses(sampler).fit(X, Y), path := tmp_path / "m.qtr")
    for _ in range(20):
        qt.load(path, predictor=sampler)
    with pytest.raises(ValueError, match="another predictor"):
        qt.load(path, predictor=lambda X: sampler(X) + 3)


@pytest.mark.parametrize(
    ("predictor", "columns"),
    [
        (None, ["fu", "fv"]),
        (["fu", "fv"], list(X)),
        (encoded(LinearRegression()), list(X)),
        (encoded(LinearRegression()).fit(X, Y), list(X)),
    ],
)
def test_a_list_of_records_is_a_table(predictor, columns):
    model, rows = qt.Conformal(ellipses(predictor)), X[columns]
    expected = model.fit(rows, Y).predict_region(rows[:3]).margin(Y[:3])
    rows, outcomes = rows.to_dict("records"), Y.to_dict("records")
    asked = [dict(reversed(record.items())) for record in rows[:3]]
    found = model.fit(rows, outcomes).predict_region(asked).margin(outcomes[:3])
    np.testing.assert_allclose(found, expected, atol=1e-6)
