"""Rows that come in runs, when nobody passes groups."""

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.core.balls import BallQuantile

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")


def visits(n_patients, seed):
    """Return covariates that are nearly the same at each visit, responses, and the patients."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_patients).repeat(rng.integers(2, 10, n_patients))
    X = rng.normal(size=(n_patients, 3))[who] + rng.normal(0, 0.02, (len(who), 3))
    Y = X[:, :2] + rng.normal(size=(n_patients, 2))[who] + rng.normal(0, 0.2, (len(who), 2))
    return pd.DataFrame(X, columns=[*"abc"]), Y, who


def shown_by(clue, X, Y, who):
    if clue == "the rows' order":
        return X, Y, who
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(who, "D")
    X = {
        "id": X.assign(id=np.random.default_rng(0).permutation(len(who))[who]),
        "name": X.assign(name=[f"p{i}" for i in who]),
        "day": X.assign(day=days.strftime("%Y-%m-%d")),
        "the index": X.set_axis(who),
        "date": X.set_axis(days.rename("date")),
    }[clue]
    # A name that recurs all through a table is a covariate, and no sign of runs.
    order = np.random.default_rng(0).permutation(len(who)) if clue != "name" else slice(None)
    return X.iloc[order], Y[order], who[order]


@pytest.mark.parametrize("clue", ["the rows' order", "id", "name", "day", "the index", "date"])
def test_runs_stay_whole_and_the_summary_says_so(clue):
    X, Y, who = shown_by(clue, *visits(150, 0))
    model = qt.Conformal(BallQuantile()).fit(X, Y)
    trained = np.isin(Y[:, 0], model.estimator_.seen_[:, 0])
    assert np.isin(who[~trained], who[trained]).mean() <= 0.05 * (
        clue in ("the rows' order", "name")
    )
    said = "runs, by " + clue * (clue != "name")
    assert said in model.summary()
    assert said in qt.SuperlevelQuantile(density="kde").fit(X, Y).summary()


def test_labels_that_recur_all_through_the_table_are_used():
    rng = np.random.default_rng(0)
    shop = rng.integers(60, size=600)
    X, Y = (
        {"shop": [f"s{i}" for i in shop]},
        rng.normal(0, 10, (60, 2))[shop] + rng.normal(size=(600, 2)),
    )
    known, new = (qt.Conformal(qt.EllipticalQuantile()).fit(X, Y, groups=g) for g in (None, shop))
    assert "runs" not in known.summary()
    assert np.median(known.predict_region(X).volume()) < new.predict_region(X).volume().min() / 10


@pytest.mark.parametrize("calibrated", [False, True])
def test_new_patients_are_covered(calibrated):
    (X, Y, _), (X_new, Y_new, _) = visits(200, 0), visits(150, 1)
    model = qt.SuperlevelQuantile(density="stacked")
    model = qt.Conformal(model) if calibrated else model
    assert model.fit(X, Y).predict_region(X_new).contains(Y_new).mean() > 0.82


@pytest.mark.parametrize("n", [40, 150, 2000])
@pytest.mark.parametrize("order", ["shuffled", "by x", "by y", "by kind", "by kind and y"])
def test_independent_rows_show_no_runs_however_they_are_sorted(n, order):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, kind = rng.uniform(0, 10, n).round(1), rng.integers(4, size=n)
        Y = np.column_stack([np.sin(x), kind]) * 3 + rng.standard_t(3, (n, 2))
        keys = {"shuffled": [range(n)], "by x": [x], "by y": [Y[:, 1]], "by kind": [kind]}
        rows = np.lexsort(keys.get(order, [Y[:, 0], kind]))
        assert not qt.Rows.read(x[rows], Y[rows]).related().reason


def test_one_odd_batch_of_rows_is_no_sign_of_runs():
    Y = np.random.default_rng(0).normal(size=(940, 2)) + 8 * (np.arange(940) >= 900)[:, None]
    assert not qt.Rows.read(None, Y).related().reason


def test_blocks_leave_each_label_on_both_sides_of_a_split():
    rng, town = np.random.default_rng(0), np.arange(40).repeat(100)
    Y = town[:, None] + rng.normal(size=(400, 2)).repeat(10, axis=0) + rng.normal(size=(4000, 2))
    units = qt.Rows.read({"town": [f"t{i}" for i in town]}, Y).units()
    assert 4 <= min(len(set(units[town == i])) for i in range(40)) <= 10


def test_groups_that_all_differ_overrule_the_runs():
    X, Y, _ = visits(150, 0)
    model = qt.Conformal(BallQuantile()).fit(X, Y, groups=range(len(Y)))
    assert "runs" not in model.summary()


def test_a_constant_covariate_that_floats_cannot_hold_hides_no_runs():
    X, Y, _ = visits(100, 0)
    assert "runs, by" in qt.Conformal(BallQuantile()).fit(X.assign(rate=-0.866), Y).summary()
