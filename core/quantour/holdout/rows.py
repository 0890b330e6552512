"""Users' tables, cut into rows but otherwise as they came, since a pipeline may need that."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np
from sklearn.utils import _safe_indexing

from quantour.arrays import Indices, Matrix, Vector
from quantour.inputs import tables
from quantour.inputs.labels import check_aligned
from quantour.inputs.sample import check_lengths, check_weights
from quantour.inputs.training import check_groups, split_arguments
from quantour.repeats import find_copies, find_groups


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
        gaps: bool = False,
    ) -> Self:
        """Check everything but the contents of `X`. A lone table is the responses."""
        X, Y = map(_indexable, split_arguments(X, Y))
        check_aligned(X=X, Y=Y, sample_weight=sample_weight, groups=groups)
        values, names = tables.check_numbers(Y, "Y", names, gaps)
        if np.shape(Y) == (values.shape[1],) and len(values) == 1:
            X, Y = (np.reshape(X, (1, -1)) if np.ndim(X) == 1 else X), values
        if X is not None:
            column = next(iter(X.values()), ()) if isinstance(X, Mapping) else X
            check_lengths("X", np.shape(column)[0], "Y", len(values))
        weights = check_weights(sample_weight, len(values))
        return cls(X, Y, values, names, weights, check_groups(groups, len(values)))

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

    def with_responses(self, values: Matrix) -> Self:
        """Return the same rows with other (n, m) responses, under the same names."""
        named = isinstance(self.names[0], str)
        Y = dict(zip(self.names, values.T, strict=True)) if named else values
        return attrs.evolve(self, Y=Y, values=values)

    def positive(self) -> Self:
        """Drop the rows that have no weight."""
        return self if self.weights.all() else self.take(self.weights > 0)

    def without_copies(self) -> Self:
        """Keep one of each row's copies, with their mean weight."""
        copies = find_copies(self._columns(), self.values)
        if copies is None:
            return self
        kept, counts = np.unique(copies, return_counts=True)
        # Measured from the first copy's, so that equal weights stay exactly equal.
        extra = np.bincount(copies, self.weights - self.weights[copies])[kept] / counts
        return attrs.evolve(self.take(kept), weights=self.weights[kept] + extra)

    def grouped(self) -> Self:
        """If the user gave no groups, make them of the rows that are plainly related, if any."""
        if self.groups is not None:
            return self
        return attrs.evolve(self, groups=find_groups(self._columns(), self.values))

    def units(self) -> Indices:
        """Return each row's independent unit, numbered from 0: its group, or it and its copies."""
        groups = self.grouped().groups
        return np.arange(len(self)) if groups is None else np.unique_inverse(groups)[1]

    def _columns(self) -> Iterator[np.ndarray]:
        X = self.X[:, 0] if len(getattr(self.X, "shape", ())) == 3 else self.X
        if X is not None:
            yield from tables.table_columns(X).values()

    def __len__(self) -> int:
        return len(self.values)


def _indexable(table: Any) -> Any:
    if isinstance(table, Mapping):
        return {name: _indexable(column) for name, column in table.items()}
    if hasattr(type(table), "collect"):
        return table.collect()
    if table is None or len(getattr(table, "shape", ())) or tables.is_records(table):
        return table
    if isinstance(table, list) and table and np.ndim(table[0]) > 1:
        return np.asarray(table)
    columns, _ = tables.read_columns(table, "The table")
    return columns[0] if len(columns) == 1 else np.transpose(columns)


def _take(table: Any, index: Indices) -> Any:
    if isinstance(table, Mapping):
        return {name: _take(column, index) for name, column in table.items()}
    return None if table is None else _safe_indexing(table, index)
