"""Writing an Excel workbook in which text stays text."""

import contextlib
import io
import math
import re
import tempfile
from collections.abc import Iterable
from typing import IO, Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from quantour.files.atomic import naming_full_disk
from quantour.files.number_formats import Formatted

MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Leading zeros, or more digits than a spreadsheet keeps.
CODE = "0[0-9]+|[0-9]{16,}"


def write_sheet(pieces: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    """Write a table's rows, whose cells may be `Formatted`, as a workbook's one sheet."""
    book = openpyxl.Workbook(write_only=True)
    # openpyxl gathers the rows in a temporary file.
    drafting = naming_full_disk(tempfile.gettempdir())
    with drafting, contextlib.closing(book.create_sheet("Sheet1")) as sheet:
        sheet.freeze_panes, n_rows = "A2", 0
        for table in pieces:
            header: list[Iterable[Any]] = [] if n_rows else [table.columns]
            n_rows += len(header) + len(table)
            check_sheet(n_rows - 1, table.shape[1])
            if header:
                _fit_widths(sheet, table)
            sheet.auto_filter.ref = f"A1:{get_column_letter(table.shape[1])}{n_rows}"
            for row in (*header, *table.astype(object).itertuples(index=False, name=None)):
                sheet.append([_cell(sheet, content) for content in row])
    # After a failed write openpyxl would leave its zip open, to fail again when it is collected.
    book.save(whole := io.BytesIO())
    stream.write(whole.getbuffer())


def check_sheet(n_rows: int, n_columns: int = 1) -> None:
    """Refuse a table that, with its header, would not fit on a sheet."""
    if n_rows >= MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(f"A sheet ends at {MAX_ROWS:,} × {MAX_COLUMNS:,}; write a .csv.")


def with_numbers(cells: pd.Series, mark: str) -> pd.Series:
    """Return text cells with their plain numbers as numbers, unless the column holds codes."""
    if cells.str.fullmatch(f"(?:{CODE})").any():
        return cells

    def number(cell: str) -> Formatted:
        places = len(cell.partition(mark)[2])
        code = f"0.{'0' * places}" if places and cell.endswith("0") else "General"
        return Formatted(float(cell.replace(mark, ".")), code)

    plain = cells.str.fullmatch(f"-?(?:0|[1-9][0-9]{{0,14}})(?:{re.escape(mark)}[0-9]{{1,20}})?")
    return cells.astype(object).mask(plain, cells[plain].astype(object).map(number))


def _fit_widths(sheet: Any, table: pd.DataFrame) -> None:
    """Leave room for each heading with its filter's button, and for a date."""
    for j, name in enumerate(table.columns, 1):
        sheet.column_dimensions[get_column_letter(j)].width = min(max(len(str(name)) + 4, 11), 40)


def _cell(sheet: Any, content: Any) -> Any:
    value, code = content if isinstance(content, Formatted) else Formatted(content)
    if pd.isna(value) or value == "":
        return None
    if isinstance(value, float) and math.isinf(value):
        value = str(value)
    cell = WriteOnlyCell(sheet, NOT_XML.sub(" ", value) if isinstance(value, str) else value)
    if isinstance(value, str):
        # Otherwise "=1+1" would be stored as a formula.
        cell.data_type = "s"
    if code != "General":
        cell.number_format = code
    return cell
