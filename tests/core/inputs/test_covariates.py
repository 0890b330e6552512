import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import quantour as qt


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
    with pytest.raises(ValueError, match="'kind' has a missing.*row 1"):
        learn({"kind": ["a", None, "b"]})
    with pytest.raises(ValueError, match="'kind' has 'z' at row 1, which the fit never saw"):
        learn(FRAME)[0].query({"kind": ["a", "z"], "size": [2, 3]})
    with pytest.raises(ValueError, match="'id' has 600 categories"):
        learn({"id": [f"row{i}" for i in range(600)]})
    with pytest.raises(ValueError, match="'day' holds datetime64"):
        learn(pd.DataFrame({"day": pd.date_range("2020", periods=4)}))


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
