"""Labels of rows: the index of a pandas table, and a column of groups or categories."""

import itertools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from quantour.arrays import Indices
from quantour.inputs import tables


def read_labels(column: Any, argument: str) -> tuple[Indices, tuple[str, ...]]:
    """Return each row's code and the sorted labels, among which 1, 1.0 and True are alike."""
    import pandas as pd

    columns, names = tables.read_columns(column, argument)
    if len(names) != 1:
        raise ValueError(f"{argument} must be one column of labels; got {len(names)}.")
    cells = columns[0].astype(object) if columns[0].dtype.kind in "UST" else columns[0]
    codes, distinct = pd.factorize(cells)
    if codes.min() < 0:
        raise ValueError(f"{argument} has a missing value (NaN) at row {codes.argmin()}; fill it.")
    texts = [_label(cell) for cell in distinct.tolist()]
    labels, ranks = np.unique(texts, return_inverse=True)
    return ranks[codes], tuple(labels.tolist())


def row_labels(table: Any, n_rows: int | None) -> Any:
    """Return the pandas index of a table, or of the first column that has one; or else None.

    A series that stands for one row is indexed by the columns, which `n_rows` tells apart.
    """
    return next((index for _, index in _indexes("", table) if len(index) == n_rows), None)


def check_aligned(X_index: Any = None, /, **arguments: Any) -> None:
    """Refuse tables whose pandas indexes hold the same labels in different orders.

    Rows are paired by position, which for such tables is almost surely not what was meant. An
    argument may be a dictionary of columns, and `X_index` stands for covariates that are gone.
    """
    found = [] if X_index is None else [("X", X_index)]
    found += [pair for name, table in arguments.items() for pair in _indexes(name, table)]
    distinct: list[tuple[str, Any]] = []
    for name, index in found:
        if not any(index.equals(other) for _, other in distinct):
            distinct.append((name, index))
    for (first, one), (second, other) in itertools.combinations(distinct, 2):
        if len(one) == len(other) and one.isin(other).all() and other.isin(one).all():
            raise ValueError(
                f"The index of {second} holds the same labels as that of {first}, in another "
                "order, and rows are paired by position. Align them, as with "
                f"{second}.loc[{first}.index], or drop the index with reset_index(drop=True) if "
                "the order is right."
            )


def _indexes(name: str, table: Any) -> list[tuple[str, Any]]:
    pandas = sys.modules.get("pandas")
    if pandas is None or table is None or isinstance(table, np.ndarray):
        return []
    if isinstance(table, Mapping):
        return [pair for key in table for pair in _indexes(f"{name}[{key!r}]", table[key])]
    if isinstance(getattr(table, "index", None), pandas.Index):
        return [(name, table.index)]
    return []


def _label(cell: object) -> str:
    return str(int(cell) if isinstance(cell, bool | float) and float(cell).is_integer() else cell)
