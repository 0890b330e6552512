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


YEAR = pd.date_range("2023-01-01 05:00", "2023-12-31 23:00", freq="h", tz="Europe/Berlin")


@pytest.mark.parametrize("written", [lambda t: t, lambda t: t.astype(str), pd.DatetimeIndex.tolist])
@pytest.mark.parametrize(("start", "hour"), [(None, 0), ("06:00", 6), (18, 18)])
def test_daily_rows_keep_to_the_local_clock(written, start, hour):
    table = {"time": written(YEAR), "hour": YEAR.hour}
    Y = qt.windows(table, horizon=24, lags=36, step=24, start=start)[1]
    days = Y.index.tz_convert("Europe/Berlin")
    assert set(days.hour) == {hour} and len(set(days.date)) == len(Y) >= 362
    # The hour that the clock skips has the next one's value.
    wrong = Y.to_numpy() != (hour + np.arange(24)) % 24
    assert Y.to_numpy()[wrong].tolist() == [3]


def test_other_rows_follow_the_time_that_passes():
    X, Y = qt.windows(pd.Series(np.arange(len(YEAR)), YEAR), horizon=2, lags=1)
    assert len(Y) == len(YEAR) - 2 and (np.diff(X.join(Y), axis=1) == 1).all()
    thirds = pd.date_range("2023-03-01", periods=400, freq="3h", tz="UTC").tz_convert(
        "Europe/Berlin"
    )
    assert len(qt.windows(pd.Series(1.0, thirds), horizon=8, lags=8, step=8)[0]) == 49


def test_a_date_fixes_the_rows_wherever_the_series_begins():
    days = pd.Series(1.0, pd.bdate_range("2024-01-03", periods=40))
    for part in days, days[2:], days.asfreq("D", fill_value=0):
        step = 5 if part.all() else 7
        Y = qt.windows(part, horizon=step, lags=1, step=step, start="2001-01-02")[1]
        assert set(Y.index.day_name()) == {"Tuesday"}


HOLIDAYS = pd.offsets.CDay(holidays=["2024-01-15", "2024-02-19"])


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-01-02", periods=60, freq=HOLIDAYS),
        pd.date_range("2024-01-02", periods=60, freq="bh"),
        pd.Index(pd.bdate_range("2024-01-01", periods=60, freq="C", weekmask="1111110").tolist()),
        pd.Index(pd.date_range("2024-03-01", periods=60, tz="Europe/Paris").astype(str)),
        pd.Index(pd.date_range("2024-01-01", periods=60).strftime("%Y%m%d").astype(int)),
    ],
    ids=["holidays", "business hours", "six-day weeks", "days with offsets", "compact dates"],
)
def test_a_calendar_has_no_gaps_on_its_days_off(times):
    X, Y = qt.windows(pd.Series(np.arange(60.0), times)[::-1], horizon=2, lags=3)
    np.testing.assert_array_equal(X.join(Y), np.add.outer(range(3, 59), range(-3, 2)))


@pytest.mark.parametrize(
    "times",
    [
        pd.Index(range(1950, 2010)),
        pd.Index(range(0, 300, 5), name="minute"),
        pd.Index(np.arange(60) / 10, name="seconds"),
        pd.timedelta_range(0, periods=60, freq="90s"),
    ],
)
def test_years_and_elapsed_times_show_order_and_gaps(times):
    series = pd.Series(np.arange(60.0), times).drop(times[20]).sample(frac=1, random_state=0)
    X, Y = qt.windows(series, horizon=1, lags=1)
    assert Y.index.equals(times.delete([0, 20, 21])) and (Y.to_numpy() == X.to_numpy() + 1).all()


def test_row_numbers_are_no_times():
    series = pd.Series([1.0, 2, 3, 4], [7, 0, 3, 2])
    assert qt.windows(series, horizon=1, lags=1)[1]["y_step1"].to_dict() == {0: 2, 3: 3, 2: 4}


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.set_index(["shop", "day"]),
        lambda table: table.set_index(["day", "shop"]),
        lambda table: table,
        lambda table: table.to_dict("records"),
    ],
)
def test_stacked_series_are_cut_apart_on_one_calendar(form):
    days = pd.date_range("2024-01-01", periods=30)
    parts = {"a": range(30), "b": [*range(5, 12), *range(13, 22)], "c": [3]}
    rows = [(shop, days[t], 100.0 * k + t) for k, shop in enumerate(parts) for t in parts[shop]]
    table = pd.DataFrame(rows, columns=["shop", "day", "y"]).sample(frac=1, random_state=0)
    X, Y = qt.windows(form(table), horizon=2, lags=2, step=2)
    assert (np.diff(X.join(Y), axis=1) == 1).all()
    assert Y.index.get_level_values("day").is_monotonic_increasing
    assert Y.xs("b", level="shop")["y_step1"].tolist() == [108, 110, 116, 118, 120]
    assert len(Y.xs("a", level="shop")) == 14 == len(Y) - 5


def test_the_parts_of_a_time_are_not_taken_for_series():
    days = pd.date_range("2024-01-01", periods=9)
    for levels in [days, range(24)], [range(2000, 2009), range(1, 13)]:
        with pytest.raises(ValueError, match="join the parts of a time"):
            qt.windows(pd.Series(1.0, pd.MultiIndex.from_product(levels)), horizon=1, lags=1)
    with pytest.raises(ValueError, match="'09:00'"):
        qt.windows({"day": days.repeat(2), "at": ["09:00", "21:00"] * 9, "y": range(18)}, 1, 1)
