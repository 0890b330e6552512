"""A table's columns as the arguments of ``fit`` and ``predict_region``."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs
import pandas as pd

from quantour.files import cells
from quantour.files.dialect import Dialect
from quantour.files.table import Table

TOTAL = r"(?:grand |sub)?(?:totals?|sum|average|mean):?"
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
    def names(self) -> list[str]:
        """Every column that is used."""
        extra = [name for name in (self.weights, self.groups) if name]
        return list(dict.fromkeys(self.y + self.x + extra))


def read_training(path: Path, roles: Roles, dialect: Dialect) -> pd.DataFrame:
    """Return the used columns as numbers or labels, NaN where missing, indexed by row number."""
    table = Table(path, roles.names, dialect)
    used = sorted({table.position(name) for name in roles.names})
    pieces = []
    for chunk in table.chunks():
        pieces.append(chunk[used])
    _refuse_totals(path, chunk)
    text = pd.concat(pieces)

    def read(name: str) -> pd.Series:
        if name in roles.y or name == roles.weights:
            return table.numbers(text, name)
        column = table.text(text, name)
        if name in roles.categorical:
            # Here "NA" is a label like any other.
            return column.where(column != "").astype("category")
        if name not in roles.x:
            return column.where(~cells.is_missing(column))
        if cells.holds_numbers(column):
            return table.numbers(text, name, IF_LABELS)
        return table.labels(text, name)

    return pd.DataFrame({name: read(name) for name in roles.names})


def _refuse_totals(path: Path, chunk: pd.DataFrame) -> None:
    """Refuse a last row of sums, which would pass for one wild observation."""
    position, label = next((j, cell) for j, cell in chunk.iloc[-1].items() if cell.strip())
    if re.fullmatch(TOTAL, label.strip(), re.IGNORECASE) and (chunk[position] == label).sum() == 1:
        raise ValueError(f"{path} row {chunk.index[-1]} ({label!r}) sums up the others; delete it.")


def read_covariates(
    table: Table, chunk: pd.DataFrame, names: Sequence[str], labels: Sequence[Sequence[str] | None]
) -> pd.DataFrame:
    """Return covariates as a fit had them: as its labels, or as numbers where it had none."""
    columns = {
        name: table.numbers(chunk, name) if known is None else table.labels(chunk, name, known)
        for name, known in zip(names, labels, strict=True)
    }
    return pd.DataFrame(columns, index=chunk.index)


def name_gaps(frame: pd.DataFrame) -> str:
    """Name the first rows that have missing values, and their columns; "" if there are none."""
    gaps = frame.isna()
    gaps = gaps[gaps.any(axis=1)]
    shown = [
        f"row {row} ({', '.join(gaps.columns[missing])})" for row, missing in gaps[:10].iterrows()
    ]
    return ", ".join(shown) + (f" and {len(gaps) - 10:,} more" if len(gaps) > 10 else "")


@contextlib.contextmanager
def numbered_as(rows: pd.Index) -> Iterator[None]:
    """Make the library's errors, which count rows from 0, give the file's row numbers."""

    def renumber(match: re.Match[str]) -> str:
        return str(rows[int(match[0])]) if int(match[0]) < len(rows) else match[0]

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"(?<=\b[Rr]ow )\d+", renumber, str(error))) from error
