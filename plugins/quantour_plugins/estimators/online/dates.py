"""The dates of the rows seen so far, which show rows that are out of order or given twice."""

from collections.abc import Collection
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt

REMEMBERED = 1000


@attrs.frozen(eq=False)
class Calendar(qt.Part):
    """Where the rows' dates are, and the latest of them, in microseconds since 1970.

    Attributes
    ----------
    source : str, int or None
        A column of X, or None for the index.
    dates : array
        Empty if the fit had none.
    longest_step : float
        The most time between two rows so far.
    aware : bool
        Whether the dates have a time zone.
    """

    source: str | int | None = None
    dates: qt.Vector = attrs.field(factory=lambda: np.empty(0))
    longest_step: float = 0.0
    aware: bool = False
    state_shapes = "dates: _"

    @classmethod
    def start(cls, X: Any, Y: Any) -> Self:
        """Find the dates: the first that rise among the index and the columns, or the first."""
        found = qt.row_dates(X, Y)
        if not found:
            return cls()
        rising = (k for k, dates in found.items() if (dates[1:] > dates[:-1]).all())
        source = next(rising, next(iter(found)))
        dates, blank = _numbers(found[source]), cls(source, aware=found[source].tz is not None)
        blank.rewound().require_order(dates, ())
        step = float(np.diff(dates).max(initial=0))
        return attrs.evolve(blank, dates=dates[-REMEMBERED:], longest_step=step)

    def rewound(self) -> Self:
        """Return the calendar that has seen no row."""
        return attrs.evolve(self, dates=np.array([-np.inf]), longest_step=np.inf)

    @property
    def last(self) -> Any:
        """The latest date as a pandas timestamp, or None."""
        return self._timestamp(self.dates[-1]) if len(self.dates) else None

    def read(self, X: Any, Y: Any, columns: qt.Names | None, n_rows: int) -> qt.Vector:
        """Return the rows' dates; NaN if they or the fit have none."""
        dates = qt.row_dates(X, Y, columns).get(self.source) if len(self.dates) else None
        return np.full(n_rows, np.nan) if dates is None or len(dates) != n_rows else _numbers(dates)

    def require_order(self, dates: qt.Vector, awaited: Collection[float]) -> None:
        """Refuse dates that are no later than one before them, but for `awaited` outcomes."""
        latest = np.maximum.accumulate(np.r_[self.dates[-1:], dates])[: len(dates)]
        first = np.isin(np.arange(len(dates)), np.unique(dates, return_index=True)[1])
        wrong = (dates <= latest) & ~(first & np.isin(dates, list(awaited)))
        twice = wrong & (np.isin(dates, self.dates) | ~first)
        if rows := np.flatnonzero(wrong & ~twice).tolist():
            raise qt.RowOrderError(
                f"Row {rows[0]} is out of order: its date, {self._timestamp(dates[rows[0]])}, is "
                f"before {self._timestamp(latest[rows[0]])}. Sort the rows by date.",
                rows,
            )
        if rows := np.flatnonzero(twice).tolist():
            raise qt.RepeatedRowError(
                f"Row {rows[0]} is given twice: its date, {self._timestamp(dates[rows[0]])}, has "
                "been seen already. Drop the repeated rows.",
                rows,
            )

    def after(self, date: float) -> Self:
        """Return the calendar that has seen one more date."""
        if np.isnan(date):
            return self
        step = max(self.longest_step, float(date - self.dates[-1]))
        dates = np.append(self.dates[1 - REMEMBERED :], date)
        return type(self)(self.source, dates, step, self.aware)

    def _timestamp(self, date: float) -> Any:
        import pandas as pd

        return pd.Timestamp(int(date), unit="us", tz="UTC" if self.aware else None)


def _numbers(dates: Any) -> qt.Vector:
    if rows := np.flatnonzero(dates.isna()).tolist():
        raise qt.RowError(f"Row {rows[0]} has no date, which Online needs to order it.", rows)
    return dates.as_unit("us").asi8.astype(float)
