"""What the reader of any format hands over: a header, and the rows in chunks of text."""

from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import pandas as pd

TEXT = "string[pyarrow]"


@attrs.frozen
class Chunk:
    """Some rows of a file, indexed by the row numbers that a spreadsheet would show.

    Attributes
    ----------
    cells : data frame
        Text, so that it can be written out again as it came. The columns are positions.
    lengths : series, optional
        In delimited text, how many cells each row had before it was fitted to the header.
    originals : data frame, optional
        In a workbook, each cell's value and number format, as a `Formatted`.
    """

    cells: pd.DataFrame
    lengths: pd.Series | None = None
    originals: pd.DataFrame | None = None

    def without(self, rows: pd.Index) -> Self:
        """Return the other rows."""
        parts = self.cells, self.lengths, self.originals
        return type(self)(*(None if part is None else part.drop(rows) for part in parts))


@attrs.frozen
class Source:
    """An open file: its header, its chunks, and its separator if it is delimited text."""

    header: Sequence[str]
    chunks: Iterator[Chunk]
    sep: str | None = None
