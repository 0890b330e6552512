"""Users' tables, cut into rows but otherwise as they came, since a pipeline may need that."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from sklearn.utils import _safe_indexing

from quantour.arrays import Indices, Matrix, Vector
from quantour.inputs import tables
from quantour.inputs.sample import check_lengths, check_weights
from quantour.inputs.training import split_arguments


@attrs.frozen(eq=False)
class Rows:
    """Covariates and responses in the user's form, with checked weights and groups.

    Attributes
    ----------
    X, Y : tables
        `X` is None without covariates.
    values : (n, m) array
        The responses as numbers.
    weights : (n,) array
    groups : (n,) array of int, or None
    """

    X: Any
    Y: Any
    values: Matrix
    names: tables.Names
    weights: Vector
    groups: Indices | None = None

    @classmethod
    def read(
        cls,
        X: Any,
        Y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        names: tables.Names | None = None,
    ) -> Self:
        """Check everything but the contents of `X`. A lone table is the responses."""
        X, Y = map(_indexable, split_arguments(X, Y))
        values, names = tables.check_numbers(Y, "Y", names)
        if np.shape(Y) == (values.shape[1],) and len(values) == 1:
            X, Y = (np.reshape(X, (1, -1)) if np.ndim(X) == 1 else X), values
        if X is not None:
            column = next(iter(X.values()), ()) if isinstance(X, Mapping) else X
            check_lengths("X", np.shape(column)[0], "Y", len(values))
        weights = check_weights(sample_weight, len(values))
        if groups is not None:
            groups = read_labels(groups, "groups")[0]
            check_lengths("groups", len(groups), "Y", len(values))
        return cls(X, Y, values, names, weights, groups)

    @property
    def weighted(self) -> bool:
        """Whether the weights differ."""
        return bool(self.weights.min() < self.weights.max())

    def take(self, index: Any) -> Self:
        """Return the rows at a slice, a mask or positions."""
        if isinstance(index, slice):
            index = np.arange(*index.indices(len(self)))
        elif index.dtype == bool:
            index = np.flatnonzero(index)
        groups = None if self.groups is None else self.groups[index]
        X, Y = _take(self.X, index), _take(self.Y, index)
        return type(self)(X, Y, self.values[index], self.names, self.weights[index], groups)

    def positive(self) -> Self:
        """Drop the rows that have no weight."""
        return self if self.weights.all() else self.take(self.weights > 0)

    def __len__(self) -> int:
        return len(self.values)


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


def _label(cell: Any) -> str:
    whole = isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer())
    return str(int(cell) if whole else cell)


def _indexable(table: Any) -> Any:
    if isinstance(table, Mapping):
        return {name: _indexable(column) for name, column in table.items()}
    if hasattr(table, "collect"):
        return table.collect()
    if hasattr(table, "tocsr"):
        return table.tocsr()
    if table is None or len(getattr(table, "shape", ())):
        return table
    columns, _ = tables.read_columns(table, "The table")
    return columns[0] if len(columns) == 1 else np.transpose(columns)


def _take(table: Any, index: Indices) -> Any:
    if isinstance(table, Mapping):
        return {name: _take(column, index) for name, column in table.items()}
    return None if table is None else _safe_indexing(table, index)
