import pickle
import warnings

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import quantour as qt
from tests.core.balls import Ball, BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 1))
    return X, X + rng.normal(size=(n, 2))


def calibrated(level, X, Y, **options):
    fitted = BallQuantile(level=level, stretch=0.3).fit(*draw(50, seed=99))
    return qt.Conformal(estimator=fitted, prefit=True).fit(X, Y, **options)


@pytest.mark.parametrize(
    ("n", "level", "rank"),
    [(99, 0.9, 90), (74, 0.68, 51), (19, 0.95, 19), (100, 0.9, 91), (5, 5 / 6, 5), (9, 0.1 * 3, 3)],
)
@pytest.mark.parametrize("weight", [None, 1e-12, 0.3])
def test_the_rank_is_exact(n, level, rank, weight):
    for seed in range(10):
        X, Y = draw(n, seed)
        model = calibrated(level, X, Y, sample_weight=weight and np.full(n, weight))
        assert model.predict_region(X).contains(Y).sum() == rank


@pytest.mark.parametrize(("level", "needed"), [(0.95, 19), (0.9, 9), (0.999, 999), (0.68, 3)])
def test_too_few_rows_are_refused_with_the_number_needed(level, needed):
    with pytest.raises(ValueError, match=f"at least {needed} .* there are {needed - 1}"):
        calibrated([0.5, level], *draw(needed - 1))
    calibrated(level, *draw(needed))


def test_too_few_rows_with_weight_blame_the_weights():
    with pytest.raises(ValueError, match="there are 7. sample_weight .* only 7 of the 400 rows"):
        calibrated(0.9, *draw(400), sample_weight=1.0 * (np.arange(400) < 7))


def test_levels_keep_their_order_and_others_need_no_refit():
    X, Y = draw(99)
    model = calibrated([0.9, 0.2, 0.9], X, Y)
    assert model.predict_region(X).contains(Y).sum(axis=1).tolist() == [90, 20, 90]
    region = model.predict_region(X, level=[0.75, 0.1])
    assert region.contains(Y).sum(axis=1).tolist() == [75, 10]
    assert region.at(0.1)[3].volume() == pytest.approx(np.pi * region.region.radius[1, 3] ** 2)
    with pytest.raises(ValueError, match="at least 999"):
        model.predict_region(X, level=0.999)


def test_tied_margins_stay_inside():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        Y = rng.integers(3, size=(400, 2)) * rng.uniform(0.1, 9)
        model = qt.Conformal(BallQuantile(stretch=0.1).fit(Y), level=0.7, prefit=True).fit(Y)
        assert model.predict_region().contains(Y).mean() >= 0.7


def test_weights_follow_the_weighted_quantile_at_the_effective_size():
    X, Y = draw(300)
    weights = np.random.default_rng(1).exponential(size=300) * (np.arange(300) > 20)
    model = calibrated(0.8, X, Y, sample_weight=weights)
    size = weights.sum() ** 2 / (weights**2).sum()
    before = model.estimator_.predict_region(X)
    expected = qt.weighted_quantile(before.margin(Y), weights, 0.8 * (size + 1) / size)
    # No weight is stored, which costs up to one row's share of the weight, and the rounding.
    above = qt.weighted_quantile(before.margin(Y), weights, 0.8 * (size + 1) / size + 3 / 279)
    assert expected < (model.predict_region(X).radius - before.radius).min() < above


def test_zero_weights_are_as_if_dropped():
    X, Y = draw(300)
    keep = np.arange(300) % 3 > 0
    model = qt.Conformal(BallQuantile(), random_state=0)
    expected = clone(model).fit(X[keep], Y[keep]).predict_region(X).volume()
    assert model.fit(X, Y, 1e12 * keep).predict_region(X).volume() == pytest.approx(expected)


@pytest.mark.parametrize("n_folds", [None, 4])
def test_a_group_is_never_on_both_sides(n_folds):
    X, Y = draw(400)
    groups = np.array([f"home {i % 100}" for i in range(400)])
    model = qt.Conformal(BallQuantile(), n_folds=n_folds, random_state=0).fit(X, Y, groups=groups)
    for fit in model.estimators_:
        trained = np.isin(Y[:, 0], fit.seen_[:, 0])
        assert trained.sum() == 300
        assert not set(groups[trained]) & set(groups[~trained])


def test_copies_within_a_group_count_once():
    X, Y = draw(99)
    copies = np.repeat(np.arange(99), 7)
    model = calibrated(0.9, X[copies], Y[copies], groups=copies)
    assert model.predict_region(X).contains(Y).sum() == 90
    with pytest.raises(ValueError, match="at least 9 calibration groups"):
        calibrated(0.9, X, Y, groups=np.arange(99) % 3)


@pytest.mark.parametrize("n_folds", [None, 3])
def test_each_category_gets_its_own_coverage(n_folds):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(["calm", "wild"], 12000, p=[0.8, 0.2])})
    wild = (X["kind"] == "wild").to_numpy()
    Y = rng.normal(size=(12000, 2)) * np.where(wild, 5, 1)[:, None]
    model = qt.Conformal(BallQuantile(), by="kind", n_folds=n_folds, random_state=0)
    inside = model.fit(X[:8000], Y[:8000]).predict_region(X[8000:]).contains(Y[8000:])
    assert inside[wild[8000:]].mean() == pytest.approx(0.9, abs=0.04)
    assert inside[~wild[8000:]].mean() == pytest.approx(0.9, abs=0.03)
    assert model.predict_region(X[wild][:1]).volume() == pytest.approx(np.pi * 25 * 4.6, rel=0.2)
    with pytest.raises(ValueError, match="'kind' = 'wild'"):
        model.fit(X[:30], Y[:30]) if n_folds else model.fit(X[:100], Y[:100])


@pytest.mark.parametrize("n_folds", [None, 3])
def test_a_rare_category_does_not_break_the_split(n_folds):
    X, Y = draw(80)
    frame = pd.DataFrame({"x": X[:, 0], "kind": ["a", "b", "c", "c", *"d" * 76]})
    frame["code"] = pd.Categorical([1] * 40 + [2] * 39 + [3])
    for seed in range(20):
        model = qt.Conformal(BallQuantile(), n_folds=n_folds, random_state=seed).fit(frame, Y)
        assert model.predict_region(frame).shape == (80,)


def test_cross_fitting_matches_its_definition():
    X, Y = draw(40)
    model = qt.Conformal(BallQuantile(level=[0.8, 0.5]), n_folds=5, random_state=0).fit(X, Y)
    points = np.random.default_rng(0).uniform(-5, 5, (40000, 2))
    beaten = np.zeros((2, len(points)))
    for fit in model.estimators_:
        held = ~np.isin(Y[:, 0], fit.seen_[:, 0])
        scores = fit.predict_region(X[held]).margin(Y[held])
        beaten += (scores[:, None] < fit.predict_region(X[:1])[:, 0].margin(points)[..., None]).sum(
            2
        )
    inside = beaten < [[33], [21]]
    region = model.predict_region(X[:1])[:, 0]
    # Scores are rounded up, by less than one rank in each fold.
    assert (inside <= region.contains(points)).all()
    assert (region.contains(points) <= (beaten < [[36], [24]])).all()
    assert region.volume() == pytest.approx(100 * region.contains(points).mean(axis=1), rel=0.06)
    lower, upper = region[0].bounds()
    assert ((lower <= points[inside[0]]) & (points[inside[0]] <= upper)).all()
    assert region.expand(np.inf).volume().tolist() == [np.inf] * 2
    assert region.expand(-np.inf).volume().tolist() == [0] * 2


def test_a_pipeline_sees_the_users_own_table():
    X, Y = draw(2000)
    X[::7] = np.nan
    pipeline = make_pipeline(SimpleImputer(), BallQuantile(stretch=3))
    model = qt.Conformal(pipeline, level=0.6, random_state=0).fit(X, Y, 1 + np.arange(2000) % 2)
    assert model.estimator_[-1].level == 0.6
    assert model.predict_region(X).contains(Y).mean() == pytest.approx(0.6, abs=0.06)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_every_kind_of_table_gives_the_same_regions(frame):
    X, Y = draw(100)
    model = qt.Conformal(BallQuantile(), random_state=0)
    expected = model.fit(X[:, 0].tolist(), Y.tolist()).predict_region(X).margin(Y)
    covariates, responses = frame({"x": X[:, 0]}), frame({"a": Y[:, 0], "b": Y[:, 1]})
    if frame is pd.DataFrame:
        covariates.index = covariates.index[::-1] + 1000
    model.fit(covariates, responses)
    assert (model.names_, model.covariates_.names) == (("a", "b"), ("x",))
    assert model.predict_region(covariates).margin(responses) == pytest.approx(expected)


def test_prefit_matches_responses_by_name_and_survives_refits_and_clones():
    Y = pd.DataFrame(draw(99)[1] * [1, 9] + [0, 50], columns=["a", "b"])
    fitted = BallQuantile().fit(Y)
    model = clone(qt.Conformal(fitted, prefit=True)).fit(Y[["b", "a"]])
    fitted.fit(Y + 100)
    assert pickle.loads(pickle.dumps(model)).predict_region().contains(Y).sum() == 90


def test_only_queries_beyond_all_the_rows_warn():
    X, Y = draw(100)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(8):
            model = qt.Conformal(BallQuantile(), random_state=seed).fit(X, Y)
            model.predict_region(X)
        assert model.predict_region([[0], [100]]).extrapolated.tolist() == [False, True]
    assert [w.category for w in caught] == [qt.ExtrapolationWarning]


def test_a_search_tunes_through_it():
    search = GridSearchCV(qt.Conformal(BallQuantile()), {"estimator__stretch": [1, 2]}, cv=2)
    assert np.isfinite(search.fit(*draw(200)).cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("prefit", [False, True])
@pytest.mark.parametrize("argument", [0, 1])
def test_a_gap_is_named_by_the_users_row(prefit, argument):
    data = draw(100)
    model = qt.Conformal(BallQuantile().fit(*data), prefit=prefit)
    data[argument][77, 0] = np.inf
    with pytest.raises(ValueError, match=f"{'XY'[argument]} column 0 .* row 77"):
        model.fit(*data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"calibration_size": 1.0}, "calibration_size"),
        ({"level": 95}, r"\(0, 1\)"),
        ({"n_folds": 1}, "n_folds"),
        ({"prefit": True}, "not fitted"),
        ({"by": "age"}, "by asks for column 'age'"),
        ({"estimator": SimpleImputer()}, "does not predict regions"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        qt.Conformal(**{"estimator": BallQuantile()} | settings).fit(*draw(100))


def test_a_region_that_does_not_expand_is_reported(monkeypatch):
    monkeypatch.setattr(Ball, "compute_expansion", lambda self, t: attrs.evolve(self))
    with pytest.raises(ValueError, match="Ball.expand"):
        calibrated(0.9, *draw(99))


class Stranger:
    """An estimator by its methods alone, with no base class and no level of its own."""

    def fit(self, Y):
        self.center = np.mean(Y, axis=0)
        return self

    def predict_region(self, X=None):
        return qt.Ellipsoid(self.center, np.eye(2), 1, level=0.8)


def test_an_estimator_needs_only_fit_and_predict_region():
    Y = draw(4000)[1]
    model = qt.Conformal(Stranger(), random_state=0).fit(Y[:2000])
    assert model.level_ == 0.8
    assert model.predict_region().contains(Y[2000:]).mean() == pytest.approx(0.8, abs=0.05)
    with pytest.raises(ValueError, match="at least 4"):
        model.fit(Y[:12])
    assert qt.compare({"it": Stranger()}, {"data": Y}, n_splits=1).table["level"].item() == 0.8


def test_mean_coverage_over_many_samples_lies_within_the_bounds():
    shares = []
    for seed in range(600):
        X, Y = draw(156, seed)
        model = qt.Conformal(BallQuantile(level=0.75), random_state=seed).fit(X[:56], Y[:56])
        shares.append(model.predict_region(X[56:]).contains(Y[56:]).mean())
    assert np.mean(shares) == pytest.approx(12 / 15, abs=0.015)


def test_the_summary_counts_the_calibration_rows():
    assert "25 held-out rows" in qt.Conformal(BallQuantile()).fit(*draw(100)).summary()


@pytest.mark.parametrize(("m", "noise"), [(2, 1e-4), (4, 1e-2), (12, 1)])
def test_cross_fitted_volumes_of_correlated_responses_match_a_plain_fits(m, noise):
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(4000, 1)) + noise * rng.normal(size=(4000, m))
    plain = qt.EllipticalQuantile().fit(Y).predict_region()
    crossed = qt.Conformal(qt.EllipticalQuantile(), n_folds=4).fit(Y).predict_region()
    assert crossed.log_volume() == pytest.approx(plain.log_volume(), abs=0.03 * m)


def test_a_cross_fitted_margin_rises_beyond_the_last_row():
    region = qt.Conformal(BallQuantile(), n_folds=3).fit(draw(60)[1]).predict_region()
    far = np.array([[10.0, 0], [20, 0]])
    near, farther = region.margin(far)
    wider = region.expand(near + 1e-9)
    assert near < farther
    assert wider.contains(far).tolist() == [True, False]
    assert 10 <= wider.bounds()[1][0] < 11
    assert wider.volume() == pytest.approx(100 * np.pi, rel=0.1)


def test_a_region_at_another_level_keeps_its_own_attributes():
    model = qt.Conformal(BallQuantile()).fit(draw(200)[1])
    other = pickle.loads(pickle.dumps(model.predict_region(level=0.5)))
    assert other.volume() == pytest.approx(np.pi * other.radius**2)
    assert other.radius < model.predict_region().radius


def test_an_estimator_that_ignores_a_list_of_levels_is_named():
    class OneBall(BallQuantile):
        def predict_region(self, X=None):
            return Ball(np.zeros(2), np.array(1.0))

    with pytest.raises(ValueError, match="OneBall predicts 1 level"):
        qt.Conformal(OneBall(), level=[0.5, 0.9]).fit(draw(100)[1])


def test_an_inner_search_gets_the_training_rows_groups():
    seen = []

    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(groups)
            return super().split(X, y, groups)

    rng = np.random.default_rng(0)
    X, Y, groups = rng.normal(size=(600, 1)), rng.normal(size=(600, 2)), np.arange(600) // 3
    search = GridSearchCV(qt.EllipticalQuantile(), {"constraints": ["c2", "c4"]}, cv=Watched(3))
    qt.Conformal(estimator=search).fit(X, Y, groups=groups)
    assert np.unique(seen[0], return_counts=True)[1].tolist() == [3] * 150


@pytest.mark.parametrize(
    ("estimator", "n", "settings", "crossed"),
    [
        (BallQuantile(level=0.9), 32, {}, True),
        (BallQuantile(level=0.9), 33, {}, False),
        (BallQuantile(level=[0.5, 0.99]), 300, {}, True),
        (qt.SuperlevelQuantile(density="em"), 99, {}, True),
        (qt.SuperlevelQuantile(density="em"), 100, {}, False),
        (qt.SuperlevelQuantile(density="em"), 99, {"n_folds": None}, False),
        (qt.SuperlevelQuantile(density="em"), 99, {"calibration_size": 0.5}, False),
    ],
)
def test_the_default_cross_fits_where_a_quarter_is_too_much(estimator, n, settings, crossed):
    X, Y = draw(n)
    model = qt.Conformal(estimator, **settings).fit(X, Y)
    assert model.cross_fitted_ == crossed
    assert (len(model.scores_[0].weights) == n) == crossed
    assert hasattr(model, "sample") == hasattr(estimator, "sample")


def test_automatic_folds_cover_the_level_on_average():
    X, Y = draw(500, seed=1000)
    models = [qt.Conformal(BallQuantile(level=0.9)).fit(*draw(25, seed)) for seed in range(60)]
    assert 0.88 < np.mean([model.predict_region(X).contains(Y).mean() for model in models]) < 0.95
