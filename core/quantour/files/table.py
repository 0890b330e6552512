"""A file as a table with named columns, whatever its format."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import pandas as pd

from quantour.files import numbers
from quantour.files.cells import Parsed, tidy
from quantour.files.chunks import Chunk, Source
from quantour.files.dialect import Dialect
from quantour.files.formats import open_source
from quantour.files.header import find_column

Reader = Callable[..., Parsed]
# How many rows of the other columns are asked for the decimal mark.
WITNESS_ROWS = 1000
TOO_MANY = (
    "has more cells than the header. Put quotes around cells that hold the separator, such as "
    "1,234, or give --sep; for decimal commas give --decimal ',' too."
)


@contextlib.contextmanager
def open_table(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator["Table"]:
    """Open a file whose header has the `wanted` names; whatever stands above it is skipped."""
    with open_source(path, wanted, dialect) as source:
        yield Table(path, source, dialect)


class Table:
    """A file that is read once, in chunks of text cells indexed by their row numbers."""

    def __init__(self, path: Path, source: Source, dialect: Dialect) -> None:
        self.path, self._source = path, source
        self.dialect = self._stated = dialect
        self.header = [cell.strip() for cell in source.header]
        self._witnesses = pd.DataFrame()
        if not any(self.header):
            raise ValueError(f"{path} is empty.")

    def has(self, name: str) -> bool:
        """Tell whether there is such a column."""
        return bool(find_column(self.header, name))

    def position(self, name: str) -> int:
        """Return where a column is, whatever its case and spacing in the file."""
        found = find_column(self.header, name)
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}; rename some.")
        if not found:
            names = [cell[:40] for cell in self.header[:50]]
            hint = " Check --sep and --encoding." if len(names) == 1 or "\0" in names[0] else ""
            raise ValueError(f"{self.path} has no column {name!r}; its columns are {names}.{hint}")
        return found[0]

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rows that are not empty."""
        for chunk in self._source.chunks:
            blank = chunk.cells.drop(self.long_rows(chunk))
            for position in chunk.cells:
                blank = blank[blank[position].str.strip() == ""]
            if len(blank) < len(chunk.cells):
                if self._witnesses.empty:
                    self._witnesses = chunk.cells.drop(blank.index)[:WITNESS_ROWS]
                yield chunk.without(blank.index)
        if self._witnesses.empty:
            raise ValueError(f"{self.path} has a header but no rows.")

    def long_rows(self, chunk: Chunk) -> pd.Index:
        """Return the rows that have more cells than the header."""
        if chunk.lengths is None:
            return chunk.cells.index[:0]
        return chunk.lengths.index[chunk.lengths > len(self.header)]

    def refuse_long_rows(self, chunk: Chunk) -> None:
        """Raise if a row has more cells than the header."""
        if len(rows := self.long_rows(chunk)):
            raise ValueError(f"{self.path} row {rows[0]} {TOO_MANY}")

    def text(self, chunk: Chunk, names: Sequence[str]) -> pd.DataFrame:
        """Return some columns, tidied."""
        columns = {name: tidy(chunk.cells[self.position(name)]) for name in names}
        return pd.DataFrame(columns, chunk.cells.index)

    def number_readers(self, numeric: pd.DataFrame) -> dict[str, Reader]:
        """Return a reader for each tidy column of numbers, with the decimal mark that they show."""
        doubted = [] if self._stated.stated_mark else self._settle_mark(dict(numeric.items()))
        read = functools.partial(numbers.to_numbers, dialect=self.dialect)
        return {name: functools.partial(read, doubted=name in doubted) for name in numeric}

    def _settle_mark(self, columns: dict[str, pd.Series]) -> list[str]:
        """Learn the decimal mark, and return the columns in which 1.500 could still be 1500.

        One cell such as 0,25 settles the mark for the file. Without one, 1.500 is a fraction only
        where nothing suggests a writer who puts points between thousands.
        """
        doubted = [name for name, cells in columns.items() if numbers.looks_grouped(cells)]
        if self.dialect.decimal:
            return doubted
        sep, marks = self._source.sep, numbers.marks_shown(columns.values())
        # Between commas, or in a workbook, 1,23 may as well be a slip for 1,234.
        if sep in (None, ","):
            return doubted
        if not marks and any(c.str.fullmatch(numbers.TWO_WAYS).any() for c in columns.values()):
            others = numbers.marks_shown(tidy(cells) for _, cells in self._witnesses.items())
            if sep == ";" and len(others) == 1:
                marks = others
            elif sep == ";" or "," in others:
                return list(columns)
        self.dialect = attrs.evolve(self.dialect, decimal=marks[0] if marks else None)
        return doubted

    def read(self, text: pd.DataFrame, readers: Mapping[str, Reader]) -> pd.DataFrame:
        """Return the values of some tidy columns, or raise at the first bad cell."""
        columns = {}
        for name in text:
            columns[name], problems = readers[name](text[name])
            if len(problems):
                where = f"{self.path} column {name!r}, row {problems.index[0]}"
                raise ValueError(f"{where}: {problems.iloc[0]}")
        return pd.DataFrame(columns, text.index)
