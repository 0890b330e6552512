"""Dates and times as covariates: time itself, and the cycles of the day, the week and the year."""

import datetime
import re
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Indices, Mask, Matrix, Vector
from quantour.errors import RowError
from quantour.inputs import tables
from quantour.inputs.encodings import Numbers, factorize
from quantour.part import Part, added

YEAR, HARMONICS = 365.2425, (1, 2, 3)
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# Dates as whole numbers, by how many digits they have.
COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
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
    zoned : bool or None
        Whether they had one, as later ones then must. None allows both.
    offsets : tuple of float
        If they had only the offsets from UTC of some local clock, those, in hours.
    """

    numbers: Numbers
    periods: tuple[float, ...]
    zone: str
    zoned: bool | None = added(None)
    offsets: tuple[float, ...] = added(())

    @classmethod
    def of(cls, column: np.ndarray, name: str | int, counted: Mask) -> Self:
        """Learn from the `counted` rows, some of which hold a date."""
        moments = [] if column.dtype.kind == "M" else _moments(column, f"X column {name!r}")[1]
        zone, zoned, offsets = _zone([t for t in moments if t and t.tz])
        blank = cls(Numbers.of(np.zeros(1)), (), zone, zoned=zoned, offsets=offsets)
        days = blank._days(column, name)[counted]
        span = np.nanmax(days) - np.nanmin(days)
        # Within a single period, a cycle cannot be told from a trend.
        periods = tuple(period for period in (1.0, 7.0, YEAR) if span > 1.25 * period)
        return attrs.evolve(blank, numbers=Numbers.of(days), periods=periods)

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
        return self.filled(self._days(column, name)), False

    def filled(self, days: Vector) -> Matrix:
        """Return the columns of days since 1970, among which a gap is NaN."""
        time = self.numbers.filled(days)
        return np.hstack([time, *(_cycle(time[:, 0], period) for period in self.periods)])

    def decode(self, days: Vector) -> pd.DatetimeIndex:
        """Return the times that days since 1970 stand for."""
        clock = pd.to_datetime(days, unit="D")
        return clock.tz_localize(self.zone if self.zoned else None, True, "shift_forward")

    def _days(self, column: np.ndarray, name: str | int) -> Vector:
        """Return the days since 1970 on the fit's clock, and NaN for a gap."""
        where, zoned = f"X column {name!r}", np.zeros(len(column), dtype=bool)
        if column.dtype.kind != "M":
            codes, moments = _moments(column, where)
            zoned = np.array([bool(t and t.tz) for t in moments])[codes]
            clock = [self._clock(t, where) if t and t.tz else t for t in moments]
            column = np.array([t and t.to_datetime64() for t in clock], dtype="M8[us]")[codes]
        if self.zoned is not None:
            _require_alike(zoned, ~np.isnat(column), self.zoned, where, "the fit's times")
        return (column.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")

    def _clock(self, moment: pd.Timestamp, where: str) -> pd.Timestamp:
        offset = _offset(moment)
        # An offset within an hour of the fit's is its daylight saving, unless it is UTC.
        near = all(abs(offset - seen) <= 1 for seen in self.offsets)
        if self.offsets and near and (offset or 0 in self.offsets):
            return moment.tz_localize(None)
        if len(self.offsets) > 1:
            raise ValueError(
                f"{where} has {moment}, but the fit's times were {self.offsets[0]:+g} and "
                f"{self.offsets[-1]:+g} hours from UTC, which names no time zone to convert to. "
                "Give local times with their offsets."
            )
        return moment.tz_convert(self.zone).tz_localize(None)


def is_date(cell: object) -> bool:
    """Tell whether a cell is a date, a period, or the ISO text of a date."""
    if isinstance(cell, str):
        return bool(ISO_DATE.fullmatch(cell.strip()))
    return isinstance(cell, datetime.date | np.datetime64 | pd.Period)


def compact_dates(column: np.ndarray) -> pd.DatetimeIndex | None:
    """Return the dates that a column spells as 20240131 and the like, if all its cells do."""
    first = next((str(cell) for cell in column if not pd.isna(cell)), "")
    if not re.fullmatch(r"(19|20)[0-9]{4,12}(\.0)?", first):
        return None
    cells = pd.Series(column.astype(object))
    texts = cells.dropna().astype(str).str.removesuffix(".0")
    digits = len(texts.iloc[0])
    if digits not in COMPACT or not texts.str.fullmatch(f"(19|20)[0-9]{{{digits - 2}}}").all():
        return None
    dates = pd.to_datetime(texts, format=COMPACT[digits], errors="coerce")
    return None if dates.hasnans else pd.DatetimeIndex(dates.reindex(cells.index))


def holds_dates(column: np.ndarray) -> bool:
    """Tell whether a column starts with a date, or is all compact dates."""
    return bool(len(column)) and (is_date(column[0]) or compact_dates(column) is not None)


def read_times(
    column: np.ndarray | pd.Index, where: str
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Return a column's moments, and what the local clock showed at each.

    Times that have offsets, and no zone with a name, become moments in UTC.
    """
    if isinstance(column, pd.PeriodIndex):
        column = column.to_timestamp()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column), pd.DatetimeIndex(column).tz_localize(None)
    if (compact := compact_dates(np.asarray(column))) is not None:
        return compact, compact
    codes, moments = _moments(np.asarray(column), where)
    clock = pd.DatetimeIndex([t and t.tz_localize(None) for t in moments])[codes]
    zoned = np.array([bool(t and t.tz) for t in moments])[codes]
    _require_alike(zoned, clock.notna(), bool(zoned.any()), where, "others")
    if not zoned.any():
        return clock, clock
    zone = _zone_name(moments[codes[zoned.argmax()]]) or "UTC"
    return pd.to_datetime(moments, utc=True).tz_convert(zone)[codes], clock


def date_level(index: pd.Index) -> int | None:
    """Return the last level of an index that holds dates, if any does."""
    levels = [index] if index.nlevels == 1 else index.levels
    heads = (level if level.dtype.kind in "iuf" else level[:1] for level in levels)
    return max((k for k, head in enumerate(heads) if holds_dates(head.to_numpy())), default=None)


def row_dates(
    X: Any, Y: Any = None, names: tables.Names | None = None
) -> dict[str | int | None, pd.DatetimeIndex]:
    """Return each date column of `X` as a pandas index, after the dates of an index under None."""
    found: dict[str | int | None, pd.DatetimeIndex] = {}
    for table in (table for table in (Y, X) if isinstance(table, pd.DataFrame | pd.Series)):
        index = table.index
        # One row of a frame is a series, which has the row's date for its name.
        if isinstance(table, pd.Series) and isinstance(table.name, pd.Timestamp | pd.Period):
            index = pd.Index([table.name])
        if (level := date_level(index)) is not None:
            found[None] = read_times(index.get_level_values(level), "The index")[0]
    try:
        columns = {} if X is None else tables.table_columns(X, names)
    except ValueError:
        return found
    dated = (name for name, column in columns.items() if holds_dates(column))
    return found | {name: read_times(columns[name], f"X column {name!r}")[0] for name in dated}


def _cycle(days: Vector, period: float) -> Matrix:
    if period == 7:
        weekday = (days[:, None] + 3) // 1 % 7
        return np.hstack([weekday >= 5, weekday == np.arange(7)], dtype=float)
    angles = (days % period)[:, None] * np.multiply(HARMONICS, 2 * np.pi / period)
    # Rounded, so that a wave which the dates never move stays constant.
    return np.hstack([np.cos(angles), np.sin(angles)]).round(9)


def _moment(cell: object) -> pd.Timestamp | None:
    """Return a cell as a timestamp, or None if it is no date."""
    try:
        return (
            pd.Timestamp(cell.start_time if isinstance(cell, pd.Period) else cell)
            if is_date(cell)
            else None
        )
    except ValueError:
        return None


def _moments(column: np.ndarray, where: str) -> tuple[Indices, list[pd.Timestamp | None]]:
    """Return each row's code, and the distinct timestamps, among which a gap is None."""
    codes, cells = factorize(column)
    moments = [_moment(cell) for cell in cells]
    bad = np.array([t is None and str(c) != "" for t, c in zip(moments, cells, strict=True)])
    if rows := np.flatnonzero(bad[codes]).tolist():
        cell = f"{str(column[rows[0]])!r} at row {rows[0]}"
        raise RowError(f"{where} has {cell}, not a date like 2024-01-31.", rows)
    return codes, moments


def _require_alike(zoned: Mask, present: Mask, expected: bool, where: str, others: str) -> None:
    if rows := np.flatnonzero(present & (zoned != expected)).tolist():
        own, theirs = ("no", "one") if expected else ("a", "none")
        raise RowError(
            f"{where} has {own} time zone at row {rows[0]}, but {others} have {theirs}. Give all "
            "times their zone or offset, or all as the local clock shows them.",
            rows,
        )


def _zone(moments: list[pd.Timestamp]) -> tuple[str, bool, tuple[float, ...]]:
    """Return what `Dates` keeps of the clock of the times that have a zone."""
    if not moments:
        return "UTC", False, ()
    if name := _zone_name(moments[0]):
        return name, True, ()
    offsets = tuple(sorted(set(map(_offset, moments))))
    local = any(offsets) and offsets[-1] - offsets[0] <= 1
    fixed = datetime.timezone(datetime.timedelta(hours=_offset(moments[0])))
    return str(fixed), True, offsets if local else ()


def _zone_name(moment: pd.Timestamp) -> str | None:
    return getattr(moment.tz, "key", None) or getattr(moment.tz, "zone", None)


def _offset(moment: pd.Timestamp) -> float:
    return moment.utcoffset() / datetime.timedelta(hours=1)
