"""Reading Excel workbooks."""

import contextlib
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from quantour.files.cells import TEXT
from quantour.files.header import HEAD_ROWS, find_header
from quantour.files.number_formats import Formatted, in_full, shown
from quantour.files.settings import Dialect
from quantour.files.table import Chunk, Table

EMPTY = Formatted(None)
ERRORS = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ParseError)


@contextlib.contextmanager
def open_workbook(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[Table]:
    """Read the sheet that has the wanted columns whole, since any row may be its widest."""
    import openpyxl

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # It warns of the styles and extensions that it would lose if it saved the workbook.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet, n_above = _choose_sheet(book, path, wanted, dialect.sheet)
            rows = list(_rows(sheet))[n_above:] or [[]]
    except DAMAGE:
        raise ValueError(f"{path} is not an .xlsx workbook; save it as one, or as CSV.") from None
    width = max(map(len, rows))
    header, *rows = (row + [EMPTY] * (width - len(row)) for row in rows)
    originals = pd.DataFrame(rows, range(n_above + 2, n_above + 2 + len(rows)), dtype=object)
    chunk = Chunk(originals.map(_spell, mark=dialect.mark).astype(TEXT), originals=originals)
    yield Table(path, [_spell(cell, ".") for cell in header], iter([chunk]), dialect)


def _choose_sheet(book: Any, path: Path, wanted: Sequence[str], asked: Any) -> tuple[Any, int]:
    """Return the sheet, and how many rows lie above its header."""
    names = [sheet.title for sheet in book.worksheets]
    if asked not in (None, *names):
        raise ValueError(f"{path} has no sheet {asked!r}; it has {names}.")
    found = {}
    for name in [asked] if asked else names:
        head = itertools.islice(_rows(book[name]), HEAD_ROWS)
        found[name] = find_header([[_spell(cell, ".") for cell in row] for row in head], wanted)
    name = max(found, key=lambda name: found[name][0])
    (n_matched, _), n_above = found[name]
    rivals = [other for other in found if found[other][0][0] == n_matched]
    if n_matched and len(rivals) > 1:
        raise ValueError(f"{path} has the columns on the sheets {rivals}; give --sheet.")
    return book[name], n_above


def _rows(sheet: Any) -> Iterator[list[Formatted]]:
    # Some programs record a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    for cells in sheet.iter_rows():
        row = [EMPTY if c.value is None else Formatted(c.value, c.number_format) for c in cells]
        while row and row[-1] is EMPTY:
            row.pop()
        yield row


def _spell(cell: Formatted, mark: str) -> str:
    """Return the text that a cell's value is read from: all of a number, and a date in ISO form."""
    if type(cell.value) in (int, float):
        # Leading zeros change no number, and they make the label that a CSV file would have.
        padded = not cell.code.strip("0")
        return shown(cell, mark) if padded else in_full(cell.value, mark)
    return "" if cell.value is None else "#N/A" if cell.value in ERRORS else str(cell.value)
