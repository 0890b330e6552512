"""A table's columns as the arguments of ``fit``."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import attrs
import pandas as pd

from quantour.files.cells import Parsed, holds_numbers, is_missing
from quantour.files.dates import holds_dates, to_dates
from quantour.files.dialect import Dialect
from quantour.files.labels import to_labels
from quantour.files.table import Reader, Table, open_table
from quantour.files.totals import refuse_totals, total_labels

IF_LABELS = ", or give --categorical if the column holds labels"


@attrs.frozen
class Roles:
    """Which columns play which part; the settings behind the flags of the same names."""

    y: list[str]
    x: list[str]
    categorical: list[str]
    weights: str | None = None
    groups: str | None = None

    def __attrs_post_init__(self) -> None:
        modelled = [name.casefold() for name in self.y + self.x]
        for name in self.y + self.x:
            if modelled.count(name.casefold()) > 1:
                raise ValueError(f"The column {name!r} is given twice in --y and --x.")
        for name in self.categorical:
            if name not in self.x:
                raise ValueError(f"--categorical {name!r} is not one of --x {self.x}.")
        if not self.y:
            raise ValueError("--y needs the name of at least one column.")

    @property
    def required(self) -> list[str]:
        """The columns that may have no gaps."""
        return list(dict.fromkeys(self.y + [name for name in (self.weights, self.groups) if name]))

    @property
    def names(self) -> list[str]:
        """Every column that is used."""
        return list(dict.fromkeys(self.y + self.x + self.required))


def read_training(path: Path, roles: Roles, dialect: Dialect) -> pd.DataFrame:
    """Return the used columns as numbers, dates or labels, NaN where missing, by row number."""
    with open_table(path, roles.names, dialect) as table:
        pieces, labels = [], []
        for name in roles.names:
            table.position(name)
        for chunk in table.chunks():
            table.refuse_long_rows(chunk)
            pieces.append(table.text(chunk, roles.names))
            labels.append(total_labels(chunk.cells))
    text = pd.concat(pieces)
    # A row without any response may be a footnote, which says nothing about its column.
    answered = text[~text[roles.y].apply(is_missing).all(axis=1)]
    frame = table.read(answered, _readers(table, answered, roles)).reindex(text.index)
    refuse_totals(path, frame[roles.y], pd.concat(labels))
    return frame


def _readers(table: Table, text: pd.DataFrame, roles: Roles) -> dict[str, Reader]:
    """Decide how each used column is read."""
    amounts = [name for name in roles.names if name in roles.y or name == roles.weights]
    free = [name for name in roles.x if name not in amounts + roles.categorical]
    dates = [name for name in free if holds_dates(text[name], table.dialect)]
    numeric = [name for name in free if name not in dates and holds_numbers(text[name])]
    numbers = table.number_readers(text[amounts + numeric])
    return {
        **{name: to_labels if name in roles.x else _identifiers for name in roles.names},
        **dict.fromkeys(roles.categorical, _as_typed),
        **dict.fromkeys(
            dates, functools.partial(to_dates, dialect=table.dialect, remedy=IF_LABELS)
        ),
        **numbers,
        **{name: functools.partial(numbers[name], remedy=IF_LABELS) for name in numeric},
    }


def _identifiers(cells: pd.Series) -> Parsed:
    return Parsed(cells.where(~is_missing(cells)), cells[:0])


def _as_typed(cells: pd.Series) -> Parsed:
    """Here "NA" is a label like any other."""
    return Parsed(cells.where(cells != "").astype("category"), cells[:0])


def name_gaps(frame: pd.DataFrame) -> str:
    """Name the first rows that have missing values, and their columns; "" if there are none."""
    gaps = frame.isna()
    gaps = gaps[gaps.any(axis=1)]
    shown = [
        f"row {row} ({', '.join(gaps.columns[missing])})" for row, missing in gaps[:10].iterrows()
    ]
    return ", ".join(shown) + (f" and {len(gaps) - 10:,} more" if len(gaps) > 10 else "")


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
