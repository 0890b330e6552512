"""Reading Excel workbooks."""

import contextlib
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError

import openpyxl
import pandas as pd

from quantour.files.cells import TEXT
from quantour.files.header import HEAD_ROWS, find_header
from quantour.files.number_formats import Formatted, in_full, shown, sign_shown
from quantour.files.settings import Dialect
from quantour.files.sheets import EMPTY, Formula, Row, Sheet
from quantour.files.table import Chunk, Table

ERRORS = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ParseError)


@contextlib.contextmanager
def open_workbook(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[Table]:
    """Open the sheet that has the wanted columns."""
    with path.open("rb") as file:
        with _reading(path):
            sheets = _sheets(file, path, dialect.sheet)
            name, number, header = _find_table(sheets, path, wanted)
        chunks = _chunks(path, sheets[name].rows(number, header), header, dialect.mark)
        yield Table(path, _names(header), chunks, dialect)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # It warns of the styles and extensions that it would lose if it saved the workbook.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except DAMAGE:
        raise ValueError(f"{path} is not an .xlsx workbook; save it as one, or as CSV.") from None


def _sheets(file: IO[bytes], path: Path, asked: str | None) -> dict[str, Sheet]:
    values, formulas = (
        openpyxl.load_workbook(file, read_only=True, data_only=only) for only in (True, False)
    )
    names = [sheet.title for sheet in values.worksheets]
    if asked not in (None, *names):
        raise ValueError(f"{path} has no sheet {asked!r}; it has {names}.")
    # openpyxl reports this setting as true wherever it is absent.
    archive = zipfile.ZipFile(file)
    settings = b"".join(archive.read(n) for n in archive.namelist() if n.endswith("workbook.xml"))
    awaits = bool(re.search(rb"fullCalcOnLoad=.[1t]", settings))
    return {n: Sheet(values[n], formulas[n], awaits) for n in ([asked] if asked else names)}


def _find_table(
    sheets: dict[str, Sheet], path: Path, wanted: Sequence[str]
) -> tuple[str, int, Row]:
    """Return the sheet's name, and the number and the cells of its header."""
    merits, headers = {}, {}
    for name, sheet in sheets.items():
        head = list(itertools.islice(sheet.rows(), HEAD_ROWS)) or [(0, {})]
        merits[name], place = find_header([_names(row) for _, row in head], wanted)
        headers[name] = head[place]
    name = max(merits, key=lambda name: merits[name])
    rivals = [other for other in merits if merits[other][0] == merits[name][0]]
    if merits[name][0] and len(rivals) > 1:
        raise ValueError(f"{path} has the columns on the sheets {rivals}; give --sheet.")
    return name, *headers[name]


def _chunks(path: Path, rows: Iterator[tuple[int, Row]], header: Row, mark: str) -> Iterator[Chunk]:
    """Yield all the rows at once, since any may be the widest."""
    with _reading(path):
        found = dict(rows)
    columns = range(1 + max(map(max, (header, *found.values()))))
    cells = [[row.get(j, EMPTY) for j in columns] for row in found.values()]
    originals = pd.DataFrame(cells, list(found), columns, dtype=object)
    formulas = [
        (number, j)
        for number, row in found.items()
        for j, cell in row.items()
        if isinstance(cell.value, Formula)
    ]
    text = originals.map(_spell, mark=mark).astype(TEXT)
    yield Chunk(text, originals=originals, formulas=formulas)


def _names(row: Row) -> list[str]:
    return [_spell(row.get(j, EMPTY), ".") for j in range(1 + max(row, default=-1))]


def _spell(cell: Formatted, mark: str) -> str:
    """Return the text that a cell's value is read from: all of a number, and a date in ISO form."""
    if type(cell.value) in (int, float):
        # Leading zeros change no number, and they make the label that a CSV file would have.
        padded = not cell.code.strip("0")
        return shown(cell, mark) if padded else sign_shown(cell.code) + in_full(cell.value, mark)
    return "" if cell.value is None else "#N/A" if cell.value in ERRORS else str(cell.value)
