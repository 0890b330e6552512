"""Tables for readers, in which every name stays text."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
)


def as_latex(table: pd.DataFrame) -> str:
    """Return a ``tabular`` that needs the package booktabs."""
    cells = table.astype(object).map(lambda cell: display(cell).translate(LATEX))
    cells = cells.rename(columns=lambda name: name.translate(LATEX))
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    return cells.to_latex(index=False, column_format=alignment)


def display(cell: Any) -> str:
    """Return a cell as a reader wants it."""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if pd.isna(cell):
        return ""
    if isinstance(cell, str | numbers.Integral):
        return str(cell)
    return f"{cell:.3f}" if abs(cell) < 1e6 else f"{cell:.3g}"
