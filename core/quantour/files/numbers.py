"""From text cells to numbers. What could be read in two ways is refused."""

import functools
import re

import numpy as np
import pandas as pd

from quantour.files.cells import TRUTH, Parsed, is_missing
from quantour.files.settings import Dialect
from quantour.inputs.tables import SIGNS

# A fraction with three places, or a whole number with a mark before its last three digits.
TWO_WAYS = "[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# What stands before the number of a limit.
SIGN = f"(?:{'|'.join(sorted(SIGNS, key=len, reverse=True))}) *"
READINGS = {
    "--decimal '.'": (".", None),
    "--decimal ','": (",", None),
    "--thousands ','": (".", ","),
    "--thousands '.'": (",", "."),
    "--thousands ' '": (".", " "),
    '--thousands "\'"': (".", "'"),
    "--decimal ',' --thousands ' '": (",", " "),
}


def to_numbers(cells: pd.Series, dialect: Dialect, doubted: str | None = None) -> Parsed:
    """Read a tidy column as floats, among which a limit stays text, spelt as in "<0.5".

    Cells that match the pattern `doubted` are problems.
    """
    readable = cells.str.fullmatch(_grammar(dialect.mark, dialect.thousands))
    if doubted:
        readable &= ~cells.str.fullmatch(doubted)
    digits = cells if readable.all() else cells.where(readable, "nan")
    if dialect.thousands:
        digits = digits.str.replace(dialect.thousands, "")
    if dialect.mark != ".":
        digits = digits.str.replace(dialect.mark, ".")
    values = digits.astype("float64[pyarrow]").astype(float)
    infinite = np.isinf(values)
    if readable.all() and not infinite.any():
        return Parsed(values, {})
    bad = cells[~readable | infinite]
    bad = bad[~is_missing(bad)]
    truths = bad.str.lower().map(TRUTH).dropna().astype(float)
    if len(truths) > readable.sum():
        values, bad = values.fillna(truths), bad.drop(truths.index)
    values, limits = values.mask(infinite), _limits(bad, dialect, doubted)
    if len(limits):
        values, bad = values.astype(object).fillna(limits), bad.drop(limits.index)
    return Parsed(values, {cell: _diagnosis(cell, dialect) for cell in bad.unique()})


def unsigned(cells: pd.Series) -> pd.Series:
    """Return a tidy column with each limit's number in its place."""
    return cells.str.replace(f"^{SIGN}", "", regex=True)


def _limits(cells: pd.Series, dialect: Dialect, doubted: str | None) -> pd.Series:
    """Return those of the cells that are limits. They are typed, so either mark may be decimal."""
    cells = cells[
        cells.str.fullmatch(f"{SIGN}[-+.,]*[0-9].*") & ~cells.str.fullmatch(doubted or "")
    ]
    if cells.empty:
        return cells
    digits = unsigned(cells)
    typed = digits.str.fullmatch(f"(?:{_grammar('.', None)}|{_grammar(',', None)})")
    typed &= ~digits.str.fullmatch(TWO_WAYS)
    digits = digits.mask(typed, digits.str.replace("[.,]", dialect.mark, regex=True))
    numbers = to_numbers(digits, dialect).values.dropna()
    signs = cells[numbers.index].str.replace(" *[-+.,0-9].*", "", regex=True)
    return signs.astype(object) + numbers.map(repr).astype(object)


def marks_shown(text: pd.DataFrame) -> list[str]:
    """Return the decimal marks of the cells that have one reading only, the commonest first."""
    counts = dict.fromkeys(".,", 0)
    for _, cells in text.items():
        for mark, other in ".,", ",.":
            marked = cells[cells.str.contains(mark, regex=False)]
            sure = marked.str.fullmatch(_grammar(mark, other)) & ~marked.str.fullmatch(TWO_WAYS)
            counts[mark] += sure.sum()
    return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])


def looks_grouped(cells: pd.Series) -> bool:
    """Tell whether a column mixes cells like 987 and 1.500, as no writer of fractions does."""
    pointed = cells[cells.str.contains(".", regex=False)]
    return bool(
        pointed.str.endswith("0").any()
        and pointed.str.fullmatch(TWO_WAYS).all()
        and cells.str.fullmatch("[-+]?[1-9][0-9]{2}").any()
    )


def _diagnosis(cell: str, dialect: Dialect) -> str:
    """Say what is wrong with a cell, and which flags would make a number of it."""
    cell = re.sub(f"^{SIGN}", "", cell)
    fitting = [flags for flags, marks in READINGS.items() if re.fullmatch(_grammar(*marks), cell)]
    if re.fullmatch(TWO_WAYS, cell):
        return f"is ambiguous: give {fitting[0]} if it is a fraction, or {fitting[1]} if not"
    if re.fullmatch(_grammar(dialect.mark, dialect.thousands), cell):
        return "is too large a number"
    if not fitting:
        return "is not a number; correct it, or write a limit as in <0.5"
    if "thousands" in fitting[0]:
        return f"has a thousands separator; give {fitting[0]}"
    return f"has a decimal {'comma' if ',' in cell else 'point'}; give {fitting[0]}"


@functools.cache
def _grammar(decimal: str, thousands: str | None) -> str:
    whole, point = "[0-9]+", re.escape(decimal)
    if thousands:
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{re.escape(thousands)}[0-9]{{3}})+)"
    return f"[-+]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
