"""Reading CSV, TSV and other delimited text.

The standard library's reader tells how many cells and lines each row has. Those of pandas and
Arrow do not, and stop at the first row that is too long.
"""

import contextlib
import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from quantour.files.cells import TEXT
from quantour.files.compression import DAMAGE, through_compression
from quantour.files.header import HEAD_ROWS, find_header
from quantour.files.settings import Dialect
from quantour.files.table import Chunk, Table

SEPARATORS = ",;\t|"
LONGEST_CELL = 2**31 - 1
NUMBER = re.compile(r" *[-+]?[0-9][0-9.,eE+-]* *")


@contextlib.contextmanager
def open_text(path: Path, wanted: Sequence[str], dialect: Dialect) -> Iterator[Table]:
    """Open a text file or a pipe, with the separator that shows the most `wanted` names."""
    csv.field_size_limit(LONGEST_CELL)
    try:
        with path.open("rb") as file, through_compression(file, path, "r") as plain:
            raw = io.BufferedReader(plain)
            # This is the standard library's reader of byte-order marks; without one it says UTF-8.
            encoding = dialect.encoding or json.detect_encoding(raw.peek(4)[:4])
            stream = io.TextIOWrapper(raw, encoding, newline="")
            head = list(itertools.islice(stream, HEAD_ROWS))
            # With decimal commas, a file of one column must not be split at them.
            usual = sorted(SEPARATORS, key=lambda sep: sep in (dialect.mark, dialect.thousands))
            found = {
                sep: find_header(list(_records(head, sep, dialect)), wanted)
                for sep in dialect.sep or usual
            }
            sep = max(found, key=lambda sep: found[sep][0])
            records, n_above = _records(itertools.chain(head, stream), sep, dialect), found[sep][1]
            header: list[str] = next(itertools.islice(records, n_above, None), [])
            width, first = max(1, len(header)), n_above + 2
            rows = _unswallowed(records, path, first, width) if dialect.quotes is None else records
            yield Table(path, header, _chunks(rows, first, width), dialect, sep)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not {(dialect.encoding or error.encoding).removesuffix('-sig')} text. Give "
            "its --encoding: Excel writes cp1252 for CSV in western Europe."
        ) from None
    except DAMAGE as error:
        raise ValueError(f"{path} cannot be unpacked as its name says: {error}.") from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}.") from None


def _records(lines: Iterable[str], sep: str, dialect: Dialect) -> Any:
    quoting: Any = csv.QUOTE_NONE if dialect.quotes is False else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, quoting=quoting)


def _unswallowed(records: Any, path: Path, first: int, width: int) -> Iterator[list[str]]:
    """Yield the records, but refuse one in which a stray quote has joined several rows."""
    line = records.line_num
    for row, record in enumerate(records, first):
        if records.line_num > line + 1 and _swallows_rows(record, records.dialect.delimiter, width):
            raise ValueError(
                f"{path} row {row} opens a quote that runs on over other rows. Remove the quote, "
                "or give --no-quotes; if it is one cell of several lines, give --quotes."
            )
        line = records.line_num
        yield record


def _swallows_rows(record: list[str], sep: str, width: int) -> bool:
    """Tell whether the lines of one record look like as many rows of the table."""
    lines = [line.split(sep) for line in re.split("[\r\n]+", sep.join(record))]
    if width > 1 and sum(len(line) == width for line in lines) > max(2, len(lines) / 2):
        return True
    # Lines of prose may have as many commas as a row, but not its numbers in the same places.
    numbers = [
        {j for j, cell in enumerate(line[:width]) if NUMBER.fullmatch(cell)}
        for line in lines
        if len(line) >= width
    ]
    return sum(map(len, numbers)) > len(set().union(*numbers))


def _chunks(records: Iterator[list[str]], first: int, width: int) -> Iterator[Chunk]:
    while rows := list(itertools.islice(records, Chunk.size(width))):
        uneven = {i: row for i, row in enumerate(rows, first) if len(row) != width}
        short = {i: len(row) for i, row in uneven.items() if len(row) < width}
        long = [i for i, row in uneven.items() if "".join(row[width:]).strip()]
        for row in uneven.values():
            row[:] = (row + [""] * width)[:width]
        cells = pd.DataFrame(rows, range(first, first := first + len(rows)), dtype=TEXT)
        # Exports of fixed width pad their cells with NUL.
        yield Chunk(cells.apply(lambda column: column.str.rstrip("\0")), long, short)
