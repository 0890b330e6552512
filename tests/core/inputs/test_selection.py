import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.inputs.training import check_training


def kept(X, Y):
    return check_training(X, Y, None)[1].kept.tolist()


@pytest.mark.parametrize("width", [60, 400, 2500])
def test_among_too_many_columns_those_that_move_the_centre_or_the_spread_stay(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, width))
    Y = 3 * X[:, [-1]] + 2 * X[:, [7]] ** 2 + np.exp(X[:, [30]] / 2) * rng.normal(size=(300, 2))
    assert kept(X, Y) == [7, 30, width - 1]
    assert kept(X[:, ::-1], Y) == [0, width - 31, width - 8]


def test_columns_that_the_rows_can_bear_all_stay():
    X, Y = np.split(np.random.default_rng(0).normal(size=(300, 32)), [30], axis=1)
    assert kept(X, Y) == list(range(30))


def test_many_small_effects_are_all_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 50))
    assert kept(X, X[:, :35] @ rng.choice([-1, 1], (35, 2)) + rng.normal(size=(300, 2)))[:35] == [
        *range(35)
    ]


def test_a_column_that_was_left_out_flags_no_query():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    covariates = check_training(X, 5 * X[:, :1] + rng.normal(size=(100, 2)), None)[1]
    assert not covariates.query(np.r_[0, np.full(199, 9)]).extrapolated.any()


def test_weekdays_and_seasons_are_used_only_where_they_help():
    days, noise = pd.date_range("2020", periods=800), np.random.default_rng(0).normal(size=(800, 2))
    X, trend = pd.DataFrame({"day": days}), np.arange(800)[:, None] / 10
    assert kept(X, trend + noise) == [0]
    weekend, season = (
        days.day_of_week.to_numpy() >= 5,
        np.sin(days.day_of_year.to_numpy() / 58.1 + 1),
    )
    Y = trend + 3 * np.column_stack([weekend, season]) + noise
    design = np.column_stack([np.ones(800), check_training(X, Y, None)[0].X])
    assert design.shape[1] == 5
    assert (Y - design @ np.linalg.lstsq(design, Y)[0]).std() < 1.05


def test_a_rare_label_has_its_own_dummy_only_if_it_stands_out():
    labels = np.r_[["common"] * 200, np.repeat([f"rare{i}" for i in range(20)], 6)]
    Y = np.random.default_rng(0).normal(size=(320, 2)) + 8 * (labels == "rare3")[:, None]
    X = check_training({"label": labels}, Y, None)[0].X
    assert np.array_equal(X.T, [labels != "common", labels == "rare3"])


def test_every_encoding_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=200, tz="Europe/Prague")})
    X["x"], X["id"] = np.r_[np.nan, rng.normal(size=199)], [f"row{i}" for i in range(200)]
    X["kind"] = ["a"] * 100 + [None] * 90 + ["b"] * 9 + ["c"]
    model = qt.BoxQuantile().fit(X, rng.normal(size=(200, 2)))
    qt.save(model, tmp_path / "m.qtr")
    loaded = qt.load(tmp_path / "m.qtr")
    assert np.array_equal(loaded.predict_region(X).bounds(), model.predict_region(X).bounds())
