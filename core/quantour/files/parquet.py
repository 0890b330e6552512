"""Reading Parquet."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from quantour.files.cells import TEXT
from quantour.files.settings import Dialect
from quantour.files.table import Chunk, Table


@contextlib.contextmanager
def open_parquet(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[Table]:
    """Open a Parquet file, whose rows are numbered from 1."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            header = file.schema_arrow.names
            batches = file.iter_batches(Chunk.size(len(header)))
            yield Table(path, header, _chunks(batches, dialect.mark), dialect)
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
        # Older writers store text as bytes; bytes that are no text are written like \xff.
        column = pd.Series(array.to_pylist(), dtype=object).str.decode("utf-8", "backslashreplace")
    cells = column.astype(TEXT).fillna("")
    fractional = pa.types.is_floating(array.type) or pa.types.is_decimal(array.type)
    return cells.str.replace(".", mark) if fractional else cells
