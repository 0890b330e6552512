"""Tables for readers, in which every name stays text."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from quantour.latex import decimals, escape
from quantour.studies.columns import MEASURES, ORACLE, heading
from quantour.studies.summary import summarise, with_oracle

SIGNIFICANT, ROUNDING = 0.05, 1e-12


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return a summary's columns under their headings."""
    if "level" in table:
        table = table.assign(level=table["level"].map("{:.15g}".format))
    for name in table.filter(["p_value", "unadjusted_p_value"]):
        table = table.assign(**{name: table[name].map(display).mask(table[name] < 1e-3, "<0.001")})
    return table.rename(columns=heading)


def as_latex(table: pd.DataFrame, math: bool = False) -> str:
    """Return a ``tabular`` that needs the package booktabs."""
    cells = table.astype(object).map(lambda cell: escape(display(cell), math))
    cells = cells.rename(columns=lambda name: escape(name, math))
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    return cells.to_latex(index=False, column_format=alignment)


def wide_latex(table: pd.DataFrame, metrics: list[str], baseline: str | None, math: bool) -> str:
    """Return a ``tabular`` with a column for each data set and size, and a block for a metric."""
    keys = [key for key in ("dataset", "n") if key in table]
    columns, methods = table[keys].drop_duplicates(), [*table["method"].unique(), ORACLE]
    last = ["Mean rank"] * (len(columns) > 1)
    width = len(columns) + len(last)
    lines = [rf"\begin{{tabular}}{{l@{{\quad}}l{'r' * width}}}", r"\toprule"]
    lines += _header(columns, last, math)
    for metric in metrics:
        summary, ranked = with_oracle(summarise(table, metric, baseline)), metric != "coverage"
        means, errors = summary[metric], summary["standard_error_of_mean"]
        bold = summary["rank"].eq(1).fillna(False) & ranked
        stars = (summary["p_value"] < SIGNIFICANT) & (baseline is not None)
        daggers = ~summary["covers"] & (metric in MEASURES)
        signs = np.char.add(np.where(daggers, r"\dagger", ""), np.where(stars, "*", ""))
        digits = 3 if 1 < decimals(means) < 5 else decimals(means)
        summary["_mean"] = list(map(_marked, _fixed(means, digits), bold, signs))
        summary["_error"] = [
            text and rf"{{\scriptsize({text})}}" for text in _fixed(errors, digits)
        ]
        shown = summary[means.notna() | (summary["method"] != ORACLE)]
        for level, rows in shown.groupby("level", sort=False):
            title = escape(f"{heading(metric)}, at level {level:.15g}", math)
            lines += [r"\midrule", rf"\multicolumn{{{width + 2}}}{{l}}{{\emph{{{title}}}}} \\"]
            for method in filter(set(rows["method"]).__contains__, methods):
                own = columns.merge(rows[rows["method"] == method], "left", keys)
                rank = _fixed(own["mean_rank"].dropna()[:1], 1) if last and ranked else []
                lines.append(_row(escape(method, math), [*own["_mean"].fillna("--"), *rank]))
                if own["_error"].any():
                    lines.append(_row("", own["_error"].fillna("")))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _header(columns: pd.DataFrame, last: list[str], math: bool) -> list[str]:
    spans = columns.groupby("dataset", sort=False).size()
    names = [escape(name, math) for name in spans.index]
    if "n" not in columns:
        return [_row("Method", names + last)]
    cells = [rf"\multicolumn{{{k}}}{{c}}{{{name}}}" for name, k in zip(names, spans, strict=True)]
    ends = zip(spans, spans.cumsum() + 2, strict=True)
    rules = " ".join(rf"\cmidrule(lr){{{end - k + 1}-{end}}}" for k, end in ends)
    sizes = [f"{n:,}" for n in columns["n"]]
    return [_row("", cells), rules, _row(r"Method \hfill $n$", sizes + last)]


def _row(name: str, cells: Iterable[str]) -> str:
    return " & ".join(["", name, *cells]) + r" \\"


def _fixed(values: pd.Series, digits: int) -> list[str]:
    return ["" if np.isnan(value) else f"{value:z.{digits}f}" for value in values]


def _marked(number: str, bold: bool, signs: str) -> str:
    if not number:
        return "--"
    number = number.replace("inf", r"\infty")
    number = rf"$\mathbf{{{number}}}$" if bold else f"${number}$"
    return number + rf"\rlap{{$^{{{signs}}}$}}" * bool(signs)


def display(cell: Any) -> str:
    """Return a cell as a reader wants it."""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if pd.isna(cell):
        return ""
    if isinstance(cell, str | numbers.Integral):
        return str(cell)
    if ROUNDING < abs(cell) < 5e-4:
        return f"{cell:.1e}"
    return f"{cell:z.3f}" if abs(cell) < 1e6 else f"{cell:.3g}"
