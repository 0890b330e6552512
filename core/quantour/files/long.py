"""A long file of times and values, read as the rows of `windows`.

The names of a model's columns say how those rows are cut, so a later command needs no flags for it.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import attrs
import numpy as np
import pandas as pd

from quantour.files.cells import TEXT, lack_all
from quantour.files.dates import holds_dates, to_dates
from quantour.files.settings import Roles
from quantour.files.table import Chunk, Table
from quantour.inputs.series import windows
from quantour.inputs.settings import check_count

TIME = re.compile(r"(.+) \(every ([0-9]+)(?: from (.+?))?(?: by (.+))?\)")
SHIFTED = re.compile(r"(.+)_(step|lag)([0-9]+)")
# A Monday, and the first day of a year. Rows are counted from it, so that all files agree on them.
EPOCH = "2001-01-01"


class Layout(NamedTuple):
    """The column of times, the steps between rows, their start, and the column of series."""

    time: str
    step: int
    start: str | None
    series: str | None

    @classmethod
    def find(cls, names: Sequence[str]) -> Self | None:
        """Return the layout that one of these column names spells, if any does."""
        found = next(filter(None, map(TIME.fullmatch, names)), None)
        return found and cls(found[1], int(found[2]), found[3], found[4])

    @property
    def name(self) -> str:
        """That of the column which holds each row's first time."""
        start, series = self.start and f" from {self.start}", self.series and f" by {self.series}"
        return f"{self.time} (every {self.step}{start or ''}{series or ''})"

    def source(self, name: str) -> str:
        """Return the file's column that one of the rows' columns comes from."""
        shifted = SHIFTED.fullmatch(name)
        return self.time if name == self.name else shifted[1] if shifted else name


def wide_roles(
    roles: Roles,
    time: str | None,
    horizon: int | None,
    step: int | None,
    lags: int | None,
    start: str | None,
    series: str | None,
) -> Roles:
    """Return the parts that the columns of the rows play, given those of a long file."""
    if time is None or horizon is None:
        raise ValueError("A long file needs both --time and --horizon.")
    steps = range(1, 1 + check_count(horizon, "--horizon"))
    layout = Layout(time, check_count(horizon if step is None else step, "--step"), start, series)
    lags = check_count(horizon * (not roles.predictions) if lags is None else lags, "--lags", 0)
    labels = [series] if series else []
    past = [f"{name}_lag{k}" for name in roles.y for k in range(lags, 0, -1)]
    predictions = [f"{name}_step{k}" for name in roles.predictions for k in steps]
    if not predictions and lags >= horizon:
        # The naive forecast. The model of its errors corrects it.
        predictions = [f"{name}_lag{k}" for name in roles.y for k in reversed(steps)]
    others = [name for name in roles.x + past if name not in (time, series, *predictions)]
    return attrs.evolve(
        roles,
        y=[f"{name}_step{k}" for name in roles.y for k in steps],
        x=[layout.name, *labels, *others],
        categorical=[*dict.fromkeys(labels + roles.categorical)],
        predictions=predictions,
    )


def widen(table: Table, names: Sequence[str], layout: Layout) -> Table:
    """Return the table of rows, each under the number of the file's row that has its first step.

    A column without a step or a lag has its value there. The row that follows a series' last value
    is numbered past the end of the file.
    """
    text = table.all_text([*dict.fromkeys([layout.time, *map(layout.source, names)])])
    shifts = {name: found for name in names if (found := SHIFTED.fullmatch(name))}
    lags = [int(found[3]) for found in shifts.values() if found[2] == "lag"]
    horizon = max((int(found[3]) for found in shifts.values() if found[2] == "step"), default=1)
    times = _times(table, text, layout, sorted({found[1] for found in shifts.values()}))
    rows = _row_numbers(times, text.get(layout.series), layout, horizon, lags)

    first = rows["row_step1"].copy()
    coming = first.isna() & ~rows.index.get_level_values(0).duplicated(keep="last") & bool(lags)
    first[coming] = text.index[-1] + 1 + np.arange(coming.sum())
    cells = {}
    for name in names:
        place = f"row_{shifts[name][2]}{shifts[name][3]}" if name in shifts else "row_step1"
        cells[name] = text[layout.source(name)].reindex(rows[place]).fillna("").to_numpy()
    for row in np.flatnonzero(coming):
        label, time = rows.index[row]
        cells[layout.name][row] = _spell(time, times.iloc[-1])
        if layout.series:
            cells[layout.series][row] = label
    wide = pd.DataFrame(dict(enumerate(cells.values())), dtype=TEXT)[first.notna().to_numpy()]
    chunk = Chunk(wide.set_axis(first.dropna().to_numpy(int)))
    return Table(table.path, names, iter([chunk]), attrs.evolve(table.dialect, where=()), table.sep)


def _times(table: Table, text: pd.DataFrame, layout: Layout, values: list[str]) -> pd.Series:
    """Return the times of the rows, but for footnotes."""
    read = functools.partial(to_dates, dialect=table.dialect)
    readers = {layout.time: read} if holds_dates(text[layout.time], table.dialect) else {}
    times, observed = table.read(text[[layout.time]], readers)[0], ~lack_all(text, values)
    # A bad cell is refused here, while it still has its own row and column.
    table.read_all(text.loc[observed, [layout.time, *values]], readers)
    times = times if readers else times.apply(pd.to_numeric, errors="coerce")
    if (lacking := times[layout.time].isna() & observed).any():
        raise ValueError(f"{table.path} row {lacking.idxmax()} has values, but no {layout.time!r}.")
    return times[layout.time].dropna()


def _row_numbers(
    times: pd.Series, series: pd.Series | None, layout: Layout, horizon: int, lags: list[int]
) -> pd.DataFrame:
    """Cut the file's row numbers into windows, under an index of (series, time)."""
    start = layout.start
    if times.dtype.kind not in "iuf" and re.fullmatch("[0-9]+:.*|", start or ""):
        start = f"{EPOCH} {start or '00:00'}"
    labels = [""] * len(times) if series is None else series[times.index]
    numbers = pd.Series(times.index, pd.MultiIndex.from_arrays([labels, times]), name="row")
    return pd.concat(windows(numbers, horizon, lags, layout.step, drop=None, start=start), axis=1)


def _spell(time: object, like: object) -> str:
    """Write a time that the file lacks, with the offset of its last one."""
    if isinstance(time, pd.Timestamp) and time.tz is not None:
        time = time.tz_convert(pd.Timestamp(like).tz)
    return str(time)
