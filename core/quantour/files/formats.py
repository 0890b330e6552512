"""Choosing a file's reader by its name."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from quantour.files.chunks import Source
from quantour.files.delimited import open_text
from quantour.files.dialect import Dialect
from quantour.files.parquet import open_parquet
from quantour.files.workbook import open_workbook

CHUNK_CELLS = 2**19
READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".parquet", ".pq"), open_parquet),
}


def open_source(
    path: Path, wanted: Sequence[str], dialect: Dialect
) -> AbstractContextManager[Source]:
    """Open a table at the header that has the `wanted` names."""
    return READERS.get(path.suffix.lower(), open_text)(path, wanted, dialect, CHUNK_CELLS)
