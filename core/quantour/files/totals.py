"""Refusing a file in which some rows sum up the others."""

import attrs
import pandas as pd

from quantour.files.cells import quoted, tidy
from quantour.files.numbers import to_numbers
from quantour.files.settings import Roles
from quantour.files.summaries import NEAREST_ROWS, find_summaries
from quantour.files.table import Chunk, Table

# The evidence is in this many of the columns in use, and as many of the file's first.
MOST_COLUMNS = 10


class Totals:
    """Some columns of all a table's rows, since a summary also covers those that are not chosen."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table, self.responses = table, list(map(table.position, roles.y[:MOST_COLUMNS]))
        used = map(table.position, roles.names[:MOST_COLUMNS])
        self.columns = sorted({*used, *range(len(table.header))[:MOST_COLUMNS]})
        self.pieces: list[pd.DataFrame] = []

    def watch(self, chunk: Chunk) -> None:
        """Take note of some rows."""
        self.pieces.append(chunk.cells[self.columns])

    def refuse(self, chosen: pd.Index) -> None:
        """Raise if any of the `chosen` rows sums up the whole table, or the other chosen rows."""
        numbers, labels = self._read()
        found = find_summaries(numbers, labels, self.responses).intersection(chosen)
        if found.empty and len(chosen) < len(numbers):
            found = find_summaries(numbers.loc[chosen], labels.loc[chosen], self.responses)
        if len(found):
            words = [f" ({quoted(cell)})" for cell in labels.loc[found[0]] if cell.strip("0")]
            others = f" (see also {', '.join(map(str, found[1:]))})" * (len(found) > 1)
            raise ValueError(
                f"{self.table.path} row {found[0]}{''.join(words[:1])} sums up the others{others}; "
                "delete it, or give --no-totals if it is an observation."
            )

    def _read(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the numeric columns, and all columns' text with 0 for a number or its gap."""
        labels, numbers = pd.concat(self.pieces).apply(tidy), {}
        dialect = attrs.evolve(self.table.dialect, decimal=self.table.mark)
        for j, cells in labels.items():
            values, faults = to_numbers(head := cells[:NEAREST_ROWS], dialect)
            if j in self.responses or values.count() > head.isin(faults).sum():
                values, faults = to_numbers(cells, dialect)
                # A spreadsheet's formulas pass over limits, as over any text.
                numbers[j] = pd.to_numeric(values, errors="coerce")
                labels[j] = cells.where(cells.isin(faults), "0")
        return pd.DataFrame(numbers), labels
