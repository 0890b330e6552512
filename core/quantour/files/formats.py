"""Delimited text, Excel and Parquet, each as a header and chunks of text cells.

Cells stay text so that they can be written out again as they came. A chunk's columns are
positions, and its index holds the row numbers that a spreadsheet would show.
"""

import contextlib
import csv
import io
import itertools
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TextIO

import pandas as pd

from quantour.files.dialect import Dialect
from quantour.files.header import HEAD_ROWS, find_header

TEXT = "string[pyarrow]"
SEPARATORS = ",;\t|"
CHUNK_CELLS = 2**19
TOO_MANY = (
    "has more cells than the header. Put quotes around cells that hold the separator, such as "
    "1,234, or give --sep; for decimal commas give --decimal ',' too."
)


def read_text(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[pd.DataFrame]:
    """Yield the header as a frame of one row, and then the chunks."""
    try:
        with _rewindable(path) as file:
            stream = io.TextIOWrapper(file, dialect.encoding, newline="")
            lines = list(itertools.islice(stream, HEAD_ROWS))
            # With decimal commas, a file of one column must not be split at them.
            usual = sorted(SEPARATORS, key=lambda sep: sep in (dialect.decimal, dialect.thousands))
            found = {
                sep: find_header(list(_records(lines, sep)), wanted) for sep in dialect.sep or usual
            }
            sep = max(found, key=lambda sep: found[sep][0])
            records, n_above = _records(lines, sep), found[sep][1]
            header: list[str] = next(itertools.islice(records, n_above, None), [])
            yield pd.DataFrame([header], dtype=TEXT)
            stream.seek(0)
            for _ in range(records.line_num):
                stream.readline()
            yield from _text_chunks(stream, path, sep, len(header), n_above + 1)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {dialect.encoding.removesuffix('-sig')} text. Give its --encoding: "
            "Excel writes cp1252 for CSV in western Europe, and utf-16 for Unicode text."
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}.") from None


@contextlib.contextmanager
def _rewindable(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, or a copy of what a pipe holds, since the first lines are read twice."""
    with path.open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def _records(lines: list[str], sep: str) -> Any:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _text_chunks(
    stream: TextIO, path: Path, sep: str, width: int, n_above: int
) -> Iterator[pd.DataFrame]:
    # pandas cuts the first row of a chunk to size in silence, so a spare column catches the spill.
    try:
        for chunk in pd.read_csv(
            stream,
            sep=sep,
            names=range(width + 1),
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1, CHUNK_CELLS // width),
        ):
            if not isinstance(chunk.index, pd.RangeIndex):
                raise ValueError(f"{path} row {n_above + 1} {TOO_MANY}")
            chunk.index += n_above + 1
            spilt = chunk.pop(width).str.strip() != ""
            if spilt.any():
                raise ValueError(f"{path} row {spilt.idxmax()} {TOO_MANY}")
            yield chunk
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise ValueError(f"{path} row {int(line[1]) + n_above} {TOO_MANY}") from None
        if row := re.search(r"inside string starting at row (\d+)", str(error)):
            raise ValueError(
                f"{path} row {int(row[1]) + n_above + 1} opens a quote that is never closed."
            ) from None
        raise ValueError(f"{path} is not a table: {error}") from None


def read_excel(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[pd.DataFrame]:
    """Yield the header and the rows of the sheet that has the wanted columns."""

    def spell(cell: object) -> str:
        if isinstance(cell, float):
            return "#N/A" if math.isnan(cell) else str(cell).replace(".", dialect.decimal)
        return str(cell)

    def cells(name: str, n_rows: int | None = None) -> pd.DataFrame:
        sheet = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=n_rows)
        return sheet.map(spell).astype(TEXT)

    try:
        book = pd.ExcelFile(path, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError):
        raise ValueError(f"{path} is not an .xlsx workbook; save it as one, or as CSV.") from None
    with book:
        if dialect.sheet not in (None, *book.sheet_names):
            raise ValueError(f"{path} has no sheet {dialect.sheet!r}; it has {book.sheet_names}.")
        names = [dialect.sheet] if dialect.sheet else book.sheet_names
        found = {name: find_header(cells(name, HEAD_ROWS).to_numpy(), wanted) for name in names}
        name = max(found, key=lambda name: found[name][0])
        (n_matched, _), n_above = found[name]
        rivals = [other for other in names if found[other][0][0] == n_matched]
        if n_matched and len(rivals) > 1:
            raise ValueError(f"{path} has the columns on the sheets {rivals}; give --sheet.")
        sheet = cells(name)
    sheet.index += 1
    yield sheet.iloc[n_above : n_above + 1]
    yield sheet.iloc[n_above + 1 :]


def read_parquet(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[pd.DataFrame]:
    """Yield the header and the chunks; rows are numbered from 1."""
    import pyarrow as pa
    from pyarrow import parquet

    def spell(column: pd.Series) -> pd.Series:
        cells = column.astype(TEXT).fillna("")
        return cells.str.replace(".", dialect.decimal) if column.dtype.kind == "f" else cells

    try:
        with parquet.ParquetFile(path) as file:
            header, first = file.schema_arrow.names, 1
            yield pd.DataFrame([header], dtype=TEXT)
            for batch in file.iter_batches(max(1, CHUNK_CELLS // len(header))):
                frame = batch.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
                frame.index += first
                first += len(frame)
                yield pd.DataFrame(dict(enumerate(spell(column) for _, column in frame.items())))
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None


READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_excel),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}
