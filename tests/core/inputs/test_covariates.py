import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quantour as qt
from quantour.inputs.query import accept_new_labels


def learn(X):
    covariates, encoded = qt.Covariates.read(X)
    return covariates.narrow(encoded)


FRAME = pd.DataFrame({"size": [1.5, 2, 3, 4, 9, 7], "kind": list("bacbca")})
TIDY = pd.get_dummies(FRAME, drop_first=True).to_numpy(float)


@pytest.mark.parametrize(
    "X",
    [
        FRAME,
        FRAME.astype({"kind": "category"}),
        FRAME.assign(kind=pd.Categorical([2, 1, 3, 2, 3, 1])),
        FRAME.to_dict("list"),
        FRAME.to_numpy().tolist(),
        pl.DataFrame(FRAME.to_dict("list")),
        pd.get_dummies(FRAME).assign(constant=4, double=2 * FRAME["size"]),
    ],
)
def test_every_form_gives_the_tidy_columns(X):
    covariates, encoded = learn(X)
    assert_array_equal(encoded, TIDY)
    assert_array_equal(covariates.query(X).X, TIDY)


def test_bad_cells_are_named():
    with pytest.raises(ValueError, match="'size' has 'n/a' at row 2"):
        learn({"size": ["1", "2.5", "n/a", "4"]})
    with pytest.raises(ValueError, match="'day' has 'soon' at row 1"):
        learn({"day": ["2020-01-01", "soon", "2020-01-03"]})
    with pytest.raises(qt.RowError, match="'kind' has 'z' at row 1, which the fit never") as error:
        learn(FRAME)[0].query({"kind": ["a", "z", "y"], "size": [2, 3, 4]})
    assert error.value.rows == [1, 2]
    with pytest.raises(qt.RowError, match="'size' has an infinity at row 0") as error:
        learn(FRAME)[0].query({"kind": ["a", "b", "c"], "size": [np.inf, np.nan, -np.inf]})
    assert error.value.rows == [0, 2]


@pytest.mark.parametrize(
    "X",
    [
        {"x": [1, None, 5, 2]},
        {"x": ["1", "", "5", "2"]},
        np.array([1, np.nan, 5, 2]),
        pd.DataFrame({"x": pd.array([1, None, 5, 2], dtype="Int64")}),
        pl.DataFrame({"x": [1, None, 5, 2]}),
        pd.DataFrame({"x": pd.to_timedelta([1, None, 5, 2], unit="D")}),
    ],
)
def test_gaps_are_filled_and_marked(X):
    covariates, encoded = learn(X)
    assert encoded.tolist() == covariates.query(X).X.tolist() == [[1, 0], [2, 1], [5, 0], [2, 0]]


def test_a_gap_is_a_label_and_an_unforeseen_one_is_flagged():
    for column in ["a", None, "b", "a"], pd.Categorical([1, None, 2, 1]):
        covariates, encoded = learn(pd.DataFrame({"kind": column}))
        assert encoded.tolist() == [[1, 0], [0, 0], [0, 1], [1, 0]]
    assert covariates.query(pd.DataFrame({"kind": [2, None]})).X.tolist() == [[0, 1], [0, 0]]
    with pytest.warns(qt.ExtrapolationWarning, match="2 of 3"):
        query = learn(FRAME)[0].query({"size": [None, 3, 3], "kind": ["c", None, "c"]})
    assert_allclose(query.X, [[FRAME["size"].mean(), 0, 1], [3, 1 / 3, 1 / 3], [3, 0, 1]])
    assert learn({"empty": [None] * 3, "nan": [np.nan] * 3})[1].shape == (3, 0)


def test_a_new_label_joins_the_rare_ones():
    covariates, _ = learn({"kind": ["a"] * 30 + ["b"] * 30 + ["c", "d", "e"]})
    with pytest.warns(qt.ExtrapolationWarning):
        query = covariates.query({"kind": ["a", "b", "c", "e", "new"]})
    assert query.X.tolist() == [[0, 0], [1, 0], [0, 1], [0, 1], [0, 1]]
    assert query.extrapolated.tolist() == [False] * 4 + [True]


def test_a_fit_to_one_side_of_a_split_accepts_new_labels():
    with accept_new_labels():
        covariates = learn(FRAME)[0]
    with pytest.warns(qt.ExtrapolationWarning):
        assert_allclose(covariates.query({"size": [3], "kind": ["z"]}).X, [[3, 1 / 3, 1 / 3]])


def test_nothing_is_kept_of_an_identifier():
    covariates, X = learn({"id": [f"row{i}" for i in range(600)], "x": np.arange(600)})
    assert X.shape == (600, 1)
    assert covariates.categories == ((), None)
    assert not covariates.query({"id": ["new"], "x": [5]}).extrapolated.any()


def test_dates_are_alike_in_every_container():
    days = pd.Series(pd.date_range("2021-01-01", periods=30)).mask(np.arange(30) == 4)
    covariates, expected = learn(pd.DataFrame({"day": days}))
    assert covariates.dates == ("day",)
    assert expected[[0, 4], :2].tolist() == [[18628, 0], [18643, 1]]
    forms = [days.dt.date, days.dt.to_period("D"), days.astype("date32[pyarrow]")]
    forms += [days.dt.strftime("%Y-%m-%d"), days.dt.tz_localize("Australia/Melbourne")]
    tables = [pd.DataFrame({"day": form}) for form in forms]
    tables += [pl.from_pandas(tables[i]) for i in (2, 3, 4)] + [{"day": days.to_numpy("M8[D]")}]
    for X in tables:
        assert_array_equal(learn(X)[1], expected)
    abroad = pd.DataFrame({"day": forms[-1].dt.tz_convert("UTC")})
    assert_array_equal(learn(tables[4])[0].query(abroad).X, expected)


def test_extrapolation_sees_ranges_and_combinations():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    covariates, X = learn(np.column_stack([x, x + noise / 10, np.ones(500)]))
    assert X.shape == (500, 2)
    with pytest.warns(qt.ExtrapolationWarning, match="3 of 4 query rows") as caught:
        query = covariates.query([[1, 1, 1], [9, 9, 1], [1, -1, 1], [1, 1, 2]])
    assert len(caught) == 1
    assert query.extrapolated.tolist() == [False, True, True, True]


def test_a_series_indexed_by_column_names_is_one_row_matched_by_name():
    covariates, _ = learn(FRAME)
    assert_array_equal(covariates.query(FRAME.iloc[2][["kind", "size"]]).X, TIDY[[2]])
    covariates, _ = learn(pd.DataFrame({"a": [0, 1, 5], "b": [9, 2, 4]}))
    assert covariates.query(pd.Series({"b": 5, "a": 2})).X.tolist() == [[2, 5]]
    with pytest.raises(ValueError, match=r"\['a', 'b'\].*\['c', 'a'\]"):
        covariates.query(pd.Series({"c": 5, "a": 2}))
    column = pd.Series({"a": 1, "b": 2}, name="a")
    assert learn(column)[0].query(column).X.tolist() == [[1], [2]]


def test_flagging_further_rows_warns_once_and_not_when_told_to_ignore(recwarn):
    query = learn(FRAME)[0].query(FRAME[:2])
    with qt.ignore_extrapolation():
        assert query.flag(np.array([False, True])).extrapolated.tolist() == [False, True]
    assert not recwarn
    assert query.flag(np.array([False, True])).flag(np.array([True, False])).extrapolated.all()
    assert [warning.category for warning in recwarn] == [qt.ExtrapolationWarning]


def test_a_word_among_a_few_numbers_makes_labels():
    assert learn({"rooms": ["1", "2"] * 10 + ["3+"]})[0].categories == (("1", "2", "3+"),)
    covariates = learn({"rooms": ["1", "2"] * 10})[0]
    with accept_new_labels(), qt.ignore_extrapolation():
        assert covariates.query({"rooms": ["2", "3+"]}).X.tolist() == [[2], [1.5]]


def test_free_text_keeps_its_common_labels_and_expects_new_ones():
    covariates, _ = learn({"job": ["teacher"] * 30 + [f"job{i}" for i in range(100)]})
    assert covariates.categories == (("teacher",),)
    assert covariates.query({"job": ["teacher", "job3", "new"]}).X.tolist() == [[0], [1], [1]]


HOURS = pd.date_range("2024-03-01", "2024-04-30", freq="h", tz="Europe/Berlin")


def encoded_times(fitted, asked):
    return qt.Covariates.read({"t": fitted})[0]._encode([np.asarray(asked, dtype=object)])[0]


@pytest.mark.parametrize("fitted", [HOURS, HOURS.astype(str), HOURS[:500].astype(str)])
def test_times_with_offsets_are_read_on_their_local_clock(fitted):
    clock = HOURS.tz_localize(None)
    expected = encoded_times(clock[: len(fitted)], clock)
    np.testing.assert_allclose(encoded_times(fitted, HOURS.astype(str)), expected)


def test_times_in_another_zone_are_converted_if_that_can_be_done():
    elsewhere = HOURS[:9].tz_convert("UTC").astype(str)
    for fitted in HOURS, HOURS[:500].astype(str):
        np.testing.assert_allclose(*(encoded_times(fitted, t) for t in (elsewhere, HOURS[:9])))
    with pytest.raises(ValueError, match="names no time zone"):
        encoded_times(HOURS.astype(str), elsewhere)


def test_times_with_and_without_a_zone_are_not_mixed():
    clock = HOURS.tz_localize(None)
    for fitted, asked in (HOURS, clock), (clock, HOURS), (HOURS.tz_convert("UTC"), clock):
        with pytest.raises(qt.RowError, match="time zone at row 0"):
            encoded_times(fitted, asked)
    with pytest.raises(qt.RowError, match="no time zone at row 2"):
        qt.Covariates.read({"t": [*HOURS[:2].astype(str), "2024-03-01 02:00"]})
