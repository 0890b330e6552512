"""Writing CSV in which text stays text."""

from typing import Any

import pandas as pd

# Classes such as \s would send pandas from Arrow's engine to Python's, which is far slower.
FORMULA = "[ \n]*[=+@\t-]"
SIGNED_NUMBER = " *[+-](?:[0-9.,' ]*(?:[eE][+-]?[0-9]+)?%?|inf) *"


def csv_text(table: pd.DataFrame, **options: Any) -> str:
    """Return a table as CSV, without its index; `options` are those of ``DataFrame.to_csv``.

    A cell or a heading that a spreadsheet would run as a formula gets a leading apostrophe.

    Examples
    --------
    >>> print(csv_text(pd.DataFrame({"=A1": ["-1.5", "-1+1", "007"]})), end="")
    '=A1
    -1.5
    '-1+1
    007
    """
    guarded = pd.DataFrame({j: _inert(column) for j, (_, column) in enumerate(table.items())})
    guarded.columns = pd.Index(_inert(pd.Series(table.columns, dtype=object)))
    return guarded.to_csv(index=False, lineterminator="\n", **options)


def _inert(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    cells = column.astype("string[pyarrow]").fillna("")
    if cells.str.contains("\r", regex=False).any():
        # The writer quotes a line feed, but a bare carriage return would start a new row.
        cells = cells.str.replace("\r\n?", "\n", regex=True)
    risky = cells.str.match(FORMULA)
    if risky.any():
        risky &= ~cells.str.fullmatch(SIGNED_NUMBER)
    return cells.mask(risky, "'" + cells[risky]) if risky.any() else cells
