"""Writing tables in which text stays text.

Lines of CSV are joined in Arrow: pandas' writer takes several times as long as the predictions, and
Arrow's own puts quotes around every cell.
"""

import contextlib
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.compute import binary_join_element_wise as join

from quantour.files.atomic import replacing
from quantour.files.cells import TEXT
from quantour.files.compression import inner_suffix, through_compression
from quantour.files.spreadsheet import write_sheet

FORMULA = "^[ \n]*[=+@\t-]"
SIGNED_NUMBER = "^ *[+-](?:[0-9.,' ]*(?:[eE][+-]?[0-9]+)?%?|inf) *$"
# Most columns hold nothing else, and so need no further search.
HARMLESS = r"^(?:-?[0-9.]*|\w[\w .:/-]*)$"


def write_table(pieces: Iterable[pd.DataFrame], path: Path | None, decimal: str = ".") -> None:
    """Write a table's rows in the format that `path` names, or as CSV on standard output."""
    name = path or Path()
    # Where commas are decimal, spreadsheets expect semicolons between cells.
    sep = "\t" if inner_suffix(name) == ".tsv" else ";" if decimal == "," else ","
    with replacing(path) if path else contextlib.nullcontext(sys.stdout.buffer) as stream:
        if name.suffix.lower() == ".xlsx":
            write_sheet(pieces, stream)
        else:
            with through_compression(stream, name, "w") as plain:
                for i, table in enumerate(pieces):
                    plain.write(csv_bytes(table, sep, decimal, header=not i))
        stream.flush()


def csv_bytes(
    table: pd.DataFrame, sep: str = ",", decimal: str = ".", header: bool = True
) -> bytes:
    """Return a table as UTF-8 CSV, without its index, each number in its shortest exact form.

    A cell or a heading that a spreadsheet would run as a formula gets a leading apostrophe.

    Examples
    --------
    >>> print(csv_bytes(pd.DataFrame({"=A1": ["-1.5", "-1+1", "007"]})).decode(), end="")
    '=A1
    -1.5
    '-1+1
    007
    """
    names = _cells(pd.Series(table.columns, dtype=object), sep, decimal).to_pylist()
    columns = [_cells(column, sep, decimal) for _, column in table.items()]
    lines = join(*columns, sep).cast(pa.binary()).to_pylist()
    return b"\n".join([sep.join(names).encode()] * header + lines + [b""])


def _cells(column: pd.Series, sep: str, decimal: str) -> pa.Array:
    numeric = pd.api.types.is_numeric_dtype(column)
    cells = pa.array(column if numeric else column.astype(TEXT)).cast(pa.string()).fill_null("")
    if numeric:
        return cells if decimal == "." else pc.replace_substring(cells, ".", decimal)
    if pc.all(pc.match_substring_regex(cells, HARMLESS)).as_py():
        return cells
    # To many readers a bare carriage return starts a new row, even within quotes.
    cells = pc.replace_substring_regex(cells, "\r\n?", "\n")
    formula, number = (pc.match_substring_regex(cells, form) for form in (FORMULA, SIGNED_NUMBER))
    cells = pc.if_else(pc.and_not(formula, number), join("'", cells, ""), cells)
    quoted = join('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f'["\n{sep}]'), quoted, cells)
