"""A file as a table with named columns, whatever its format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from quantour.files import cells
from quantour.files.dialect import Dialect
from quantour.files.formats import READERS, read_text
from quantour.files.header import find_column


class Table:
    """A file that is read once, in chunks of text cells indexed by their row numbers.

    The header is the row that has the `wanted` names; whatever stands above it is skipped.
    """

    def __init__(self, path: Path, wanted: Sequence[str], dialect: Dialect) -> None:
        self.path, self.dialect = path, dialect
        self._frames = READERS.get(path.suffix.lower(), read_text)(path, wanted, dialect)
        self.header: list[str] = [cell.strip() for cell in next(self._frames).to_numpy().flat]
        if not any(self.header):
            raise ValueError(f"{path} is empty.")

    def has(self, name: str) -> bool:
        """Tell whether there is such a column."""
        return bool(find_column(self.header, name))

    def position(self, name: str) -> int:
        """Return where a column is, whatever its case and spacing in the file."""
        found = find_column(self.header, name)
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}; rename some.")
        if not found:
            names = [cell[:40] for cell in self.header[:50]]
            hint = " Check --sep and --encoding." if len(names) == 1 or "\0" in names[0] else ""
            raise ValueError(f"{self.path} has no column {name!r}; its columns are {names}.{hint}")
        return found[0]

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the rows that are not empty."""
        found = False
        for chunk in self._frames:
            blank = chunk
            for position in chunk:
                blank = blank[blank[position].str.strip() == ""]
            if len(blank) < len(chunk):
                found = True
                yield chunk.drop(blank.index)
        if not found:
            raise ValueError(f"{self.path} has a header but no rows.")

    def text(self, chunk: pd.DataFrame, name: str) -> pd.Series:
        """Return a column's cells, tidied."""
        return cells.tidy(chunk[self.position(name)])

    def numbers(self, chunk: pd.DataFrame, name: str, remedy: str = "") -> pd.Series:
        """Return a column as floats, NaN where it is missing."""
        return cells.to_numbers(self.text(chunk, name), self.dialect, self._where(name), remedy)

    def labels(
        self, chunk: pd.DataFrame, name: str, known: Sequence[str] | None = None
    ) -> pd.Series:
        """Return a column as labels, among the known ones if given; NaN where it is missing."""
        if known is None:
            return cells.to_labels(self.text(chunk, name), self._where(name))
        return cells.to_known_labels(self.text(chunk, name), known, self._where(name))

    def _where(self, name: str) -> str:
        return f"{self.path} column {name!r}"
