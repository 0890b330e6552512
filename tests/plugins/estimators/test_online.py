import copy
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import quantour as qt
from quantour_plugins.estimators.online import ExtendedRegion

M = 4
COLUMNS = [f"f{j}" for j in range(M)]
CORRELATION = 0.7 ** np.abs(np.subtract.outer(range(M), range(M)))
ESTIMATORS = {
    "around": qt.Around(),
    "band": qt.Band(qt.Around(), sides={0: "upper", 1: "lower"}),
    "ellipse": qt.Around(estimator="elliptical"),
    "box": qt.BoxQuantile(),
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def series(n, seed=0):
    rng = np.random.default_rng(seed)
    F = rng.uniform(0, 10, (n, M))
    return F, F + rng.multivariate_normal(np.zeros(M), CORRELATION, n)


def dated(n, index=False):
    F, Y = series(n)
    days = pd.date_range("2024-01-01", periods=n)
    X, Y = pd.DataFrame(F, columns=COLUMNS), pd.DataFrame(Y, columns=list("abcd"))
    return (X.set_index(days), Y.set_index(days)) if index else (X.assign(day=days), Y)


def bounds(region):
    return np.array(region.bounds())


@every_estimator
@pytest.mark.parametrize("delay", [1, 3])
def test_a_backtest_is_the_loop_and_survives_a_file(name, delay, tmp_path):
    F, Y = series(230)
    Y[[190, 205]], Y[[199, 210], 1] = np.nan, np.nan
    model = qt.Online(ESTIMATORS[name], level=[0.9, 0.5], delay=delay).fit(F[:200], Y[:200])
    regions = model.backtest(F[200:], Y[200:])
    at_once = copy.deepcopy(model).update(F[200:], Y[200:])
    assert regions.shape == (2, 30)
    for t in range(200, 230):
        issued = model.predict_region(F[t])
        np.testing.assert_allclose(bounds(issued[:, 0]), bounds(regions[:, t - 200]), rtol=1e-12)
        assert model.update(F[t], Y[t]) is model
        if t % 10 == 0:
            qt.save(model, tmp_path / "model.qtr")
            before, model = model, qt.load(tmp_path / "model.qtr")
            assert np.array_equal(*(bounds(m.predict_region(F[:3])) for m in (before, model)))
    np.testing.assert_allclose(*(bounds(m.predict_region(F[:3])) for m in (at_once, model)))


@every_estimator
@pytest.mark.parametrize("changed", [196, 199, 210])
def test_an_outcome_first_counts_after_the_delay(name, changed):
    def issued(Y):
        model = qt.Online(ESTIMATORS[name], delay=5).fit(F[:200], Y[:200])
        return bounds(model.backtest(F[200:], Y[200:]))

    F, Y = series(220)
    Y[changed] = F[changed]
    other = Y.copy()
    other[changed:] += 50
    differs = (issued(Y) != issued(other)).any(axis=(0, 2))
    assert 200 + differs.argmax() == changed + 5


@every_estimator
@pytest.mark.parametrize("delay", [1, 7])
def test_coverage_keeps_to_its_bound_on_hostile_sequences(name, delay):
    F, Y = series(2200)
    t = np.arange(2200)[:, None]
    sizes = np.where(t // 150 % 2, 30, 0.1) * np.where(t % 97 == 0, 1e6, 1)
    Y = np.where(t < 200, Y, F + (Y - F) * sizes + 100 * (t > 1500))
    levels = np.array([0.5, 0.85, 0.9])
    model = qt.Online(ESTIMATORS[name], level=levels, delay=delay).fit(F[:200], Y[:200])
    regions = model.backtest(F[200:], Y[200:])
    inside = regions.contains(Y[200:])
    assert (np.diff(inside.astype(int), axis=0) >= 0).all()
    assert np.isfinite(bounds(regions[2])[..., 2:]).all()
    # Every miss of these very regions, and nothing else, has moved the thresholds.
    start, end = model.tracker_, model.update(F[200:], Y[200:]).tracker_
    drift = (end.states - start.states) / (start.step * 2000)
    np.testing.assert_allclose(levels - inside.mean(axis=1), drift, atol=delay / 2000)
    assert np.abs(drift).max() < (0.04 if name in ("around", "band") else 0.15)


@pytest.mark.parametrize("name", ["around", "ellipse"])
def test_an_opponent_who_sees_the_region_cannot_spoil_the_coverage(name):
    F, Y = series(700)
    model, inside = qt.Online(ESTIMATORS[name]).fit(F[:200], Y[:200]), []
    start = model.tracker_
    for f in F[200:]:
        region = model.predict_region(f)
        lower, upper = bounds(region)[:, 0]
        # Just outside if it can, and otherwise at the centre.
        y = (lower + upper) / 2
        y[0] = upper[0] + 1e-6 if upper[0] < f[0] + 6 else y[0]
        inside.append(region.contains(y)[0])
        model.update(f, y)
    span = np.ptp(np.r_[start.states, model.tracker_.scores])
    assert abs(np.mean(inside) - 0.9) < min(0.05, (span + start.step) / (start.step * 500))


@pytest.mark.parametrize(
    "estimator",
    [
        *("elliptical", "box", "directional", "conditional", "transport", "local"),
        qt.SuperlevelQuantile(density="em"),
        qt.SuperlevelQuantile(density="em", level_set="grid"),
        qt.Transformed(transform="asinh"),
        qt.Band(qt.SuperlevelQuantile(density="em")),
        qt.Conformal(qt.EllipticalQuantile()),
        make_pipeline(StandardScaler(), qt.EllipticalQuantile()),
    ],
    ids=str,
)
def test_any_estimator_regains_its_coverage_after_a_break(estimator):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(800, 1))
    Y = x + rng.normal(size=(800, 2)) * np.where(np.arange(800) < 400, 1, 1.7)[:, None]
    model = qt.Online(estimator, level=0.8).fit(x[:400], Y[:400])
    with qt.ignore_extrapolation():
        assert model.predict_region(x[400:]).contains(Y[400:]).mean() < 0.6
    assert abs(model.backtest(x[400:], Y[400:]).contains(Y[400:])[100:].mean() - 0.8) < 0.03


def test_bias_scale_and_shape_follow_a_break():
    F, Y = series(900)
    flipped = np.array([1, -1, 1, -1])
    Y[300:] = F[300:] + 8 + 3 * flipped * (Y - F)[300:]
    model = qt.Online(qt.Around()).fit(F[:300], Y[:300])
    late = model.backtest(F[300:], Y[300:])[-300:]
    truth = qt.Ellipsoid(np.zeros(M), np.linalg.inv(9 * CORRELATION), stats.chi2.ppf(0.9, M))
    assert np.exp((late.log_volume().mean() - truth.log_volume()) / M) < 1.12
    assert abs((late.center - F[-300:]).mean() - 8) < 0.5


def test_errors_that_vanish_or_explode_leave_regions_finite():
    F, Y = series(900)
    Y[200:500], Y[600] = F[200:500], 1e200
    regions = qt.Online(qt.Around()).fit(F[:200], Y[:200]).backtest(F[200:], Y[200:])
    assert np.isfinite(regions.log_volume()).all()
    assert regions[-200:].contains(Y[-200:]).mean() > 0.8


EM = qt.SuperlevelQuantile(density=qt.EMMixture(n_components=2))


@pytest.mark.parametrize(
    "estimator",
    [
        EM,
        make_pipeline(StandardScaler(), EM),
        qt.LocalQuantile(estimator=EM, weighting=qt.KNearest(70)),
        qt.Band(EM, sides={0: "lower"}),
        qt.Transformed(transform="log"),
    ],
    ids=["plain", "pipeline", "local", "band", "logarithms"],
)
def test_coverage_holds_when_outcomes_pass_what_the_estimator_thinks_possible(estimator):
    x, Y = np.arange(700.0)[:, None] % 2, np.abs(np.random.default_rng(0).normal(size=(700, 2)))
    Y[200:] -= 1
    model = qt.Online(estimator).fit(x[:200], Y[:200])
    assert (model.predict_region(x[:2]).bounds()[0] >= 0).all()
    regions = model.backtest(x[200:], Y[200:])
    inside, (lower, upper) = regions.contains(Y[200:]), regions[-20:].bounds()
    assert abs(inside[100:].mean() - 0.9) < 0.04
    assert -10 < lower.min() < -0.5
    assert ((lower <= Y[-20:]) & (Y[-20:] <= upper)).all(axis=1)[inside[-20:]].all()
    # Every miss of these very regions has moved the threshold.
    start, end = model.tracker_, model.update(x[200:-1], Y[200:-1]).tracker_
    assert (end.states - start.states) / start.step == pytest.approx((0.9 - inside[:-1]).sum())
    np.testing.assert_allclose(bounds(model.predict_region(x[-1:])), bounds(regions[-1:]))


def test_an_extended_region_is_the_union_of_its_pieces():
    disc = qt.Ellipsoid([[[0, 0]]], np.eye(2), 1, level=[0.9], n_rows=1)
    half = qt.ClippedEllipsoid.of(disc, np.array([[0, -np.inf], [np.inf, np.inf]]))
    region = ExtendedRegion.of(half, np.stack(half.bounds(), axis=2)[0], np.full((1, 2, 2), 3.0))
    np.testing.assert_allclose(bounds(region[0, 0]), [[-3, -1], [1, 1]])
    assert region.volume() == pytest.approx(np.pi / 2 + 6, rel=0.02)


def test_one_wild_outcome_is_soon_forgotten():
    Y = np.abs(np.random.default_rng(0).normal(size=(500, 1)))
    Y[210] = -999
    lower = qt.Online(EM).fit(Y[:200]).backtest(Y[200:]).bounds()[0]
    assert lower.min() > -3 and lower[-1] > -0.05


@pytest.mark.parametrize("index", [False, True])
def test_dates_show_rows_that_are_repeated_or_out_of_order(index):
    X, Y = dated(110, index)
    model = qt.Online(qt.Around(COLUMNS)).fit(X[:100], Y[:100]).update(X[102:104], Y[102:104])
    before = bounds(model.predict_region(X[105:]))
    for rows in [103], [5], [105, 105], [103, 104]:
        with pytest.raises(qt.RepeatedRowError, match="given twice"):
            model.update(X.iloc[rows], Y.iloc[rows])
    for rows in [101], [106, 105]:
        with pytest.raises(qt.RowOrderError, match="out of order"):
            model.update(X.iloc[rows], Y.iloc[rows])
    with pytest.raises(qt.RepeatedRowError):
        model.update(X.iloc[103], Y.iloc[103])
    with pytest.raises(qt.RepeatedRowError):
        model.backtest(X[102:], Y[102:])
    with pytest.raises(qt.RowOrderError):
        qt.Online(qt.Around(COLUMNS)).fit(X[::-1], Y[::-1])
    assert np.array_equal(before, bounds(model.predict_region(X[105:])))
    assert model.last_date_ == pd.Timestamp("2024-04-13")
    assert model.is_new(X, Y).tolist() == [False] * 104 + [True] * 6


@pytest.mark.parametrize("estimator", [None, "elliptical"])
def test_outcomes_that_come_late_are_judged_against_their_own_regions(estimator):
    X, Y = dated(240, index=True)
    fitted = qt.Online(qt.Around(COLUMNS, estimator=estimator), delay=4).fit(X[:200], Y[:200])
    expected = bounds(fitted.backtest(X[200:], Y[200:]))
    recorded, behind = copy.deepcopy(fitted), copy.deepcopy(fitted)
    for t in range(200, 240):
        # One user records each day at once; the other only when its outcome is known.
        for model in recorded, behind:
            found = bounds(model.predict_region(X[t : t + 1]))[:, 0]
            np.testing.assert_allclose(found, expected[:, t - 200], rtol=1e-9)
        recorded.update(X[t : t + 1], Y[t : t + 1] * np.nan)
        if t >= 203:
            assert recorded.is_new(X[t - 3 : t - 2], Y[t - 3 : t - 2])
            for model in recorded, behind:
                model.update(X[t - 3 : t - 2], Y[t - 3 : t - 2])


@every_estimator
def test_the_state_is_bounded(name, tmp_path):
    F, Y = series(1800)
    model, sizes = qt.Online(ESTIMATORS[name], delay=2).fit(F[:200], Y[:200]), []
    for rows in slice(200, 1000), slice(1000, None):
        qt.save(model.update(F[rows], Y[rows]), tmp_path / "model.qtr")
        sizes.append((tmp_path / "model.qtr").stat().st_size)
    assert sizes[1] < 1.03 * sizes[0]


def test_a_long_history_takes_little_memory_and_only_its_end_counts(monkeypatch):
    monkeypatch.setattr("quantour_plugins.estimators.around.filter.forecaster.MOST_ROWS", 100)
    F, Y = np.random.default_rng(0).normal(size=(2, 700, 30))
    long, short = (qt.Online(qt.Around()).fit(F[i:300], Y[i:300]) for i in (0, 200))
    assert np.array_equal(*(bounds(model.predict_region(F[300])) for model in (long, short)))
    tracemalloc.start()
    long.update(F[300:], Y[300:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 30 * 30 * 8


@pytest.mark.parametrize("name", ["around", "band"])
def test_centiles_agree_with_the_regions_and_are_uniform(name):
    F, Y = series(1500)
    model = qt.Online(ESTIMATORS[name]).fit(F[:800], Y[:800])
    F, Y = F[800:], Y[800:]
    Y[::5, 2] = np.nan
    centiles = model.centile(F, Y)
    for level in None, 0.3:
        inside = model.predict_region(F, level=level).margin(Y, gaps=True) <= 0
        assert np.array_equal(inside, centiles <= (level or 0.9))
    assert stats.kstest(centiles, "uniform").statistic < 0.12


def test_questions_are_answered_from_the_latest_errors():
    F, Y = series(900)
    Y[400:, 0] += 5
    model = qt.Online(qt.Around()).fit(F[:400], Y[:400]).update(F[400:], Y[400:])
    f = np.full((1, M), 5.0)
    truth = stats.multivariate_normal(cov=CORRELATION[:2, :2]).cdf([1, 1])
    assert abs(model.probability(f, upper={0: 11, 1: 6})[0] - truth) < 0.08
    account = model.explain(f, f + np.array([5, 0, -4, 0])).iloc[0]
    assert (account.reason, account.direction) == (2, "low") and account.centile > 0.99
    assert abs(model.marginal_effect(f, 1, output=1, level=0.5).to_frame().effect[0] - 1) < 0.1


def test_a_users_model_and_scenarios(tmp_path):
    def sampler(X):
        return X[:, None, :M] + X[:, None, M:] * np.array([[-1.0], [0], [1]])

    (F, Y), spread = series(500), np.exp(np.random.default_rng(1).normal(size=(500, 1)))
    X, Y = np.hstack([F, spread]), F + (Y - F) * spread
    qt.save(qt.Online(qt.Around(sampler)).fit(X[:300], Y[:300]), tmp_path / "model.qtr")
    regions = qt.load(tmp_path / "model.qtr", predictor=sampler).backtest(X[300:], Y[300:])
    assert np.corrcoef(regions.log_volume(), np.log(spread[300:, 0]))[0, 1] > 0.95


def test_bad_input_is_refused():
    F, Y = series(100)
    with pytest.raises(ValueError, match="delay"):
        qt.Online(qt.Around(), delay=0).fit(F, Y)
    with pytest.raises(ValueError, match="needs 30 rows"):
        qt.Online(qt.Around(), delay=80).fit(F, Y)
    with pytest.raises(ValueError, match="no sample_weight"):
        qt.Online(qt.Around()).fit(F, Y, sample_weight=F[:, 0])
    with pytest.raises(ValueError, match="must match"):
        qt.Online(qt.Around()).fit(F, Y).update(F[:3], Y[:2])


@pytest.mark.parametrize("band", [False, True])
def test_dry_spells_do_not_inflate_the_regions_of_wet_ones(band):
    rng = np.random.default_rng(0)
    wet = (rng.random(500) < 0.3).repeat(2)[:, None]
    Y = wet * rng.gamma(2, size=(1000, M))
    F, model = np.zeros(Y.shape), qt.Online(qt.Band(qt.Around()) if band else qt.Around())
    region = model.fit(F[:300], Y[:300]).backtest(F[300:], Y[300:])
    assert region.contains(Y[300:]).mean() == pytest.approx(0.9, abs=0.02)
    assert region.bounds()[1].max() < 5 * Y.max()


def walk(n=400, seed=0):
    steps = np.random.default_rng(seed).normal(size=n)
    return pd.Series(300 + steps.cumsum(), pd.date_range("2020-01-01", periods=n), name="y")


def delay_of(X, Y):
    return qt.Online(qt.Around(lambda X: np.zeros((len(X), Y.shape[1])))).fit(X, Y).delay_


PASSAGES = {
    "frames": lambda X, Y: (X, Y),
    "arrays": lambda X, Y: (X.to_numpy(), Y.to_numpy()),
    "polars": lambda X, Y: (pl.from_pandas(X), pl.from_pandas(Y)),
    "single precision, reordered": lambda X, Y: (X.to_numpy(), Y.to_numpy("f")[:, ::-1]),
    "standardised": lambda X, Y: (X.to_numpy(), StandardScaler().fit_transform(Y)),
    "changes": lambda X, Y: (X.to_numpy(), Y.to_numpy() - X.to_numpy()),
    "returns": lambda X, Y: (X.to_numpy(), Y.to_numpy() / X.to_numpy() - 1),
}


@pytest.mark.parametrize("name", PASSAGES)
@pytest.mark.parametrize(("horizon", "step", "delay"), [(6, 1, 6), (7, 3, 3), (4, 4, 1), (1, 1, 1)])
def test_the_delay_follows_from_the_rows(name, horizon, step, delay):
    X, Y = PASSAGES[name](*qt.windows(walk(), horizon, lags=1, step=step))
    assert delay <= delay_of(X, Y) <= delay + (name == "returns" and step > 1)


def test_the_delay_of_some_steps_of_counts_and_of_rows_with_gaps():
    X, Y = qt.windows(walk(), horizon=6, lags=1)
    outside = np.random.default_rng(1).normal(size=(len(X), 1))
    assert delay_of(X.to_numpy(), Y.to_numpy()[:, 5:]) == delay_of(outside, Y.iloc[:, 5:]) == 6
    assert delay_of(outside, Y.iloc[:, 3:]) == delay_of(outside, Y.to_numpy()[:, [0, 1, 5]]) == 6
    assert delay_of(X[::6], Y[::6]) == 1
    counts = np.random.default_rng(0).poisson(0.3, 400)
    assert [delay_of(*qt.windows(counts, 5, lags=1, step=step)) for step in (1, 5)] == [5, 1]
    torn = walk(600).to_numpy() * np.where(np.arange(600) % 50, 1, np.nan)
    assert delay_of(*qt.windows(torn, 20, lags=1)) == 20


@pytest.mark.parametrize("seed", range(3))
def test_smooth_cycles_are_not_taken_for_overlap(seed):
    hours = np.arange(24 * 100)
    load = np.sin(hours * np.pi / 12) * 50 + walk(len(hours), seed).to_numpy().cumsum() / 1e3
    assert delay_of(*qt.windows(load, 24, lags=24, step=24)) == 1


def test_bands_for_overlapping_horizons_are_no_narrower_than_the_truth():
    X, Y = qt.windows(walk(900).to_numpy(), horizon=6, lags=1)
    model = qt.Online(qt.Band(qt.Around([0] * 6))).fit(X[:500], Y[:500])
    widths = np.median(np.subtract(*model.backtest(X[500:], Y[500:]).bounds()[::-1]), axis=0)
    assert (widths > 2 * 1.645 * np.sqrt(np.arange(1, 7))).all()
    assert "6, from the rows" in model.summary()


def shops(n=150):
    walks = {name: walk(n, seed) for seed, name in enumerate("abc")}
    return qt.windows(pd.concat(walks, names=["shop", "day"]), horizon=2, lags=1)


@pytest.mark.parametrize("form", [lambda X: X, pd.DataFrame.reset_index, lambda X: X.to_numpy()])
def test_stacked_series_wait_for_each_others_outcomes(form):
    def issued(Y):
        predictor = ["y_lag1"] * 2 if hasattr(X, "columns") else [0, 0]
        model = qt.Online(qt.Around(predictor)).fit(X[:300], Y[:300])
        return bounds(model.backtest(X[300:], Y[300:]))

    X, Y = shops()
    X, Y = form(X), Y.to_numpy()
    other = Y.copy()
    other[330] += 5
    assert 300 + (issued(Y) != issued(other)).any(axis=(0, 2)).argmax() == 336


def test_each_series_is_taken_once_a_day_and_may_be_late(tmp_path):
    X, Y = shops()
    model = qt.Online(qt.Around(["y_lag1"] * 2)).fit(X[:300], Y[:300])
    expected = bounds(model.backtest(X[300:], Y[300:])[-1:])
    model.update(X[300:301], Y[300:301] * np.nan).update(X[301:302], Y[301:302])
    qt.save(model, tmp_path / "m.qtr")
    model = qt.load(tmp_path / "m.qtr")
    assert model.is_new(X[299:304], Y[299:304]).tolist() == [False, True, False, True, True]
    with pytest.raises(qt.RepeatedRowError):
        model.update(X[301:303], Y[301:303])
    model.update(X[300:301], Y[300:301]).update(X[302:-1], Y[302:-1])
    np.testing.assert_allclose(bounds(model.predict_region(X[-1:])), expected)


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%d%H%M"])
@pytest.mark.parametrize("kind", [int, str])
def test_compact_dates_show_rows_that_run_backwards(form, kind):
    X, Y = dated(60)
    X["day"] = X["day"].dt.strftime(form).astype(kind)
    assert qt.Online(qt.Around(COLUMNS)).fit(X, Y).last_date_ == pd.Timestamp("2024-02-29")
    for rows in (X[::-1], Y[::-1]), (X[::-1].set_index("day"), Y[::-1].to_numpy()):
        with pytest.raises(qt.RowOrderError):
            qt.Online(qt.Around(COLUMNS)).fit(*rows)


def test_dates_with_and_without_a_zone_are_not_mixed():
    X, Y = dated(60, index=True)
    model = qt.Online(qt.Around(COLUMNS)).fit(X[:50], Y[:50])
    with pytest.raises(ValueError, match="no time zone, but these have one"):
        model.update(X[50:].tz_localize("Asia/Tokyo"), Y[50:].to_numpy())


@pytest.mark.parametrize("name", ["around", "band", "ellipse"])
def test_coverage_returns_at_once_after_a_long_run_of_zeros(name):
    inside = []
    for seed in range(3):
        F, Y = series(530, seed)
        F[200:500] = Y[200:500] = 0
        model = qt.Online(ESTIMATORS[name]).fit(F[:200], Y[:200])
        inside.append(model.backtest(F[200:], Y[200:])[-30:].contains(Y[-30:]))
    assert np.mean(inside) > 0.78


@pytest.mark.parametrize(
    "model",
    [
        qt.Online(qt.Band(qt.Around())),
        qt.Online(qt.Around()),
        qt.Online(qt.Around(estimator="elliptical")),
        qt.Online(qt.BoxQuantile()),
        qt.Conformal(qt.Band(qt.Around(estimator=EM))),
    ],
    ids=str,
)
def test_steps_that_never_vary_are_fitted(model):
    F, Y = series(700)
    F, Y = (np.c_[np.zeros((700, 2)), 20 + values] for values in (F, Y))
    with qt.ignore_extrapolation():
        region = model.fit(F[:400], Y[:400]).predict_region(F[400:])
    lower, upper = np.median(bounds(region), axis=1)
    assert -0.5 < lower[0] <= 0 <= upper[0] < 0.5
    assert abs(region.contains(Y[400:]).mean() - 0.9) < 0.09


@every_estimator
def test_a_backtest_with_gaps_can_be_measured(name):
    F, Y = series(400)
    Y[[250, 300]], Y[[260, 310], 1] = np.nan, np.nan
    model = qt.Online(ESTIMATORS[name]).fit(F[:200], Y[:200])
    regions = model.backtest(F[200:], Y[200:])
    inside, expected = regions.contains(Y[200:]), regions.to_frame(Y[200:])["inside"]
    assert inside.count() == (196 if name == "ellipse" else 198)
    assert inside.mean() == expected.mean()
    measures = qt.metrics.evaluate(model, F[200:], Y[200:])
    assert measures["coverage"][0] == pytest.approx(expected.mean())
    assert not np.isnan(measures["score"][0])


def test_a_file_holds_the_last_outcome_and_no_exact_score(tmp_path):
    F, Y = series(400)
    model = qt.Online(qt.EllipticalQuantile()).fit(F[:200], Y[:200]).update(F[200:], Y[200:])
    qt.save(model, tmp_path / "m.qtr")
    with zipfile.ZipFile(tmp_path / "m.qtr") as file:
        arrays = [np.load(file.open(name)) for name in file.namelist()[1:]]
    stored = np.concatenate([array.ravel() for array in arrays])
    with qt.ignore_extrapolation():
        scores = model.tracker_.score(model.estimator_.predict_region(F).margin(Y))
    assert not np.isclose(scores[:, None], stored, rtol=1e-9, atol=0).any()
    assert np.flatnonzero(np.isin(Y, stored).all(axis=1)).tolist() == [399]
