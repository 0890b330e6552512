"""Choosing a file's reader by its name."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from quantour.files.delimited import open_text
from quantour.files.header import find_column
from quantour.files.long import Layout, widen
from quantour.files.parquet import open_parquet
from quantour.files.settings import Dialect
from quantour.files.table import Table
from quantour.files.workbook import open_workbook

READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
}


@contextlib.contextmanager
def open_table(
    path: Path, names: Sequence[str], dialect: Dialect, optional: Sequence[str] = ()
) -> Iterator[Table]:
    """Open a file at the header that has these names; whatever stands above it is skipped.

    If the names are those of rows that are cut from a long file, the table holds those rows.
    It then needs every column but the `optional` ones.
    """
    layout = Layout.find(names)
    wanted = [*names, *map(layout.source, names)] if layout else names
    with READERS.get(path.suffix.lower(), open_text)(path, wanted, dialect) as table:
        if layout is None or find_column(table.header, layout.name):
            yield table
        else:
            absent = [
                name for name in optional if not find_column(table.header, layout.source(name))
            ]
            yield widen(table, [name for name in names if name not in absent], layout)
