"""Cutting time series into rows of lags and outcomes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from quantour.inputs import tables
from quantour.inputs.dates import is_date
from quantour.inputs.settings import check_choice, check_count

# Dates that fill less than this share of a calendar are not on it.
SPARSEST = 0.05


def windows(
    series: Any,
    horizon: int,
    lags: Any,
    step: int = 1,
    outputs: Any = None,
    drop: str | None = "any",
) -> tuple[Any, Any]:
    """Cut a series into rows in time order: its past in `X`, and its next values in `Y`.

    Parameters
    ----------
    series : series, data frame or array
        A column for each series. Dates, in the index or in one column, are sorted, and one that
        the calendar has but the table lacks is a gap. Without dates, each row is the next step.
    horizon : int
        How many steps ahead each row's outcomes go.
    lags : int or list of int
        How many past values each row has, or which: 1 is the latest.
    step : int
        The steps from one row to the next. If it is less than `horizon`, rows share outcomes, and
        a row's are complete only ``ceil(horizon / step)`` rows later.
    outputs : list, optional
        The series to forecast; by default, all. The others give only their lags.
    drop : {"any", "outcomes", None}
        Leave out the rows that have a gap anywhere, or only in `Y`. None keeps all, even those
        whose outcomes are still to come.

    Returns
    -------
    X, Y : data frames, or arrays if `series` is one
        The columns are ``<name>_lag<k>``, oldest first, and ``<name>_step<k>``, one series after
        another. A row's index is the date of its first outcome.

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
    names, n = tuple(table.columns), len(table)
    keys = names if outputs is None else [outputs] if np.ndim(outputs) == 0 else outputs
    wanted = [tables.column_position(key, names, "outputs") for key in keys]
    origins = np.arange(max(lags, default=0), n + 1 - (horizon if drop else 0), step)
    if not len(origins):
        raise ValueError(f"series has {n} steps, too few for its lags and a horizon of {horizon}.")
    values = np.vstack([table.to_numpy(), np.full((horizon, len(names)), np.nan)])
    X = values[origins[:, None] - np.array(lags, dtype=int)].mT.reshape(len(origins), -1)
    Y = values[:, wanted][origins[:, None] + np.arange(horizon)].mT.reshape(len(origins), -1)
    lacking = np.isnan(Y).any(axis=1) | (np.isnan(X).any(axis=1) & (drop == "any"))
    kept = ~lacking | (drop is None)
    if not kept.any():
        raise ValueError("Every row has a gap; fill the series, or choose another `drop`.")
    if isinstance(series, np.ndarray | list | tuple):
        return X[kept], Y[kept]
    index = (table.index if drop else _extended(table.index))[origins[kept]]
    names = tuple(
        name if isinstance(name, str) else f"y{name}" if len(names) > 1 else "y" for name in names
    )
    past = [f"{name}_lag{lag}" for name in names for lag in lags]
    ahead = [f"{names[j]}_step{k + 1}" for j in wanted for k in range(horizon)]
    return pd.DataFrame(X[kept], index, past), pd.DataFrame(Y[kept], index, ahead)


def _read(series: Any) -> pd.DataFrame:
    """Return the numbers, with a row for each step of their calendar."""
    arrays, names = tables.read_columns(series, "series")
    columns, index = dict(zip(names, arrays, strict=True)), getattr(series, "index", None)
    index = index if isinstance(index, pd.Index) else None
    dated = [name for name, cells in columns.items() if is_date(cells[0])]
    if dated:
        index = pd.Index(columns.pop(dated[0]), name=dated[0])
    for name, cells in columns.items():
        if isinstance(cells[0], str) and re.match(r"\d\d?[/.-]\d\d?[/.-]\d\d", cells[0]):
            raise ValueError(
                f"series column {name!r} has dates such as {cells[0]!r}, which may start with the "
                "day or the month; convert it with pd.to_datetime(..., format=...)."
            )
    if not columns:
        raise ValueError("series must have a column of numbers for each series.")
    numbers = {name: tables.as_numbers(columns[name], "series", name, True) for name in columns}
    if index is None or not is_date(index[0]):
        return pd.DataFrame(numbers, index)
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        zoned = pd.Timestamp(index[0]).tz is not None
        index = pd.to_datetime(index, format="ISO8601", utc=zoned, errors="coerce")
    if index.hasnans:
        raise ValueError(f"series has no valid date at row {index.isna().argmax()}.")
    if index.has_duplicates:
        raise ValueError(
            f"series has the date {index[index.duplicated()][0]} twice. Give each series its own "
            "column, and local times their time zone."
        )
    table = pd.DataFrame(numbers, index).sort_index()
    return table.reindex(_calendar(table.index).rename(index.name))


def _calendar(dates: Any) -> pd.Index:
    """Return the shortest regular run of dates that holds these, which are sorted."""
    if isinstance(dates, pd.PeriodIndex):
        return pd.period_range(dates[0], dates[-1], freq=dates.freq)
    gaps = pd.Series(dates).diff()
    usual = gaps.mode()[0] if len(dates) > 1 else pd.Timedelta(days=1)
    days, months = (round(usual / pd.Timedelta(days=length)) for length in (1, 30.44))
    # Months, working days and days with a change of clock differ in length.
    rules = [usual, *[pd.DateOffset(days=days)] * bool(days), *["B"] * (0 < days < 5)]
    if months:
        rules += [pd.DateOffset(months=months), *(f"{months}{end}" for end in ("ME", "BME", "BMS"))]
    if (dates[-1] - dates[0]) / usual * SPARSEST > len(dates):
        raise ValueError(
            f"series is mostly gaps: it runs from {dates[0]} to {dates[-1]} in steps of {usual}."
        )
    runs = (pd.date_range(dates[0], dates[-1], freq=rule, unit=dates.unit) for rule in rules)
    fitting = [run for run in runs if dates.isin(run).all()]
    if not fitting:
        raise ValueError(
            f"The dates of series are not evenly spaced: most are {usual} apart, but not "
            f"{dates[(gaps != usual)[1:].argmax() + 1]}. Resample them, or drop the dates."
        )
    return min(fitting, key=len)


def _extended(index: Any) -> pd.Index:
    """Add the step after the last."""
    if hasattr(index, "freq"):
        return index.append(index[-1:].shift(1))
    return index.append(index[-1:] + 1 if index.dtype.kind in "iu" else pd.Index([None]))
