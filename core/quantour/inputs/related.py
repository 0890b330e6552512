"""Which of a user's rows belong together, where no groups were given."""

from typing import Any

import numpy as np
import pandas as pd

from quantour.arrays import Mask, Matrix
from quantour.inputs import tables
from quantour.inputs.covariates import Covariates
from quantour.inputs.dates import Dates
from quantour.inputs.encodings import Labels, factorize
from quantour.inputs.labels import row_labels
from quantour.repeats import Key, Related, find_related


def read_related(X: Any, Y: Any, values: Matrix, counted: Mask) -> Related:
    """Find the related rows among the `counted` ones, from the tables as the user gave them."""
    X, n = X[:, 0] if len(getattr(X, "shape", ())) == 3 else X, len(values)
    columns = {} if X is None else tables.table_columns(X)
    index = row_labels(X, n)
    design, keys = _read_covariates(columns, counted)
    keys += _index_keys(row_labels(Y, n) if index is None else index)
    rows = slice(None) if counted.all() else counted
    keys = [key._replace(values=key.values[rows]) for key in keys]
    return find_related([c[rows] for c in columns.values()], design[rows], values[rows], keys)


def _read_covariates(
    columns: dict[str | int, np.ndarray], counted: Mask
) -> tuple[Matrix, list[Key]]:
    """Return the columns to regress on, and the keys. A pipeline may take what cannot be read."""
    blocks: list[Matrix] = [np.zeros((len(counted), 0))]
    keys = []
    for name, column in columns.items():
        try:
            covariate, block = Covariates.read({"X": column}, counted=counted)
        except (TypeError, ValueError):
            continue
        (encoding,), title = covariate.encodings, tables.column_title(name, "x")
        blocks.append(block[:, ~covariate.optional])
        if isinstance(encoding, Labels):
            keys.append(Key(title, factorize(column)[0], "label"))
        else:
            keys.append(
                Key(title, block[:, 0], "date" if isinstance(encoding, Dates) else "number")
            )
    return np.hstack(blocks), keys


def _index_keys(index: pd.Index | None) -> list[Key]:
    if index is None or isinstance(index, pd.RangeIndex):
        return []
    keys = []
    for level in map(index.get_level_values, range(index.nlevels)):
        name = "the index" if level.name is None else str(level.name)
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            keys.append(Key(name, level.asi8, "date"))
        elif not level.is_unique:
            keys.append(Key(name, pd.factorize(level)[0], "index"))
    return keys
