"""From text cells to labels."""

import re
from collections.abc import Sequence

import pandas as pd

from quantour.files.cells import MISSING, TEXT, Parsed, Reader, is_missing, quoted, tidy
from quantour.files.header import plain


def to_labels(cells: pd.Series) -> Parsed:
    """Read a tidy column as categories. A rarer spelling of another label is a problem."""
    labels = cells.where(~is_missing(cells))
    usual: dict[str, str] = {}
    faults = {
        label: f"is spelt {quoted(usual[plain(label)])} elsewhere; correct it"
        for label in labels.value_counts().index
        if usual.setdefault(plain(label), label) != label
    }
    return Parsed(labels.astype("category"), faults)


def label_reader(known: Sequence[str]) -> Reader:
    """Return a reader of tidy columns that spells labels as a model does.

    A label that is none of the model's stays as it is, for the model to accept or refuse.
    """
    keys = pd.Series(known, [_key(label) for label in known], dtype=object)
    alike = keys[~keys.index.duplicated(keep=False)].to_dict()
    exact = dict(zip(tidy(pd.Series(known, dtype=TEXT)), known, strict=True))

    def match(cell: str) -> str | None:
        return exact.get(cell, None if cell.lower() in MISSING else alike.get(_key(cell), cell))

    return lambda cells: Parsed(cells.map({c: match(c) for c in cells.unique()}).astype(object), {})


def _key(label: str) -> str:
    """Spreadsheets turn 007 into 7, and data frames turn 7 into 7.0 beside a gap."""
    whole = re.fullmatch(r"0*([0-9]+)(?:\.0)?", label)
    return whole[1] if whole else plain(label)
