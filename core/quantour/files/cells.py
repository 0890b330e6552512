"""From text cells to numbers and labels. What could be read in two ways is refused."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from quantour.files.dialect import Dialect
from quantour.files.header import plain

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
TRUTH = {"false": 0.0, "true": 1.0}
# Numbers in anybody's spelling, sums of money, percentages, dates and times.
FIGURE = r"[-+(.,$€£¥ ]*[0-9][0-9.,'’ ]*(?:[eE][-+]?[0-9]+)?[-%$€£¥) ]*|[0-9]+[-/:][0-9]+[-/:].*"
# Beyond this many, values such as "12 kg" are measurements, and not classes such as "18-24".
MAX_NUMBERED_LABELS = 20


def tidy(cells: pd.Series) -> pd.Series:
    """Strip the cells, compose their accents, and replace typographic minus signs and spaces."""
    if not pc.all(pc.string_is_ascii(pa.array(cells))).as_py():
        cells = cells.str.replace("[\u00a0\u202f\u2009]", " ", regex=True).str.replace("−", "-")
        cells = cells.str.normalize("NFC")
    return cells.str.strip()


def is_missing(cells: pd.Series) -> pd.Series:
    """Mark the tidy cells that say that there is no value."""
    return cells.str.lower().isin(MISSING)


def holds_numbers(cells: pd.Series) -> bool:
    """Tell whether a tidy column is meant as numbers, even if some cannot be read as such."""
    counts = cells[~is_missing(cells)].value_counts()
    values = counts.index.to_series()
    if values.str.lower().isin(TRUTH).all():
        return True
    figures = values.str.fullmatch(f"(?:{FIGURE})")
    if len(values) > MAX_NUMBERED_LABELS:
        figures |= values.str.match(r"[^a-zA-Z]*[0-9]")
    # By distinct values too, so that a word which fills most of the column cannot outvote them.
    return bool(max(np.average(figures, weights=counts), figures.mean() - 0.25) >= 0.5)


def to_numbers(cells: pd.Series, dialect: Dialect, where: str, remedy: str = "") -> pd.Series:
    """Return a tidy column as floats, NaN where it is missing, or name its first bad cell."""
    readable = cells.str.fullmatch(_grammar(dialect.decimal, dialect.thousands))
    others = cells[~readable]
    others = others[~is_missing(others)]
    if len(others) and not readable.any() and others.str.lower().isin(TRUTH).all():
        return cells.str.lower().map(TRUTH).astype(float)
    if len(others):
        row, cell = others.index[0], others.iloc[0]
        raise ValueError(f"{where}, row {row}: {cell[:40]!r} {_diagnosis(cell, remedy)}")
    digits = cells if readable.all() else cells.where(readable, "nan")
    if dialect.thousands:
        digits = digits.str.replace(dialect.thousands, "")
    if dialect.decimal != ".":
        digits = digits.str.replace(dialect.decimal, ".")
    values = digits.astype("float64[pyarrow]").astype(float)
    if np.isinf(values).any():
        row = np.isinf(values).idxmax()
        raise ValueError(f"{where}, row {row}: {cells[row][:40]!r} is too large a number.")
    return values


def to_labels(cells: pd.Series, where: str) -> pd.Series:
    """Return a tidy column as categories, NaN where it is missing, or name a likely misspelling."""
    labels = cells.where(~is_missing(cells))
    usual: dict[str, str] = {}
    for label in labels.value_counts().index:
        if usual.setdefault(plain(label), label) != label:
            raise ValueError(
                f"{where}, row {(cells == label).idxmax()}: {label!r} is spelt "
                f"{usual[plain(label)]!r} elsewhere; correct it, or give --categorical to "
                "keep both."
            )
    return labels.astype("category")


def to_known_labels(cells: pd.Series, labels: Sequence[str], where: str) -> pd.Series:
    """Return a tidy column as a model's labels, NaN where it is missing."""
    spelt = tidy(pd.Series(labels, dtype=cells.dtype))
    exact = dict(zip(spelt, labels, strict=True))

    def match(cell: str) -> str | None:
        alike = [exact[cell]] if cell in exact else [s for s in labels if plain(s) == plain(cell)]
        return alike[0] if len(alike) == 1 else None

    found = cells.map({cell: match(cell) for cell in cells.unique()})
    unknown = found.isna() & ~is_missing(cells)
    if unknown.any():
        row = unknown.idxmax()
        raise ValueError(
            f"{where}, row {row}: the fit never saw {cells[row][:40]!r}; "
            f"its labels were {list(labels[:20])}."
        )
    return found


def _grammar(decimal: str, thousands: str | None) -> str:
    whole, point = "[0-9]+", re.escape(decimal)
    if thousands:
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{re.escape(thousands)}[0-9]{{3}})+)"
    return f"[-+]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _diagnosis(cell: str, remedy: str) -> str:
    """Say which flags would make a number of the cell."""
    readings = {
        "--decimal '.'": (".", None),
        "--decimal ','": (",", None),
        "--thousands ','": (".", ","),
        "--decimal ',' --thousands '.'": (",", "."),
        "--thousands ' '": (".", " "),
        '--thousands "\'"': (".", "'"),
        "--decimal ',' --thousands ' '": (",", " "),
    }
    fitting = [flags for flags, marks in readings.items() if re.fullmatch(_grammar(*marks), cell)]
    if not fitting:
        return f"is not a number; correct or empty the cell{remedy}."
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        return f"is ambiguous: give {fitting[0]} if it is a fraction, or {fitting[1]} if not."
    mark = "decimal comma" if "," in cell else "decimal point"
    return (
        f"has a {'thousands separator' if 'thousands' in fitting[0] else mark}; give {fitting[0]}."
    )
