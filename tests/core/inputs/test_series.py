import numpy as np
import pandas as pd
import pytest

import quantour as qt

CALENDARS = {
    "hours": pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Paris"),
    "days over a change of clock": pd.date_range("2024-03-01", periods=60, tz="Europe/Paris"),
    "working days": pd.bdate_range("2024-01-01", periods=60),
    "months": pd.date_range("2020-01-01", periods=60, freq="MS"),
    "ends of quarters": pd.date_range("2000-01-01", periods=60, freq="QE"),
    "periods": pd.period_range("2020-01", periods=60, freq="M"),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_no_row_closes_a_gap(name):
    dates = CALENDARS[name]
    series = pd.Series(np.arange(60.0), dates).drop(dates[[20, 41]]).sample(frac=1, random_state=0)
    X, Y = qt.windows(series, horizon=2, lags=3)
    origins = [t for t in range(3, 59) if not {20, 41} & set(range(t - 3, t + 2))]
    np.testing.assert_array_equal(X.join(Y), np.add.outer(origins, range(-3, 2)))
    assert Y.index.tolist() == dates[origins].tolist()


def test_several_series_with_a_column_of_dates():
    days = [f"2024-01-{day:02}" for day in range(1, 9)]
    table = {"a": [0, 1, np.nan, 3, 4, 5, 6, 7], "day": days, "b": np.arange(10, 18)}
    X, Y = qt.windows(table, 2, lags=[1, 2], step=2, outputs="a", drop=None)
    assert [*X, *Y] == ["a_lag2", "a_lag1", "b_lag2", "b_lag1", "a_step1", "a_step2"]
    assert X.loc["2024-01-09"].tolist() == [6, 7, 16, 17] and Y.loc["2024-01-09"].isna().all()
    assert qt.windows(table, 2, 2, 2, drop="outcomes")[0].index.day.tolist() == [5, 7]
    assert qt.windows(table, 2, 2, 2)[0].index.day.tolist() == [7]


def test_other_labels_are_kept():
    years = pd.Series(range(4), range(2000, 2004))
    assert qt.windows(years, horizon=1, lags=2, drop=None)[1].index.tolist() == [2002, 2003, 2004]


def test_an_array_gives_arrays():
    X, Y = qt.windows(np.arange(7), horizon=2, lags=1, step=2)
    assert X.tolist() == [[0], [2], [4]] and Y.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (pd.Series(1, pd.to_datetime([0, 1, 1, 2, 3], unit="D")), "1970-01-02 00:00:00 twice"),
        (pd.Series(1, pd.to_datetime([0, 10, 20, 27, 37], unit="h")), "not evenly spaced"),
        (pd.Series(1, pd.to_datetime([0, None, 2], unit="D")), "no valid date at row 1"),
        ({"a": [1, 2, "x", 4, 5]}, "'x' at row 2"),
        ([1, 2, 3], "too few"),
        ([1, 2, np.nan, 4, 5], "Every row has a gap"),
    ],
)
def test_refusals(series, words):
    with pytest.raises(ValueError, match=words):
        qt.windows(series, horizon=2, lags=2)


@pytest.mark.parametrize("rule", ["BME", "BMS", "3BME"])
def test_a_months_first_or_last_working_day_is_one_step(rule):
    series = pd.Series(np.arange(60.0), pd.date_range("2000-01-01", periods=60, freq=rule))
    X, Y = qt.windows(series.drop(series.index[7]), horizon=1, lags=1)
    assert Y.index.equals(series.index.delete([0, 7, 8]))
    assert (Y.to_numpy() == X.to_numpy() + 1).all()


def test_weeks_that_a_holiday_moves_are_not_taken_for_days_with_gaps():
    dates = pd.date_range("2024-01-05", periods=20, freq="W-FRI").tolist()
    dates[12] -= pd.Timedelta(days=1)
    with pytest.raises(ValueError, match="not evenly spaced.*2024-03-28"):
        qt.windows(pd.Series(np.arange(20.0), dates), horizon=1, lags=1)


def test_dates_that_may_start_with_the_day_are_refused_as_such():
    series = pd.DataFrame({"day": ["01/02/2024", "02/02/2024", "03/02/2024"], "load": [1, 2, 3]})
    with pytest.raises(ValueError, match="day or the month"):
        qt.windows(series, horizon=1, lags=1)
