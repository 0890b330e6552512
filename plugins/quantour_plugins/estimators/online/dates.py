"""The dates of the rows seen so far, which show rows that are out of order or given twice."""

import itertools
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import pandas as pd

import quantour as qt

REMEMBERED = 1000


class RowKey(NamedTuple):
    """A row's date in microseconds since 1970, or NaN; and its series, if there are several."""

    date: float
    series: str = ""


@attrs.frozen(eq=False)
class Calendar(qt.Part):
    """Where the rows' dates are, and the latest of them.

    Attributes
    ----------
    source : str, int or None
        A column of X, or None for the index.
    dates : array
        Empty if the fit had none.
    longest_step : float
        The most time between two dates so far.
    aware : bool
        Whether the dates have a time zone.
    labels : tuple
        If several series share the dates, where their names are: columns, or None for the index.
    latest : tuple of str
        The series that have had a row on the last date.
    """

    source: str | int | None = None
    dates: qt.Vector = attrs.field(factory=lambda: np.empty(0))
    longest_step: float = 0.0
    aware: bool = False
    labels: tuple[str | int | None, ...] = qt.added(())
    latest: tuple[str, ...] = qt.added(("",))
    state_shapes = "dates: _"

    @classmethod
    def start(cls, X: Any, Y: Any) -> Self:
        """Find the dates, in the index or a column: the finest that never fall, or the first."""
        found = {key: dates for key, dates in qt.row_dates(X, Y).items() if dates.nunique() > 1}
        if not found:
            return cls()
        source = max(found, key=lambda k: found[k].is_monotonic_increasing * found[k].nunique())
        dates, labels = _numbers(found[source]), _find_labels(found[source], X, Y)
        distinct, aware = np.unique(dates), found[source].tz is not None
        step = float(np.diff(distinct).max())
        calendar = cls(source, distinct[-REMEMBERED:], step, aware, labels=labels)
        keys = calendar.read(X, Y, None, len(dates))
        calendar.emptied().require_order(keys, ())
        return attrs.evolve(calendar, latest=tuple(s for date, s in keys if date == dates[-1]))

    def emptied(self) -> Self:
        """Return the calendar that has seen no row."""
        return attrs.evolve(self, dates=np.array([-np.inf]), longest_step=np.inf)

    @property
    def last(self) -> pd.Timestamp | None:
        """The latest date as a pandas timestamp, or None."""
        return self._timestamp(self.dates[-1]) if len(self.dates) else None

    def read(self, X: Any, Y: Any, columns: qt.Names | None, n_rows: int) -> list[RowKey]:
        """Return the rows' keys, whose dates are NaN if they or the fit have none."""
        dates = qt.row_dates(X, Y, columns).get(self.source) if len(self.dates) else None
        if dates is None or len(dates) != n_rows:
            return [RowKey(np.nan)] * n_rows
        if (dates.tz is not None) != self.aware:
            had, have = ("a", "none") if self.aware else ("no", "one")
            raise ValueError(
                f"The fit's dates had {had} time zone, but these have {have}; write them alike."
            )
        found = _label_columns(X, Y, columns) if self.labels else {}
        if not found.keys() >= set(self.labels):
            raise ValueError(
                "The fit's rows had their series in the index, so these need that too."
            )
        names = zip(*(found[label] for label in self.labels), strict=True)
        series = (", ".join(map(str, name)) for name in names) if found else itertools.repeat("")
        return list(map(RowKey, _numbers(dates).tolist(), series))

    def is_new(self, key: RowKey) -> bool:
        """Tell whether a row may come next."""
        if np.isnan(key.date) or key.date > self.dates[-1]:
            return True
        return bool(key.date == self.dates[-1]) and key.series not in self.latest

    def require_order(self, keys: list[RowKey], awaited: Collection[RowKey]) -> None:
        """Refuse rows that are out of order or seen already, but for `awaited` outcomes."""
        if self.labels and np.isnan(keys[0].date):
            raise ValueError("The fit had several series, so these rows need their dates too.")
        dates, known = np.array([key.date for key in keys]), set(self.dates.tolist())
        latest = np.maximum.accumulate(np.r_[self.dates[-1:], dates])[: len(dates)]
        seen, early, twice = set(), [], []
        for row, key in enumerate(() if np.isnan(dates).any() else keys):
            repeated = key in seen or (key.date in known and not self.is_new(key))
            if key in seen or key not in awaited:
                twice += [row] * repeated
                early += [row] * (not repeated and bool(key.date < latest[row]))
            seen.add(key)
        if early:
            raise qt.RowOrderError(
                f"Row {early[0]} is out of order: its date, {self._timestamp(dates[early[0]])}, is "
                f"before {self._timestamp(latest[early[0]])}. Sort the rows by date.",
                early,
            )
        if twice:
            raise qt.RepeatedRowError(
                f"Row {twice[0]} is given twice: its date, {self._timestamp(dates[twice[0]])}, has "
                "been seen already. Drop the repeated rows.",
                twice,
            )

    def known_by(self, date: float, delay: int) -> float:
        """Return the latest date whose outcomes are known when a row of this date is issued."""
        # Rows may have been left out, so outcomes are due by the time that has passed too.
        due, earlier = date - delay * self.longest_step, int(self.dates.searchsorted(date))
        counted = self.labels and earlier >= delay and not np.isnan(date)
        return max(due, self.dates[earlier - delay]) if counted else due

    def after(self, key: RowKey) -> Self:
        """Return the calendar that has seen one more row."""
        if np.isnan(key.date):
            return self
        if key.date == self.dates[-1]:
            return attrs.evolve(self, latest=(*self.latest, key.series))
        step = max(self.longest_step, float(key.date - self.dates[-1]))
        dates = np.append(self.dates[1 - REMEMBERED :], key.date)
        return attrs.evolve(self, dates=dates, longest_step=step, latest=(key.series,))

    def _timestamp(self, date: float) -> pd.Timestamp:
        return pd.Timestamp(int(date), unit="us", tz="UTC" if self.aware else None)


def _find_labels(dates: pd.DatetimeIndex, X: Any, Y: Any) -> tuple[str | int | None, ...]:
    """Return the index, or the fewest columns, that tell apart the rows which share a date."""
    columns = _label_columns(X, Y, None)
    if None in columns:
        return (None,)
    # A few repeats are a mistake, and no sign of several series.
    if dates.duplicated(keep=False).mean() <= 0.5:
        return ()
    counts = {key: len(pd.unique(column)) for key, column in columns.items()}
    few = sorted((key for key in counts if counts[key] <= len(dates) / 2), key=counts.__getitem__)
    for keys in itertools.chain(zip(few), itertools.combinations(few, 2)):
        if pd.MultiIndex.from_arrays([dates, *(columns[key] for key in keys)]).is_unique:
            return keys
    return ()


def _label_columns(X: Any, Y: Any, names: qt.Names | None) -> dict[str | int | None, Any]:
    """Return the columns of `X`, after what an index of several levels holds besides dates."""
    for table in X, Y:
        index = table.index if isinstance(table, pd.DataFrame | pd.Series) else None
        if isinstance(index, pd.MultiIndex) and (level := qt.date_level(index)) is not None:
            return {None: index.droplevel(level)}
    return {} if X is None else dict(qt.table_columns(X, names).items())


def _numbers(dates: pd.DatetimeIndex) -> qt.Vector:
    if rows := np.flatnonzero(dates.isna()).tolist():
        raise qt.RowError(f"Row {rows[0]} has no date, which Online needs to order it.", rows)
    return dates.as_unit("us").asi8.astype(float)
