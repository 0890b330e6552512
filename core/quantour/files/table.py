"""A file as a table with named columns, whatever its format."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs
import pandas as pd

from quantour.files.cells import Reader, lack_all, quoted, tidy
from quantour.files.conditions import meets
from quantour.files.header import find_column
from quantour.files.numbers import SIGN, TWO_WAYS, looks_grouped, marks_shown, to_numbers, unsigned
from quantour.files.settings import Dialect

CHUNK_CELLS = 2**19
# How many rows of the other columns are asked for the decimal mark.
WITNESS_ROWS = 1000
TOO_MANY = (
    "has more cells than the header. Put quotes around cells that hold the separator, such as "
    "1,234, or give --sep; for decimal commas give --decimal ',' too."
)


class Chunk(NamedTuple):
    """Some rows of a file, indexed by the row numbers that a spreadsheet would show.

    Attributes
    ----------
    cells : data frame
        Text, so that it can be written out again as it came. The columns are positions.
    long, short
        The rows that were cut to the header's width; those that were padded, with their lengths.
    originals : data frame, optional
        In a workbook, each cell's value and number format, as a `Formatted`.
    formulas
        The row and position of each formula whose value a workbook does not hold.
    """

    cells: pd.DataFrame
    long: Sequence[int] = ()
    short: Mapping[int, int] = {}
    originals: pd.DataFrame | None = None
    formulas: Sequence[tuple[int, int]] = ()

    @staticmethod
    def size(width: int) -> int:
        """Return how many rows to read at once."""
        return max(1, CHUNK_CELLS // max(1, width))


@attrs.define
class Table:
    """An open file, which is read once. Only delimited text has a separator."""

    path: Path
    header: Sequence[str]
    _chunks: Iterator[Chunk]
    dialect: Dialect
    sep: str | None = None
    _witnesses: pd.DataFrame = attrs.Factory(pd.DataFrame)
    _shown_mark: str | None = None

    def __attrs_post_init__(self) -> None:
        self.header = [cell.strip() for cell in self.header]
        if not any(self.header):
            raise ValueError(f"{self.path} is empty.")

    @property
    def mark(self) -> str:
        """The decimal mark, as it was stated or as the numbers that were read show it."""
        return self._shown_mark or self.dialect.mark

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

    def chunks(
        self,
        names: Sequence[str],
        strict: bool = True,
        watch: Callable[[Chunk], None] | None = None,
    ) -> Iterator[Chunk]:
        """Require some columns, and yield the chosen, non-empty rows; if `strict`, no long one.

        `watch` is shown the rows before any are chosen.
        """
        for name in names:
            self.position(name)
        n_chosen = 0
        for chunk in self._chunks:
            if strict and chunk.long:
                raise ValueError(f"{self.path} row {chunk.long[0]} {TOO_MANY}")
            self.header = [*self.header, *[""] * (chunk.cells.shape[1] - len(self.header))]
            blank = chunk.cells.drop(list(chunk.long))
            for position in chunk.cells:
                if len(blank):
                    blank = blank[blank[position].str.strip() == ""]
            if len(cells := chunk.cells.drop(blank.index)):
                if self._witnesses.empty:
                    self._witnesses = cells[:WITNESS_ROWS]
                chunk = chunk._replace(cells=cells)
                if watch:
                    watch(chunk)
                if len(cells := self._chosen(chunk)):
                    n_chosen += len(cells)
                    yield chunk._replace(cells=cells)
        if self._witnesses.empty:
            raise ValueError(f"{self.path} has a header but no rows.")
        if not n_chosen:
            conditions = " and ".join(map(str, self.dialect.where))
            raise ValueError(f"No row of {self.path} has {conditions}.")

    def text(self, chunk: Chunk, names: Sequence[str]) -> pd.DataFrame:
        """Return some columns, tidied."""
        positions = {self.position(name): name for name in names}
        for row, j in chunk.formulas:
            if j in positions and row in chunk.cells.index:
                raise ValueError(
                    f"{self.path} column {positions[j]!r}, row {row}: the formula has no stored "
                    "value. Open the workbook in a spreadsheet program, recalculate, and save it."
                )
        columns = {name: tidy(chunk.cells[self.position(name)]) for name in names}
        return pd.DataFrame(columns, chunk.cells.index)

    def all_text(
        self, names: Sequence[str], watch: Callable[[Chunk], None] | None = None
    ) -> pd.DataFrame:
        """Return some columns of all the chosen rows, tidied."""
        return pd.concat(self.text(chunk, names) for chunk in self.chunks(names, watch=watch))

    def read(
        self, text: pd.DataFrame, readers: Mapping[str, Reader]
    ) -> tuple[pd.DataFrame, list[tuple[int, str, str]]]:
        """Return the values of tidy columns, and each bad cell's row, column and fault.

        A column that has no reader holds numbers, and perhaps limits.
        """
        doubted = self._settle_mark(text[[name for name in text if name not in readers]])
        dialect = attrs.evolve(self.dialect, decimal=self.mark)
        columns, problems = {}, []
        for name, cells in text.items():
            as_numbers = functools.partial(to_numbers, dialect=dialect, doubted=doubted.get(name))
            columns[name], why = readers.get(name, as_numbers)(cells)
            bad = cells[cells.isin(why)] if why else {}
            problems += [(row, name, f"{quoted(cell)} {why[cell]}") for row, cell in bad.items()]
        return pd.DataFrame(columns, text.index), problems

    def read_all(
        self,
        text: pd.DataFrame,
        readers: Mapping[str, Reader],
        responses: Sequence[str] = (),
        guessed: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Return the values, or raise at the first bad cell. `guessed` columns might be labels.

        A row that has none of the `responses` may be a footnote, so its bad cells are mere gaps.
        """
        values, problems = self.read(text, readers)
        unanswered = text.index[lack_all(text, responses)] if responses else ()
        for row, name, fault in problems:
            if row in unanswered:
                continue
            remedy = ", or give --categorical to take labels as typed" * (name in guessed)
            raise ValueError(f"{self.path} column {name!r}, row {row}: {fault}{remedy}.")
        return values

    def _chosen(self, chunk: Chunk) -> pd.DataFrame:
        """Return the rows that meet every condition, and the long ones, which cannot be judged."""
        cells = chunk.cells
        for condition in self.dialect.where:
            judged = chunk._replace(cells=cells[~cells.index.isin(chunk.long)])
            text = self.text(judged, [condition.name])
            self._settle_mark(text)
            dialect = attrs.evolve(self.dialect, decimal=self.mark)
            reader = functools.partial(meets, condition=condition, dialect=dialect)
            met = self.read_all(text, {condition.name: reader})[condition.name]
            cells = cells.drop(met.index[~met.astype(bool)])
        return cells

    def _settle_mark(self, numeric: pd.DataFrame) -> dict[str, str]:
        """Learn the decimal mark. Return, by column, the cells in which 1.500 could still be 1500.

        One cell such as 0,25 settles the mark for the file. Without one, 1.500 is a fraction only
        where nothing suggests a writer who puts points between thousands.
        """
        if self.dialect.stated_mark:
            return {}
        digits, doubt = _unsigned(numeric), f"(?:{SIGN})?{TWO_WAYS}"
        # Between commas, or in a workbook, 1,23 may as well be a slip for 1,234.
        if not self._shown_mark and self.sep not in (None, ","):
            marks = marks_shown(numeric) or marks_shown(digits)
            if not marks and any(digits[name].str.fullmatch(TWO_WAYS).any() for name in numeric):
                marks = marks_shown(_unsigned(self._witnesses.apply(tidy)))
                if len(marks) != 1 if self.sep == ";" else "," in marks:
                    return dict.fromkeys(numeric, doubt)
            self._shown_mark = next(iter(marks), None)
        # A workbook's numbers are stored as such, and say nothing of how its limits were typed.
        typed = {} if self.sep else dict.fromkeys(numeric, SIGN + TWO_WAYS)
        return typed | {name: doubt for name in numeric if looks_grouped(digits[name])}


def _unsigned(text: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: unsigned(cells) for name, cells in text.items()})
