"""Tables as LaTeX and HTML, in which every name stays text."""

import html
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

    def line(cells: Any) -> str:
        return " & ".join(display(cell).translate(LATEX) for cell in cells) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in _numeric(table))
    head = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(table), r"\midrule"]
    body = map(line, table.itertuples(index=False))
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])


def as_html(table: pd.DataFrame) -> str:
    """Return a ``<table>``, whose numeric cells have the class ``number``."""
    classes = [' class="number"' if numeric else "" for numeric in _numeric(table)]

    def line(cells: Any, tag: str) -> str:
        pairs = zip(classes, map(html.escape, map(display, cells)), strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in pairs)}</tr>\n"

    body = "".join(line(cells, "td") for cells in table.itertuples(index=False))
    return f"<table>\n<thead>{line(table, 'th')}</thead>\n<tbody>\n{body}</tbody>\n</table>"


def display(cell: Any) -> str:
    """Return a cell as a reader wants it."""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if pd.isna(cell):
        return ""
    if isinstance(cell, str | numbers.Integral):
        return str(cell)
    return f"{cell:.3f}" if abs(cell) < 1e6 else f"{cell:.3g}"


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in table.dtypes]
