"""A table's columns as the arguments of ``fit``."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from quantour.files.cells import Parsed, Reader, holds_numbers, is_missing, lack_all
from quantour.files.dates import holds_dates, to_dates
from quantour.files.formats import open_table
from quantour.files.labels import to_labels
from quantour.files.settings import Dialect, Roles
from quantour.files.totals import Totals
from quantour.inputs.tables import split_limits


def read_training(path: Path, roles: Roles, dialect: Dialect) -> pd.DataFrame:
    """Return the used columns as numbers and limits, dates or labels, by row number."""
    with open_table(path, roles.names, dialect) as table:
        totals = Totals(table, roles)
        text = table.all_text(roles.names, totals.watch)
    # A row without any response may be a footnote, which says nothing about its column.
    answered = text[~lack_all(text, roles.y)]
    readers: dict[str, Reader] = dict.fromkeys(roles.categorical, _as_typed)
    if roles.groups and roles.groups not in roles.x:
        readers[roles.groups] = lambda cells: Parsed(cells.mask(is_missing(cells)), {})
    free = [name for name in roles.x if name not in (*readers, roles.weights, *roles.predictions)]
    for name in free:
        if holds_dates(answered[name], dialect):
            readers[name] = functools.partial(to_dates, dialect=dialect)
        elif not holds_numbers(answered[name]):
            readers[name] = to_labels
    amounts = (*roles.y, *roles.predictions, roles.weights)
    readers = {name: readers[name] for name in readers if name not in amounts}
    frame = table.read_all(text, readers, roles.y, free)
    if not dialect.no_totals:
        totals.refuse(frame.index)
    return frame


def _as_typed(cells: pd.Series) -> Parsed:
    """Here "NA" is a label like any other."""
    return Parsed(cells.where(cells != "").astype("category"), {})


def name_gaps(frame: pd.DataFrame) -> str:
    """Name the first rows that have missing values, and their columns; "" if there are none."""
    gaps = frame.isna()
    gaps = gaps[gaps.any(axis=1)]
    shown = [
        f"row {row} ({', '.join(gaps.columns[missing])})" for row, missing in gaps[:10].iterrows()
    ]
    return ", ".join(shown) + (f" and {len(gaps) - 10:,} more" if len(gaps) > 10 else "")


def find_limits(frame: pd.DataFrame) -> pd.DataFrame:
    """Mark the cells that were read as limits."""
    found = {
        name: values.dtype == object and split_limits(values.to_numpy())[1] != 0
        for name, values in frame.items()
    }
    return pd.DataFrame(found, frame.index, dtype=bool)


def at_limits(frame: pd.DataFrame) -> pd.DataFrame:
    """Put each limit's number in its place, as for covariates."""
    names = frame.columns[find_limits(frame).any()]
    return frame.assign(
        **{name: split_limits(frame[name].to_numpy())[0].astype(float) for name in names}
    )


def count_cells(cells: pd.DataFrame) -> str:
    """Say how many cells are marked, and in which columns; "" if there are none."""
    counts = cells.sum()[cells.any()]
    shown = [f"{name} {count:,}" for name, count in counts[:10].items()] + ["…"] * (
        len(counts) > 10
    )
    return f"{counts.sum():,} ({', '.join(shown)})" if len(counts) else ""


def renumber(message: str, rows: pd.Index) -> str:
    """Make a message of the library's, which counts rows from 0, give the file's row numbers."""

    def number(match: re.Match[str]) -> str:
        return str(rows[int(match[0])]) if int(match[0]) < len(rows) else match[0]

    return re.sub(r"(?<=\b[Rr]ow )\d+", number, message)


@contextlib.contextmanager
def numbered_as(rows: pd.Index) -> Iterator[None]:
    """Give the file's row numbers in the library's errors."""
    try:
        yield
    except ValueError as error:
        raise ValueError(renumber(str(error), rows)) from error
