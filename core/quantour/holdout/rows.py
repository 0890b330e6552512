"""Users' tables, cut into rows but otherwise as they came, since a pipeline may need that."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from sklearn.utils import _safe_indexing

from quantour.arrays import Indices, Matrix, Vector
from quantour.inputs import tables
from quantour.inputs.censored import Censored, read_outcomes
from quantour.inputs.labels import check_aligned
from quantour.inputs.related import read_related
from quantour.inputs.sample import check_lengths, check_weights
from quantour.inputs.training import check_groups, split_arguments
from quantour.repeats import Related


@attrs.frozen(eq=False)
class Rows:
    """Covariates and responses in the user's form, with checked weights and groups.

    Attributes
    ----------
    X, Y : tables
        `X` is None without covariates.
    outcomes : Censored
        The responses as numbers, or intervals.
    weights : (n,) array
    groups : (n,) array of int, or None
    n_weightless : int
        How many rows `positive` has just dropped.
    reference : fitted model or None
        In a resample, the inner fit whose automatic choices `Wrapper.fit_inner` is to keep.
    """

    X: Any
    Y: Any
    outcomes: Censored
    names: tables.Names
    weights: Vector
    groups: Indices | None = None
    n_weightless: int = 0
    reference: Any = None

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
        """Check everything but the contents of `X`. A lone table is the responses.

        With `gaps`, those may be missing or censored.
        """
        X, Y = map(_indexable, split_arguments(X, Y))
        check_aligned(X=X, Y=Y, sample_weight=sample_weight, groups=groups)
        values, names = read_outcomes(Y, "Y", names)
        if not (gaps or values.complete):
            values.refuse(values.gaps | values.censored, "exact values are needed here")
        if np.shape(Y) == (values.shape[1],) and len(values) == 1:
            X, Y = (np.reshape(X, (1, -1)) if np.ndim(X) == 1 else X), np.reshape(Y, (1, -1))
        if X is not None:
            column = next(iter(X.values()), ()) if isinstance(X, Mapping) else X
            check_lengths("X", np.shape(column)[0], "Y", len(values))
        weights = check_weights(sample_weight, len(values))
        return cls(X, Y, values, names, weights, check_groups(groups, len(values)))

    @property
    def values(self) -> Matrix:
        """The (n, m) responses, with NaN for a gap and its limit for a censored value."""
        return self.outcomes.nearest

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
        arrays = self.outcomes[index], self.names, self.weights[index], groups
        return type(self)(X, Y, *arrays, reference=self.reference)

    def with_responses(self, values: Matrix | Censored) -> Self:
        """Return the same rows with other (n, m) responses, under the same names."""
        if isinstance(values, Censored):
            return (
                attrs.evolve(self, Y=values, outcomes=values)
                if values.censored.any()
                else self.with_responses(values.lower)
            )
        named = isinstance(self.names[0], str)
        Y = dict(zip(self.names, values.T, strict=True)) if named else values
        return attrs.evolve(self, Y=Y, outcomes=Censored.of(values, values, self.names))

    def positive(self) -> Self:
        """Drop the rows that have no weight."""
        if self.weights.all():
            return self
        kept = self.take(self.weights > 0)
        return attrs.evolve(kept, n_weightless=len(self) - len(kept))

    def related(self) -> Related:
        """Return the user's groups, or else the runs and the equal rows that the table shows."""
        if self.groups is not None:
            return Related(np.unique_inverse(self.groups)[1])
        return read_related(self.X, self.Y, self.outcomes.filled(), np.ones(len(self), dtype=bool))

    def grouped(self) -> Self:
        """If the user gave no groups, make them of the related rows, if there are any."""
        related = self.related()
        return attrs.evolve(self, groups=related.units) if related.reason else self

    def units(self) -> Indices:
        """Return each row's independent unit, numbered from 0. No split may part one."""
        return self.related().units

    def __len__(self) -> int:
        return len(self.outcomes)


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
    if isinstance(table, Censored):
        return table[index]
    return None if table is None else _safe_indexing(table, index)
