"""Inputs that break tools of this kind, against every estimator."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")

SHORT_RUN = qt.GibbsMixture(n_components=3, n_burn=200, n_draws=50, thin=2, random_state=0)
ESTIMATORS = {
    "elliptical": qt.EllipticalQuantile(),
    "box": qt.BoxQuantile(),
    "directional": qt.DirectionalQuantile(),
    "conditional": qt.ConditionalQuantile(),
    "transport": qt.TransportQuantile(),
    "local": qt.LocalQuantile(estimator=qt.EllipticalQuantile()),
    "local linear": qt.LocalQuantile(estimator=qt.EllipticalQuantile(), degree=1),
    "local gaussian": qt.LocalQuantile(estimator=qt.BoxQuantile(), weighting="gaussian", degree=1),
    "local knn": qt.LocalQuantile(estimator=qt.DirectionalQuantile(), weighting="knn"),
    "local forest": qt.LocalQuantile(estimator=qt.EllipticalQuantile(), weighting="forest"),
    "gibbs": qt.SuperlevelQuantile(density=SHORT_RUN),
    "em": qt.SuperlevelQuantile(density="em"),
    "kde": qt.SuperlevelQuantile(density="kde"),
    "additive": qt.SuperlevelQuantile(density="additive"),
    "linear": qt.SuperlevelQuantile(density="linear"),
    "stacked": qt.SuperlevelQuantile(density="stacked"),
    "grid": qt.SuperlevelQuantile(density="em", level_set="grid"),
    "conformal": qt.Conformal(estimator=qt.EllipticalQuantile()),
    "cross-conformal": qt.Conformal(estimator=qt.BoxQuantile(), n_folds=3),
    "robust": qt.EllipticalQuantile(robust=True),
    "student": qt.SuperlevelQuantile(density="shrunken_student"),
    "global": qt.SuperlevelQuantile(density="em", level_set="global"),
    "transformed": qt.Transformed(transform="asinh"),
    "band": qt.Band(qt.SuperlevelQuantile(density="em")),
    "around": qt.Around(estimator=qt.SuperlevelQuantile(density="em")),
    "around ellipse": qt.Around(estimator=qt.EllipticalQuantile()),
    "online": qt.Online(qt.EllipticalQuantile()),
    "online around": qt.Online(qt.Around()),
}
# Rounding sends a random or iterative fit down another path, so it agrees only roughly.
CHAOTIC = {"gibbs", "additive", "stacked", "local forest"}
# Its scale may be in proportion to the predictions, so it depends on their origin.
CHAOTIC.add("online around")

N = 240
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (N, 2))
Y = X @ [[1, 0.5], [0, 0.3]] + RNG.normal(size=(N, 2)) @ [[1, 0.4], [0, 0.8]]
AT, WEIGHTS = X[:6], RNG.uniform(0.5, 2, N)


@pytest.fixture(params=ESTIMATORS)
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return clone(ESTIMATORS[name])


def outline(model, X=X, Y=Y, at=AT, weights=None):
    """Return the regions' corners at the query rows."""
    return np.array(model.fit(X, Y, sample_weight=weights).predict_region(at).bounds())


def predict_from_the_first_column(model):
    """Let a model that reads `X` as its predictions take a table of any width."""
    keys = [key for key in model.get_params() if key.endswith("predictor")]
    model.set_params(**dict.fromkeys(keys, (0, 0)))


def assert_same(name, found, expected):
    assert_allclose(found, expected, atol=0.6 if name in CHAOTIC else 0.02)


def test_scales_and_offsets(name, model):
    expected = outline(model)
    for scale, offset in [([1e-6, 1e6], 0), (1, [1e9, 0])]:
        moved = outline(model, X * scale + offset, Y * scale + offset, AT * scale + offset)
        assert_same(name, (moved - offset) / scale, expected)


def test_weights_are_relative_and_zeros_drop_rows(name, model):
    if name == "online around":
        pytest.skip("It refuses weights.")
    expected = outline(model, weights=WEIGHTS)
    for factor in (1e-12, 1e12):
        assert_same(name, outline(model, weights=WEIGHTS * factor), expected)
    padded = np.vstack([X + 50, X]), np.vstack([Y - 99, Y])
    assert_same(name, outline(model, *padded, weights=np.r_[np.zeros(N), WEIGHTS]), expected)


def test_containers_and_types_do_not_matter_and_are_not_modified(name, model):
    x, y = (1000 * X).round(), (1000 * Y).round()
    expected = outline(model, x.copy(), y.copy(), x[:6])
    frozen = np.asfortranarray(x), y.copy()
    frozen[0].flags.writeable = frozen[1].flags.writeable = False
    index = RNG.permutation(N)
    for given in [
        (x.astype(int), y.astype(np.float32)),
        (x.tolist(), y.tolist()),
        ([{"a": a, "b": b} for a, b in x], [{"u": u, "v": v} for u, v in y]),
        frozen,
        (pd.DataFrame(x, index, ["a", "b"]), pd.DataFrame(y, index, ["u", "v"])),
        (pl.DataFrame(x, ["a", "b"]), pl.DataFrame(y, ["u", "v"])),
    ]:
        assert_allclose(outline(model, *given, given[0][:6]), expected, rtol=1e-9)
    given = x.copy(), y.copy(), WEIGHTS.copy()
    given = given[:2] if name == "online around" else given
    model.fit(*given).predict_region(given[0]).contains(given[1])
    assert all(map(np.array_equal, given, (x, y, WEIGHTS)))


def test_the_fit_does_not_keep_the_users_arrays(model):
    x, y, at = X.copy(), Y.copy(), AT.copy()
    region = model.fit(x, y).predict_region(at)
    expected = model.predict_region(AT).margin(Y[:6])
    x[:] = y[:] = at[:] = 0
    assert_allclose(model.predict_region(AT).margin(Y[:6]), expected)
    assert_allclose(region.margin(Y[:6]), expected)


def test_a_selection_of_no_rows(model):
    region = model.fit(X, Y).predict_region(AT)[np.zeros(6, dtype=bool)].expand(0.1)
    assert region.volume().shape == region.contains(Y[:0]).shape == (0,)
    assert region.bounds()[0].shape == (0, 2)


def test_one_response_one_covariate_one_row(model):
    region = model.fit(X[:, 0], Y[:, 0]).predict_region([0.1])
    assert region.shape == (1,)
    intervals = region[0].boundary()
    assert_allclose(np.diff(intervals).sum(), region.volume()[0], rtol=0.02)
    column = model.fit(X[:, :1], Y[:, :1]).predict_region([[0.1]])
    assert_allclose(column.bounds(), region.bounds())


@pytest.mark.parametrize(
    "spoil",
    [
        np.round,
        lambda y: y * (np.arange(N)[:, None] % 3 > 0),
        lambda y: y.clip(-0.5),
        lambda y: np.exp(2 * y),
        lambda y: y / np.abs(np.random.default_rng(1).normal(size=(N, 1))),
    ],
    ids=["rounded", "point mass", "floor", "skewed", "heavy tails"],
)
def test_ties_and_tails_converge(name, model, spoil):
    y = spoil(Y)
    region = model.fit(X, y).predict_region(X[:80])
    assert np.isfinite(region.log_volume()).all()
    assert np.median(region.volume()) > 1
    assert region.contains(y[:80]).mean() > (0.3 if "knn" in name or "direc" in name else 0.75)


def test_extreme_unsorted_and_repeated_levels(name, model):
    levels = [0.9, 0.6, 0.9] if "conformal" in name else [0.999, 0.001, 0.999]
    volumes = model.set_params(level=levels).fit(X, Y).predict_region(AT).volume()
    assert_allclose(volumes[0], volumes[2])
    assert (volumes[0] > volumes[1]).all()


def test_untidy_covariates_give_the_tidy_regions(name, model):
    predict_from_the_first_column(model)
    kind = np.array(["a", "b", "c"])[np.arange(N) % 3]
    frame = pd.DataFrame({"x": X[:, 0], "flag": X[:, 1] > 0, "kind": kind})
    tidy = pd.get_dummies(frame, drop_first=True).astype(float)
    expected = outline(model, tidy, Y, tidy[:6])
    for untidy in (frame, pd.get_dummies(frame).assign(constant=3)):
        assert_same(name, outline(model, untidy, Y, untidy[:6]), expected)


def test_a_covariate_that_is_mostly_zero(model):
    predict_from_the_first_column(model)
    x = X[:, :1] * (np.arange(N)[:, None] % 8 == 0)
    assert np.isfinite(outline(model, x, Y, x[:9])).all()


def test_a_far_query_is_answered_and_flagged_once(name, model):
    model.fit(X, Y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        region = model.predict_region([[0, 0], [60, -60]])
        results = region.volume(), region.margin(Y[:2]), *region.bounds()
    # Online expects drift, and its filter follows the rows wherever they go.
    assert [w.category for w in caught] == [qt.ExtrapolationWarning] * ("online" not in name)
    assert region.extrapolated.tolist() == [False, name != "online around"]
    assert not any(np.isnan(result).any() for result in results)


def test_workers_batches_and_pickling_change_nothing(model):
    whole = model.fit(X, Y).predict_region(X[:40]).margin(Y[:40])
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=2)
    again = pickle.loads(pickle.dumps(model.fit(X, Y)))
    parts = [again.predict_region(X[rows]).margin(Y[rows]) for rows in np.split(np.arange(40), [1])]
    assert_allclose(np.concatenate(parts), whole, rtol=1e-6, atol=1e-6)


def test_a_file_and_a_study_take_it(model, tmp_path):
    qt.save(model.fit(X, Y), tmp_path / "model.qtr", keep_rows=True)
    margins = (m.predict_region(AT).margin(Y[:6]) for m in (model, qt.load(tmp_path / "model.qtr")))
    assert_array_equal(*margins)
    study = qt.compare({"it": model}, {"rows": (X, Y)}, n_splits=1, test_size=0.1, n_jobs=1)
    assert study.table["status"].tolist() == ["ok"]
    assert np.isfinite(study.table["mean_log_volume"]).all()


def test_a_region_expanded_to_a_points_margin_holds_it(model):
    region = model.fit(X, Y).predict_region(X[:40])
    assert region.expand(region.margin(Y[:40])).contains(Y[:40]).all()


def test_columns_are_matched_by_name(model):
    x, y = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(Y, columns=["u", "v"])
    region = model.fit(x, y).predict_region(x[:6])
    swapped = model.predict_region(x[["b", "a"]][:6]).margin(y[["v", "u"]][:6])
    assert_array_equal(swapped, region.margin(y[:6]))
    assert "u, v" in model.summary()
    with pytest.raises(ValueError, match=r"\['a', 'b'\].*\['a', 'c'\]"):
        model.predict_region(x.rename(columns={"b": "c"}))
    with pytest.raises(ValueError, match=r"\['u', 'v'\].*\['u'\]"):
        region.contains(y[["u"]][:6])
    with pytest.raises(qt.RowError, match="X column 'b'.*row 3"):
        model.predict_region(x.assign(b=np.where(np.arange(N) >= 3, np.inf, 0)))
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match="Y column 'u'.*row 0"):
            region.margin(y[:6].assign(u=bad))


def spoilt(array, value):
    array = array.copy()
    array.reshape(N, -1)[[200, 17], -1] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoilt(X, np.inf), Y), "X column 1.*row 17"),
        ((X, spoilt(Y, -np.inf)), "Y column 1.*row 17"),
        ((X, Y, spoilt(WEIGHTS, np.nan)), "sample_weight.*row 17"),
        ((X, Y, spoilt(WEIGHTS, -1)), "negative at row 17"),
        ((X[1:], Y), "239.*240"),
        ((X, Y, WEIGHTS[1:]), "239.*240"),
        ((X, {"u": Y[:, 0], "v": np.full(N, 0.1)}), "'v' is constant"),
        ((X, {"u": Y[:, 0], "w": Y[:, 1], "v": 3 - Y[:, 0] / 7}), r"\['u', 'v'\] are collinear"),
        ((X[np.arange(N) % 2], Y[np.arange(N) % 2]), "2 distinct rows.*at least"),
        ((X, Y, np.arange(N) < 2), r"2 distinct rows|but there are [12]\."),
        ((X[:0], Y[:0]), "0 rows"),
    ],
)
def test_bad_data_are_refused(name, model, arguments, message):
    if "around" in name:
        message += "|predictions' errors: Y column 'v' is collinear|must be .rows, 3. predictions"
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, [0.5, 1.5], []])
def test_bad_levels_are_refused(model, level):
    with pytest.raises(ValueError, match=r"\(0, 1\)"):
        model.set_params(level=level).fit(X, Y)
