"""The rows of a workbook's sheet, as a spreadsheet program would show them."""

import collections
import re
from collections.abc import Iterator
from typing import Any

from openpyxl.utils import range_boundaries

from quantour.files.number_formats import Formatted

EMPTY = Formatted(None)
MERGED = re.compile(rb"mergeCell\s+ref=.([A-Z]+[0-9]+:[A-Z]+[0-9]+)")
# The cells that are not empty, by their columns' positions.
Row = dict[int, Formatted]


class Formula(str):
    """The text of a formula whose value the workbook does not hold."""


class Sheet:
    """A sheet that openpyxl has opened twice, read-only: for its values, and for its formulas.

    If the workbook `awaits_calculation`, its writer may have stored 0 for every formula.
    """

    def __init__(self, values: Any, formulas: Any, awaits_calculation: bool) -> None:
        # openpyxl lists merged cells only after loading every cell of every sheet.
        with values._get_source() as source:
            xml = source.read()
        self.merged = collections.defaultdict(list)
        for area in MERGED.findall(xml):
            left, top, right, bottom = range_boundaries(area.decode())
            self.merged[top].append((range(left - 1, right), bottom))
        # Reading formulas doubles the time, and most sheets have none.
        self.views = [values, formulas] if b"/f>" in xml or b":f>" in xml else [values]
        self.placeholders = (None, 0) if awaits_calculation else (None,)
        for view in self.views:
            # Some programs record a wrong size, which would cut the sheet short.
            view.reset_dimensions()

    def rows(self, below: int = 0, header: Row | None = None) -> Iterator[tuple[int, Row]]:
        """Yield the number and the cells of each row, `below` that one, that has any of its own.

        A merged cell counts in each of its rows, and in each of its columns that the `header`
        names. But one that has its row to itself is a heading or a footnote, and stays in place.
        """
        spans: list[tuple[range, int, Formatted]] = []
        for number, lines in enumerate(zip(*self.views, strict=True), 1):
            cells = map(self._cell, lines[0], lines[-1])
            row = {j: cell for j, cell in enumerate(cells) if cell is not EMPTY}
            if number <= below or not row:
                continue
            spans = [span for span in spans if span[1] >= number]
            for columns, bottom in self.merged.get(number, ()):
                if columns[0] in row:
                    spans.append((columns, bottom, row[columns[0]]))
            row |= {columns[0]: cell for columns, _, cell in spans}
            if header and len(row) > 1:
                row |= {j: cell for columns, _, cell in spans for j in columns if j in header}
            yield number, row

    def _cell(self, stored: Any, typed: Any) -> Formatted:
        # A formula that gave empty text has that type, and no value.
        if typed.data_type == "f" and stored.data_type == "n" and stored.value in self.placeholders:
            return Formatted(Formula(getattr(typed.value, "text", typed.value)))
        return EMPTY if stored.value is None else Formatted(stored.value, stored.number_format)
