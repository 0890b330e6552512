"""Turning users' covariates into numbers, at fit and again at prediction."""

from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Indices, Mask, Matrix
from quantour.inputs import tables
from quantour.inputs.query import Query
from quantour.inputs.sample import dependent_columns, weighted_moments
from quantour.inputs.support import Support
from quantour.part import Part

MAX_CATEGORIES = 500
MAX_COLUMNS = 2000

Categories = tuple[tuple[str, ...] | None, ...]


@attrs.frozen(eq=False)
class Covariates(Part):
    """How a fit reads its covariates.

    Text and categories become dummies, the first label being the reference. Columns that are
    constant, or that other columns determine linearly, are dropped.

    Attributes
    ----------
    names : tuple
        The user's columns.
    categories : tuple
        For each of them its labels, or None if it holds numbers.
    kept : array of int
        The encoded columns that estimators see.
    """

    names: tables.Names = ()
    categories: Categories = ()
    kept: Indices = attrs.field(factory=lambda: np.zeros(0, dtype=int))
    support: Support | None = None
    state_shapes = "kept: p < w, support: w"

    @classmethod
    def read(cls, X: Any, expected: tables.Names | None = None) -> tuple[Self, Matrix]:
        """Learn the columns of `X`, or the expected ones, and return them all as numbers."""
        columns, names = tables.read_columns(X, "X", expected)
        categories = tuple(_labels(*pair) for pair in zip(columns, names, strict=True))
        covariates = cls(names, categories)
        width = len(covariates._encoded_sources())
        if width > MAX_COLUMNS:
            raise ValueError(f"X has {width} columns with its dummies; the limit is {MAX_COLUMNS}.")
        return covariates, covariates._encode(columns)

    def narrow(self, X: Matrix) -> tuple[Self, Matrix]:
        """Learn where the encoded training rows lie, and drop their redundant columns."""
        if not X.shape[1]:
            return self, X
        center, covariance = weighted_moments(X, np.ones(len(X)))
        support = Support.of(X, center, covariance)
        # Of a full set of dummies the first goes, as when the user passes the labels themselves.
        binary = support.two_valued(X)
        order = np.concatenate([np.flatnonzero(~binary), np.flatnonzero(binary)[::-1]])
        kept = np.sort(order[~dependent_columns(covariance[np.ix_(order, order)])])
        covariates = attrs.evolve(self, kept=kept, support=support)
        return covariates, covariates._keep(X)

    @property
    def sources(self) -> Indices:
        """For each column that estimators see, the position of the user's column behind it."""
        return self._encoded_sources()[self.kept]

    def position(self, feature: Any, argument: str = "feature") -> int:
        """Return where estimators see one of the user's numeric columns."""
        source = tables.column_position(feature, self.names, argument)
        if self.categories[source] is not None:
            raise ValueError(f"{argument} {feature!r} holds categories; a numeric one is needed.")
        if source not in self.sources:
            raise ValueError(f"{argument} {feature!r} is constant or fixed by the other columns.")
        return self.sources.tolist().index(source)

    def query(self, X: Any) -> Query:
        """Check and encode query rows, warning once if some lie outside the training data."""
        if X is None:
            if self.names:
                raise ValueError(f"X is required: the fit had the covariates {list(self.names)}.")
            return Query(np.zeros((1, 0)), np.zeros(1, dtype=bool), has_rows=False)
        if not self.names and np.size(X):
            raise ValueError("The fit had no covariates, so leave out X.")
        encoded = self._encode(tables.read_columns(X, "X", self.names)[0])
        query = Query(self._keep(encoded), np.zeros(len(encoded), dtype=bool), has_rows=True)
        return query if self.support is None else query.flag(self.support.excludes(encoded))

    def _keep(self, X: Matrix) -> Matrix:
        return X if len(self.kept) == X.shape[1] else X.take(self.kept, axis=1)

    def _encoded_sources(self) -> Indices:
        widths = [1 if labels is None else len(labels) - 1 for labels in self.categories]
        return np.repeat(np.arange(len(widths)), widths)

    def _encode(self, columns: Any) -> Matrix:
        if isinstance(columns, np.ndarray) and not len(columns):
            return np.zeros(columns.T.shape)
        if isinstance(columns, np.ndarray) and not any(self.categories):
            return tables.check_numbers(columns.T, "X", self.names)[0]
        blocks = [
            tables.as_numbers(column, "X", name)
            if labels is None
            else _dummies(column, name, labels)
            for column, name, labels in zip(columns, self.names, self.categories, strict=True)
        ]
        return np.column_stack(blocks).astype(float, copy=False)

    def state_sizes(self) -> dict[str, int]:
        return {"w": len(self._encoded_sources())}


def _factorize(column: np.ndarray, name: str | int) -> tuple[Indices, list[Any]]:
    import pandas as pd

    tables.require_present(column, "X", name)
    codes, cells = pd.factorize(column.astype(object, copy=False))
    return codes, list(cells)


def _labels(column: np.ndarray, name: str | int) -> tuple[str, ...] | None:
    """Return the sorted labels of a categorical column, or None for one of numbers."""
    if column.dtype.kind not in "OUST":
        return None
    codes, cells = _factorize(column, name)
    if column.dtype != tables.CATEGORY:
        # Mostly numbers means numbers: a stray word among them is then reported as a bad cell.
        numeric = np.array([tables.is_number(cell) for cell in cells])
        if numeric[codes].mean() > 0.5:
            return None
    if len(cells) > MAX_CATEGORIES:
        raise ValueError(
            f"X column {name!r} has {len(cells)} categories; the limit is {MAX_CATEGORIES}. "
            "Drop it if it is an identifier, or merge its rare labels."
        )
    return tuple(sorted({str(cell) for cell in cells}))


def _dummies(column: np.ndarray, name: str | int, labels: tuple[str, ...]) -> Mask:
    codes, cells = _factorize(column, name)
    ranks = {label: rank for rank, label in enumerate(labels)}
    found = np.array([ranks.get(str(cell), -1) for cell in cells])[codes]
    if found.min() < 0:
        row = int(found.argmin())
        raise ValueError(
            f"X column {name!r} has {str(column[row])!r} at row {row}, which the fit never saw; "
            f"its labels were {list(labels[:20])}."
        )
    return found[:, None] == np.arange(1, len(labels))
