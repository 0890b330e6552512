"""Choosing a file's reader by its name."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from quantour.files.delimited import open_text
from quantour.files.parquet import open_parquet
from quantour.files.settings import Dialect
from quantour.files.table import Table
from quantour.files.workbook import open_workbook

READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
}


def open_table(path: Path, names: Sequence[str], dialect: Dialect) -> AbstractContextManager[Table]:
    """Open a file at the header that has these names; whatever stands above it is skipped."""
    return READERS.get(path.suffix.lower(), open_text)(path, names, dialect)
