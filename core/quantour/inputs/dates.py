"""Dates and times as covariates: time itself, and the cycles of the day, the week and the year."""

import datetime
import re
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Mask, Matrix, Vector
from quantour.errors import RowError
from quantour.inputs import tables
from quantour.inputs.encodings import Numbers, factorize
from quantour.part import Part

YEAR, HARMONICS = 365.2425, (1, 2, 3)
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
ISO_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d([T ]\d\d.*)?)?")


@attrs.frozen(eq=False)
class Dates(Part):
    """Days since 1970, and as optional columns a mark for gaps, weekdays and harmonics.

    Attributes
    ----------
    numbers : Numbers
        What fills a gap.
    periods : tuple of float
        In days, those of the day, the week and the year that the training rows span.
    zone : str
        The time zone on whose clock times are read, if they have one.
    """

    numbers: Numbers
    periods: tuple[float, ...]
    zone: str

    @classmethod
    def of(cls, column: np.ndarray, name: str | int, counted: Mask) -> Self:
        """Learn from the `counted` rows, some of which hold a date."""
        zone = _zone(column)
        days = _days(column, name, zone)[counted]
        span = np.nanmax(days) - np.nanmin(days)
        # Within a single period, a cycle cannot be told from a trend.
        return cls(Numbers.of(days), tuple(p for p in (1.0, 7.0, YEAR) if span > 1.25 * p), zone)

    @property
    def optional(self) -> list[bool]:
        cycles = sum(_cycle(np.zeros(1), period).shape[1] for period in self.periods)
        return self.numbers.optional + [True] * cycles

    @property
    def suffixes(self) -> list[str]:
        names = [" in days", " missing"]
        for period in self.periods:
            unit = "day" if period == 1 else "year"
            waves = [f" {wave}, {k} a {unit}" for wave in ("cos", "sin") for k in HARMONICS]
            names += [f" = {day}" for day in ("weekend", *WEEKDAYS)] if period == 7 else waves
        return names

    def encode(self, column: np.ndarray, name: str | int) -> tuple[Matrix, bool]:
        time = self.numbers.filled(_days(column, name, self.zone))
        return np.hstack([time, *(_cycle(time[:, 0], period) for period in self.periods)]), False


def is_date(cell: Any) -> bool:
    """Tell whether a cell is a date, a period, or the ISO text of a date."""
    if isinstance(cell, str):
        return bool(ISO_DATE.fullmatch(cell.strip()))
    return isinstance(cell, datetime.date | np.datetime64) or hasattr(cell, "start_time")


def row_dates(
    X: Any, Y: Any = None, names: tables.Names | None = None
) -> dict[str | int | None, Any]:
    """Return each date column of `X` as a pandas index, after an index of dates under None."""
    found: dict[str | int | None, Any] = {}
    for table in Y, X:
        index = getattr(table, "index", None)
        # One row of a frame is a series, which has the row's date for its name.
        if isinstance(table, pd.Series) and isinstance(table.name, pd.Timestamp | pd.Period):
            index = pd.Index([table.name])
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            found[None] = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    try:
        columns = {} if X is None else tables.table_columns(X, names)
    except ValueError:
        return found
    for name, column in columns.items():
        first = _moment(column[0]) if column.dtype.kind not in "biuf" and len(column) else None
        if first is not None:
            moments = column if column.dtype.kind == "M" else list(map(_moment, column))
            found[name] = pd.to_datetime(moments, utc=first.tz is not None)
    return found


def _cycle(days: Vector, period: float) -> Matrix:
    if period == 7:
        weekday = (days[:, None] + 3) // 1 % 7
        return np.hstack([weekday >= 5, weekday == np.arange(7)], dtype=float)
    angles = (days % period)[:, None] * np.multiply(HARMONICS, 2 * np.pi / period)
    # Rounded, so that a wave which the dates never move stays constant.
    return np.hstack([np.cos(angles), np.sin(angles)]).round(9)


def _moment(cell: Any) -> Any:
    """Return a cell as a timestamp, or None if it is no date."""
    try:
        return pd.Timestamp(getattr(cell, "start_time", cell)) if is_date(cell) else None
    except ValueError:
        return None


def _zone(column: np.ndarray) -> str:
    """Return the name of the first date's time zone, or else its offset from UTC."""
    first = None if column.dtype.kind == "M" else next(filter(None, map(_moment, column)), None)
    if first is None or first.tz is None:
        return "UTC"
    named = getattr(first.tz, "key", None) or getattr(first.tz, "zone", None)
    return named or str(datetime.timezone(first.utcoffset()))


def _days(column: np.ndarray, name: str | int, zone: str) -> Vector:
    """Return the days since 1970 on the clock of `zone`, and NaN for a gap."""
    if column.dtype.kind != "M":
        codes, cells = factorize(column)
        moments = [_moment(cell) for cell in cells]
        bad = np.array([t is None and str(c) != "" for t, c in zip(moments, cells, strict=True)])
        if rows := np.flatnonzero(bad[codes]).tolist():
            cell = f"{str(column[rows[0]])!r} at row {rows[0]}"
            raise RowError(f"X column {name!r} has {cell}, not a date like 2024-01-31.", rows)
        clock = [t.tz_convert(zone).tz_localize(None) if t and t.tz else t for t in moments]
        column = np.array([t and t.to_datetime64() for t in clock], dtype="M8[us]")[codes]
    return (column.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
