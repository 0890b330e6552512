"""Cutting time series into rows of lags and outcomes."""

import re
from typing import Any

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Indices, Mask, Matrix
from quantour.inputs import calendars, tables
from quantour.inputs.calendars import Steps
from quantour.inputs.dates import date_level, holds_dates, read_times
from quantour.inputs.settings import check_choice, check_count

# Whole numbers in an index without a name are years, if all lie between these.
YEARS = 1500, 2200


@attrs.frozen(eq=False)
class Observations:
    """A table's n rows.

    Attributes
    ----------
    values : (n, k) array
    index : pandas index
        Its levels are the rows' times and, if there are several, their series.
    time : int or None
        The level of the times, or None if the rows are simply in order.
    """

    values: Matrix
    names: tables.Names
    index: pd.Index
    time: int | None


def windows(
    series: Any,
    horizon: int,
    lags: Any,
    step: int = 1,
    outputs: Any = None,
    drop: str | None = "any",
    start: Any = None,
) -> tuple[Any, Any]:
    """Cut a series into rows in time order: its past in `X`, and its next values in `Y`.

    Parameters
    ----------
    series : series, data frame or array
        A column for each variable. Times are sorted, and one that the calendar has but the table
        lacks is a gap. They are dates, in the index or in one column; or an index of years, of
        durations, or of numbers if it has a name. Without times, each row is the next step.
        Series that are stacked, under an index of (name, time) or a column of text, are cut apart.
    horizon : int
        How many steps ahead each row's outcomes go.
    lags : int or list of int
        How many past values each row has, or which: 1 is the latest.
    step : int
        The steps from one row to the next. If it is less than `horizon`, rows share outcomes, and
        a row's are complete only ``ceil(horizon / step)`` rows later.
    outputs : list, optional
        The variables to forecast; by default, all. The others give only their lags.
    drop : {"any", "outcomes", None}
        Leave out the rows that have a gap anywhere, or only in `Y`. None keeps all, even those
        whose outcomes are still to come.
    start : time of day or date, optional
        When rows start, such as "06:00" or "2024-01-01 06:00". By default, rows that are whole days
        apart start at local midnight. Their steps follow the clock: an hour that it skips has the
        next hour's value, and of one that it repeats, the second is left out.

    Returns
    -------
    X, Y : data frames, or arrays if `series` is one
        The columns are ``<name>_lag<k>``, oldest first, and ``<name>_step<k>``, one variable after
        another. A row's index is the time of its first outcome, with its series if stacked.

    Examples
    --------
    >>> load = pd.Series(range(8), pd.date_range("2024-01-01", periods=8), name="load")
    >>> X, Y = windows(load, horizon=2, lags=3, step=2)
    >>> X.join(Y)
                load_lag3  load_lag2  load_lag1  load_step1  load_step2
    2024-01-04        0.0        1.0        2.0         3.0         4.0
    2024-01-06        2.0        3.0        4.0         5.0         6.0
    """
    horizon, step = check_count(horizon, "horizon"), check_count(step, "step")
    lags = lags if np.ndim(lags) else range(1, 1 + check_count(lags, "lags", least=0))
    lags = sorted({check_count(lag, "each of lags") for lag in lags}, reverse=True)
    if drop is not None:
        check_choice(drop, "drop", ("any", "outcomes"))
    table = _read(series)
    keys = table.names if outputs is None else [outputs] if np.ndim(outputs) == 0 else outputs
    wanted = [tables.column_position(key, table.names, "outputs") for key in keys]
    steps, places = _steps(table, step)
    first = calendars.first_origin(steps, max(lags, default=0), step, start)
    offsets = np.r_[-np.array(lags, dtype=int), 0:horizon]
    pieces = [_cut(steps, places, members, first, step, offsets) for members in _stacks(table)]
    origins, members, rows, past_the_end = map(np.concatenate, zip(*pieces, strict=True))
    if not len(origins) or (drop and past_the_end.all()):
        n = len(steps.labels) - 1
        raise ValueError(f"series has {n} steps, too few for its lags and a horizon of {horizon}.")
    values = np.vstack([table.values, np.full(len(table.names), np.nan)])
    X = values[rows[:, : len(lags)]].mT.reshape(len(rows), -1)
    Y = values[:, wanted][rows[:, len(lags) :]].mT.reshape(len(rows), -1)
    lacking = np.isnan(Y).any(axis=1) | (np.isnan(X).any(axis=1) & (drop == "any"))
    kept = np.flatnonzero(~lacking | (drop is None))
    if not len(kept):
        raise ValueError("Every row has a gap; fill the series, or choose another `drop`.")
    kept = kept[origins[kept].argsort(kind="stable")]
    if isinstance(series, np.ndarray | list | tuple) and not tables.is_records(series):
        return X[kept], Y[kept]
    index = _index(table, members[kept], steps.labels[origins[kept]])
    unnamed = "y{}" if len(table.names) > 1 else "y"
    names = [name if isinstance(name, str) else unnamed.format(name) for name in table.names]
    past = [f"{name}_lag{lag}" for name in names for lag in lags]
    ahead = [f"{names[j]}_step{k + 1}" for j in wanted for k in range(horizon)]
    return pd.DataFrame(X[kept], index, past), pd.DataFrame(Y[kept], index, ahead)


def _read(series: Any) -> Observations:
    arrays, names = tables.read_columns(series, "series")
    columns = dict(zip(names, arrays, strict=True))
    for name, cells in columns.items():
        if isinstance(cells[0], str) and re.match(r"\d\d?[/.-]\d\d?[/.-]\d\d", cells[0]):
            raise ValueError(
                f"series column {name!r} has dates such as {cells[0]!r}, which may start with the "
                "day or the month; convert it with pd.to_datetime(..., format=...)."
            )
    is_pandas = isinstance(series, pd.Series | pd.DataFrame)
    index = series.index if is_pandas else pd.RangeIndex(len(arrays[0]))
    dated = [name for name, cells in columns.items() if holds_dates(cells)]
    if dated and len(columns) > 1:
        times, levels = pd.Index(columns.pop(dated[0]), name=dated[0]), []
        if times.has_duplicates:
            keys = [name for name, cells in columns.items() if _is_text(cells)]
            levels = [pd.Index(columns.pop(key).astype(object), name=key) for key in keys]
        index = pd.MultiIndex.from_arrays([*levels, times]) if levels else times
    if not columns:
        raise ValueError("series must have a column of numbers for each variable.")
    numbers = [tables.as_numbers(cells, "series", name, True) for name, cells in columns.items()]
    return Observations(np.column_stack(numbers), tuple(columns), index, _time_level(index))


def _is_text(cells: np.ndarray) -> bool:
    """Tell whether a column may name series. One of times of day belongs with the dates."""
    numeric = tables.is_number(cells[0]) or pd.isna(cells[0])
    return (cells.dtype == tables.CATEGORY or not numeric) and ":" not in str(cells[0])[1:3]


def _time_level(index: pd.Index) -> int | None:
    """Return the level that holds times: dates, or else numbers that are no mere row numbers."""
    level, last = date_level(index), index.get_level_values(index.nlevels - 1)
    if index.nlevels == 1:
        named_numbers = last.dtype.kind in "iuf" and last.name is not None
        return 0 if named_numbers or _are_years(last) or last.dtype.kind == "m" else level
    if level is not None and (level == index.nlevels - 1 or _is_text(last.to_numpy())):
        return level
    after_years = _are_years(index.get_level_values(0)) and not _are_years(last)
    if level is not None or after_years or last.dtype.kind not in "iufm":
        raise ValueError(
            "An index of several levels must end in the times, after the names of the series. "
            "Swap its levels, or join the parts of a time, such as a day and an hour, into one."
        )
    return index.nlevels - 1


def _are_years(labels: pd.Index) -> bool:
    return labels.dtype.kind in "iuf" and YEARS[0] <= labels.min() <= labels.max() <= YEARS[1]


def _steps(table: Observations, step: int) -> tuple[Steps, Indices]:
    """Return the calendar, and each observation's place among the distinct times."""
    index, n = table.index, len(table.index)
    if table.time is None:
        after = index[-1:] + 1 if index.dtype.kind in "iu" else pd.Index([None])
        return Steps(index.append(after), np.r_[0:n, -1]), np.arange(n)
    times = clock = index.get_level_values(table.time)
    if date_level(times) is not None and not isinstance(times, pd.PeriodIndex):
        times, clock = read_times(times, "series")
    if times.hasnans:
        raise ValueError(f"series has no valid date at row {times.isna().argmax()}.")
    places, distinct = times.factorize(sort=True)
    stamps = pd.MultiIndex.from_arrays([_series_codes(table), places])
    if stamps.has_duplicates:
        raise ValueError(
            f"series has the time {times[stamps.duplicated()][0]} twice. Give several series an "
            "index of (name, time), and local times their time zone."
        )
    if isinstance(distinct, pd.PeriodIndex):
        return calendars.period_steps(distinct), places
    if not isinstance(distinct, pd.DatetimeIndex):
        return calendars.number_steps(distinct), places
    rule = getattr(index.levels[table.time] if index.nlevels > 1 else index, "freq", None)
    rule = -rule if rule is not None and rule.n < 0 else rule
    clock = clock[np.unique(places, return_index=True)[1]]
    return calendars.date_steps(distinct, clock, rule, step), places


def _series_codes(table: Observations) -> Indices:
    if table.index.nlevels == 1:
        return np.zeros(len(table.index), dtype=int)
    return table.index.droplevel(table.time).factorize(use_na_sentinel=False)[0]


def _stacks(table: Observations) -> list[Indices]:
    """Return the observations of each series."""
    codes = _series_codes(table)
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def _cut(
    steps: Steps, places: Indices, members: Indices, first: int, step: int, offsets: Indices
) -> tuple[Indices, Indices, Indices, Mask]:
    """Cut one series into rows, at every `step` from `first` that its lags allow.

    Return each row's origin, one observation of its series, its observations at the `offsets` (-1
    for a gap), and whether it runs past the series' end.
    """
    observation = np.full(places.max() + 2, -1)
    observation[places[members]] = members
    at = np.r_[observation[steps.places], np.full(offsets[-1], -1)]
    present = np.flatnonzero(at >= 0)
    origins = np.arange(first, present.max(initial=-1) + 2, step)
    origins = origins[origins + offsets[0] >= present.min(initial=len(at))]
    beyond = origins + offsets[-1] > present.max(initial=-1)
    return origins, np.full(len(origins), members[0]), at[origins[:, None] + offsets], beyond


def _index(table: Observations, members: Indices, times: pd.Index) -> pd.Index:
    """Label the rows as the observations were."""
    levels = [table.index.get_level_values(k)[members] for k in range(table.index.nlevels)]
    levels[table.time or 0] = times.rename(levels[table.time or 0].name)
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
