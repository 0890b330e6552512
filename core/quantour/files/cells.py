"""Text cells, and what a column of them holds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = "string[pyarrow]"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")
TRUTH = {"false": 0.0, "true": 1.0}
# Numbers in anybody's spelling, sums of money, percentages and times.
FIGURE = r"[-+(.,$€£¥ ]*[0-9][0-9.,'’ ]*(?:[eE][-+]?[0-9]+)?[-%$€£¥) ]*|[0-9]+:[0-9]+:.*"
MEASUREMENT = r"[^a-zA-Z0-9]*[0-9][0-9.,:' ]*[^0-9]*[23]?"
# Beyond this many, values such as "12 kg" are measurements, and not classes such as "65+".
MAX_NUMBERED_LABELS = 20


class Parsed(NamedTuple):
    """A column's values, NaN where missing or bad, and what is wrong with each bad text."""

    values: pd.Series
    faults: dict[str, str]


Reader = Callable[[pd.Series], Parsed]


def tidy(cells: pd.Series) -> pd.Series:
    """Strip the cells, compose their accents, and replace typographic minus signs and spaces."""
    if not pc.all(pc.string_is_ascii(pa.array(cells))).as_py():
        cells = cells.str.replace("[\u00a0\u202f\u2009]", " ", regex=True).str.replace("−", "-")
        cells = cells.str.normalize("NFC")
    return cells.str.strip()


def is_missing(cells: pd.Series) -> pd.Series:
    """Mark the tidy cells that say that there is no value."""
    return cells.str.lower().isin(MISSING)


def lack_all(text: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Mark the rows that have a value in none of these tidy columns."""
    return text[list(names)].apply(is_missing).all(axis=1)


def holds_numbers(cells: pd.Series) -> bool:
    """Tell whether a tidy column is meant as numbers, even if some cannot be read as such."""
    counts = cells[~is_missing(cells)].value_counts()
    values = counts.index.to_series()
    if values.str.lower().isin(TRUTH).all():
        return True
    figures = values.str.fullmatch(f"(?:{FIGURE})")
    if len(values) > MAX_NUMBERED_LABELS:
        figures |= values.str.fullmatch(MEASUREMENT)
    # By distinct values too, so that a word which fills most of the column cannot outvote them.
    return bool(max(np.average(figures, weights=counts), figures.mean() - 0.25) >= 0.5)


def quoted(cell: str) -> str:
    """Return a cell as a message shows it."""
    return repr(cell[:40])
