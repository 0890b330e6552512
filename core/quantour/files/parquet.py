"""Reading Parquet."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from quantour.files.chunks import TEXT, Chunk, Source
from quantour.files.dialect import Dialect


@contextlib.contextmanager
def open_parquet(
    path: Path, wanted: Sequence[str], dialect: Dialect, chunk_cells: int
) -> Iterator[Source]:
    """Open a Parquet file, whose rows are numbered from 1."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            header = file.schema_arrow.names
            batches = file.iter_batches(max(1, chunk_cells // max(1, len(header))))
            yield Source(header, _chunks(batches, dialect.mark))
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None


def _chunks(batches: Iterator[pa.RecordBatch], mark: str) -> Iterator[Chunk]:
    first = 1
    for batch in batches:
        cells = pd.DataFrame(dict(enumerate(_spell(column, mark) for column in batch.columns)))
        cells.index += first
        first += len(cells)
        yield Chunk(cells)


def _spell(array: pa.Array, mark: str) -> pd.Series:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    column = pd.Series(array, dtype=pd.ArrowDtype(array.type))
    if column.dtype.type is bytes:
        column = pd.Series(map(_spell_bytes, array.to_pylist()), dtype=object)
    cells = column.astype(TEXT).fillna("")
    fractional = pa.types.is_floating(array.type) or pa.types.is_decimal(array.type)
    return cells.str.replace(".", mark) if fractional else cells


def _spell_bytes(cell: Any) -> str:
    """Older writers store text as bytes; bytes that are no text are written like ``\\xff``."""
    return (cell or b"").decode(errors="backslashreplace")
