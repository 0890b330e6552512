"""Reading arrays, lists and data frames as columns."""

import numbers
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from quantour.arrays import Indices, Matrix
from quantour.errors import RowError

Names: TypeAlias = tuple[str | int, ...]
"""Column names: strings for a data frame, positions for an array."""

CATEGORY = np.dtypes.StringDType(na_object=None)
"""The type of a column that its frame declares categorical, even if its labels are numbers."""

LIMIT = re.compile(r"\s*(<=?|>=?|≤|≥)\s*([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*")
"""A detection limit, such as "<0.5" or "≥ 1,5"."""
SIGNS = {"<": -2, "<=": -1, "≤": -1, "≥": 1, ">=": 1, ">": 2}


def check_numbers(
    data: Any, argument: str, expected: Names | None = None, gaps: bool = False
) -> tuple[Matrix, Names]:
    """Return a finite, C-ordered float64 matrix and its column names.

    With `expected`, a frame's columns are matched by name and any others are ignored. The matrix
    may share memory with `data`. With `gaps`, empty cells are allowed, and become NaN.
    """
    columns, names = read_columns(data, argument, expected)
    if (matrix := finite_matrix(columns)) is not None:
        return matrix, names
    pairs = zip(columns, names, strict=True)
    return np.column_stack([as_numbers(cells, argument, key, gaps) for cells, key in pairs]), names


def view_numbers(columns: Any) -> Matrix | None:
    """Do as `finite_matrix` does, but in any order in memory, and only if that spares a copy."""
    matrix = columns.T if isinstance(columns, np.ndarray) else _side_by_side(columns)
    return (
        matrix
        if matrix is not None and matrix.dtype == float and np.isfinite(matrix).all()
        else None
    )


def gap_patterns(Y: Matrix) -> Iterator[tuple[Indices, list[int]]]:
    """Yield the rows that have the same columns, and those columns, unless they have none."""
    patterns, which = np.unique(~np.isnan(Y), axis=0, return_inverse=True)
    for k in np.flatnonzero(patterns.any(axis=1)):
        yield np.flatnonzero(which == k), np.flatnonzero(patterns[k]).tolist()


def table_columns(X: Any, expected: Names | None = None) -> dict[str | int, np.ndarray]:
    """Return the columns of `X` by name. An array of more than two axes has none."""
    if not isinstance(X, Mapping) and len(getattr(X, "shape", ())) > 2:
        return {}
    columns, names = read_columns(X, "X", expected)
    return dict(zip(names, columns, strict=True))


def is_records(data: object) -> bool:
    """Tell whether a table is a list of dictionaries, one for each row."""
    listed = isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1)
    return listed and isinstance(next(iter(data), None), Mapping)  # type: ignore[call-overload]


def replace_column(X: Any, name: str | int, values: np.ndarray, names: Names | None = None) -> Any:
    """Return a table of the same kind, in which one of the columns `names` has these values."""
    import narwhals as nw

    if isinstance(X, Mapping):
        return {**X, list(X)[name] if isinstance(name, int) and name not in X else name: values}
    if is_records(X):
        return [{**record, name: value} for record, value in zip(X, values, strict=True)]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        keys = [column for column in frame.columns if str(column) == str(name)]
        key = keys[0] if keys else frame.columns[int(name)]
        series = nw.new_series(key, values.tolist(), backend=frame.implementation)
        return frame.with_columns(series).to_native()
    columns = table_columns(X, names) | {name: values}
    mixed = any(column.dtype.kind not in "biuf" for column in columns.values())
    table = np.array(list(columns.values()), object if mixed else float).T
    return table.reshape(np.shape(X)) if table.size == np.size(X) else columns


def finite_matrix(columns: Any) -> Matrix | None:
    """Return the rows of an array of finite numbers, or None if the columns need a closer look."""
    if not isinstance(columns, np.ndarray) or (columns.size and columns.dtype.kind not in "biuf"):
        return None
    matrix = np.require(columns.T, float, ["C", "W", "E"])
    return matrix if np.isfinite(matrix).all() else None


def read_columns(data: Any, argument: str, expected: Names | None = None) -> tuple[Any, Names]:
    """Return a sequence of one-dimensional arrays, of any type, and their names."""
    if _is_labelled_row(data, expected):
        data = dict(data.items())
    elif is_records(data):
        data = _record_columns(data, argument)
    named = None if isinstance(data, np.ndarray | list | tuple) else _frame_columns(data, argument)
    if named is None:
        columns: Any = _as_table(data, argument, expected).T
        names: Names = tuple(range(len(columns)))
    else:
        names = tuple(named)
        if expected and isinstance(expected[0], str):
            if not set(expected) <= set(names):
                raise ValueError(
                    f"{argument} must have the columns {list(expected)}, as at fit; "
                    f"it has {list(names)}."
                )
            names = expected
        columns = [_as_array(named[name]) for name in names]
        if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1:
            shapes = {name: column.shape for name, column in zip(names, columns, strict=True)}
            raise ValueError(f"The columns of {argument} must have one length; got {shapes}.")
    if expected is not None and len(names) != len(expected):
        raise ValueError(f"{argument} has {len(names)} columns, but the fit had {len(expected)}.")
    if len(names) and not len(columns[0]):
        raise ValueError(f"{argument} has 0 rows; at least 1 is needed.")
    return columns, names if expected is None else expected


def as_numbers(
    column: np.ndarray, argument: str, name: str | int, gaps: bool = False
) -> np.ndarray:
    """Return a column as finite floats, or name its first cell that is not one.

    With `gaps`, an empty cell becomes NaN, and a duration its number of days. A covariate that is
    censored counts as at its limit.
    """
    where = f"{argument} column {name!r}"
    if column.dtype.kind in "OUST":
        import pandas as pd

        cells = split_limits(column)[0] if argument == "X" else column.astype(object, copy=False)
        column = np.where(np.where(pd.isna(cells), "", cells) == "", np.nan, cells)
    elif gaps and column.dtype.kind == "m":
        column = column / np.timedelta64(1, "D")
    elif column.dtype.kind not in "biuf":
        raise ValueError(f"{where} holds {column.dtype} values; convert them to real numbers.")
    try:
        values = column.astype(float, copy=False)
    except (TypeError, ValueError):
        rows = [i for i, cell in enumerate(column) if not is_number(cell)]
        cell = f"{str(column[rows[0]])!r} at row {rows[0]}"
        fault = "is not a number"
        if limit := LIMIT.fullmatch(str(column[rows[0]])):
            fault = "is censored, and an exact number is needed here"
            fault = "could be read in two ways; use a point" if _ambiguous(limit[2]) else fault
        raise RowError(f"{where} has {cell}, which {fault}.", rows) from None
    if rows := np.flatnonzero(np.isinf(values) if gaps else ~np.isfinite(values)).tolist():
        fault = "a missing value (NaN)" if np.isnan(values[rows[0]]) else "an infinity"
        raise RowError(f"{where} has {fault} at row {rows[0]}; drop or fill such rows.", rows)
    return values


def split_limits(column: np.ndarray) -> tuple[np.ndarray, Indices]:
    """Return a column with the number of each limit in place of its text, and their `SIGNS`."""
    signs = np.zeros(len(column), dtype=int)
    if column.dtype.kind not in "OUST":
        return column, signs
    cells = column.astype(object)
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and (limit := LIMIT.fullmatch(cell)) and not _ambiguous(limit[2]):
            cells[row], signs[row] = float(limit[2].replace(",", ".")), SIGNS[limit[1]]
    return cells, signs


def _ambiguous(number: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number))


def is_number(cell: Any) -> bool:
    """Tell whether a cell is a number, or the text of one."""
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def column_position(key: Any, names: Names, argument: str) -> int:
    """Return the position of a column that is given by its name or its position."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, numbers.Integral) and -len(names) <= int(key) < len(names):
        return int(key) % len(names)
    raise ValueError(f"{argument} asks for column {key!r}, but the columns are {list(names)}.")


def column_title(name: str | int, symbol: str) -> str:
    """Return a column's name; one that has only a position is called y[0], and so on."""
    return name if isinstance(name, str) else f"{symbol}[{name}]"


def _side_by_side(columns: list[np.ndarray]) -> Matrix | None:
    """Return a view of columns that are evenly spaced in one array, as pandas keeps its floats."""
    first, steps = columns[0], np.diff([column.ctypes.data for column in columns])
    kinds = {(id(column.base), column.dtype, column.strides) for column in columns}
    if first.base is None or first.dtype != float or len(kinds) > 1 or len(set(steps)) != 1:
        return None
    shape, strides = (len(first), len(columns)), (first.strides[0], steps[0])
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)


def _is_labelled_row(data: Any, expected: Names | None) -> bool:
    """Tell whether `data` is a pandas series such as ``X.mean()``, indexed by column names."""
    pandas = sys.modules.get("pandas")
    if not (expected and pandas and isinstance(data, pandas.Series)):
        return False
    labels = (name for name in expected if isinstance(name, str))
    return data.name not in expected and any(name in data.index for name in labels)


def _record_columns(records: Any, argument: str) -> dict[Any, list[Any]]:
    """Return the columns of records, with a gap wherever one lacks a key."""
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ValueError(f"{argument} is a list of dictionaries, but row {row} is not one.")
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: [record.get(key) for record in records] for key in keys}


def _frame_columns(data: Any, argument: str) -> dict[str | int, Any] | None:
    """Return the columns by name, or None if `data` has no named columns."""
    if isinstance(data, Mapping):
        return {str(name): np.atleast_1d(_as_array(data[name])) for name in data} or None
    import narwhals as nw

    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} repeats a column name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        return None if frame.name in (None, "") else {str(frame.name): frame}
    if isinstance(frame, nw.DataFrame):
        return {str(name): frame.get_column(name) for name in frame.columns} or None
    return None


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(values):
        return values.toarray()
    if hasattr(type(values), "to_numpy"):
        dtype = getattr(values, "dtype", None)
        if str(dtype).startswith(("Categorical", "Enum")):
            labels = np.full(len(values), None, dtype=CATEGORY)
            labels[~values.is_null().to_numpy()] = values.drop_nulls().to_numpy().astype(str)
            return labels
        if getattr(dtype, "time_zone", None):  # NumPy would lose the zone.
            return np.array(values.to_list(), dtype=object)
        return values.to_numpy()
    array = np.asarray(values)
    # NumPy would turn the numbers of a mixed list into text.
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array


def _as_table(data: Any, argument: str, expected: Names | None) -> np.ndarray:
    if data is None:
        raise ValueError(f"{argument} is required.")
    try:
        array = _as_array(data)
    except ValueError:
        raise ValueError(f"The rows of {argument} differ in length.") from None
    if array.ndim > 2:
        raise ValueError(f"{argument} must be a table of rows and columns; got {array.shape}.")
    if array.ndim == 2:
        return array
    one_row = expected is not None and len(expected) == array.size
    return array.reshape((1, -1) if one_row else (-1, 1))
