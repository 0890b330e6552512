"""Writing an Excel workbook in which text stays text."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import pandas as pd

from quantour.files.number_formats import Formatted

MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Leading zeros, or more digits than a spreadsheet keeps.
CODE = "0[0-9]+|[0-9]{16,}"


@contextlib.contextmanager
def sheet_writer(stream: IO[bytes]) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that adds rows to a workbook's one sheet; the first call gives the header.

    A cell is text, a number, a truth value, missing, or a `Formatted`.
    """
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet, n_rows = book.create_sheet("Sheet1"), 0
    sheet.freeze_panes = "A2"
    make = functools.partial(_cell, functools.partial(openpyxl.cell.WriteOnlyCell, sheet))

    def write(table: pd.DataFrame) -> None:
        nonlocal n_rows
        header: list[Iterable[Any]] = [] if n_rows else [table.columns]
        n_rows += len(header) + len(table)
        if n_rows > MAX_ROWS or table.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"A sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; write a .csv file."
            )
        for row in (*header, *table.astype(object).itertuples(index=False, name=None)):
            sheet.append([make(cell) for cell in row])

    try:
        yield write
    finally:
        sheet.close()
    book.save(stream)


def with_numbers(cells: pd.Series, mark: str) -> pd.Series:
    """Return text cells with their plain numbers as numbers, unless the column holds codes."""
    if cells.str.fullmatch(f"(?:{CODE})").any():
        return cells

    def number(cell: str) -> Formatted:
        places = len(cell.partition(mark)[2])
        code = f"0.{'0' * places}" if places and cell.endswith("0") else "General"
        return Formatted(float(cell.replace(mark, ".")), code)

    plain = cells.str.fullmatch(f"-?(?:0|[1-9][0-9]{{0,14}})(?:{re.escape(mark)}[0-9]{{1,20}})?")
    typed = [
        number(cell) if is_plain else cell for cell, is_plain in zip(cells, plain, strict=True)
    ]
    return pd.Series(typed, cells.index, dtype=object)


def _cell(new_cell: Callable[[Any], Any], content: Any) -> Any:
    value, code = content if isinstance(content, Formatted) else Formatted(content)
    if pd.isna(value) or value == "":
        return None
    if isinstance(value, float) and math.isinf(value):
        value = str(value)
    cell = new_cell(NOT_XML.sub(" ", value) if isinstance(value, str) else value)
    if isinstance(value, str):
        # Otherwise "=1+1" would be stored as a formula.
        cell.data_type = "s"
    if code != "General":
        cell.number_format = code
    return cell
