"""Turning users' covariates into numbers, at fit and again at prediction."""

import functools
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from quantour.arrays import Indices, Mask, Matrix
from quantour.inputs import tables
from quantour.inputs.dates import Dates, is_date
from quantour.inputs.encodings import Labels, Numbers, factorize
from quantour.inputs.query import Query, new_labels_accepted
from quantour.inputs.ranges import CovariateRange
from quantour.inputs.sample import check_lengths, dependent_columns, weighted_moments
from quantour.part import Part, added

Encoding = Numbers | Labels | Dates
# A table may be wider than this only if it is short, and so will be screened.
MAX_COLUMNS, MAX_CELLS = 2000, 4 * 10**7
# A word among so few numbers, with so many rows each on average, makes labels: "1", "2", "3+".
FEW_NUMBERS, ROWS_PER_NUMBER = 12, 5
NOT_SELECTED = "not selected, as the rows are few; select_covariates=False keeps all"
REDUNDANT = "constant, an identifier, or fixed by other columns"


@attrs.frozen(eq=False)
class Covariates(Part):
    """How a fit reads its covariates.

    Text and categories become dummies, dates become time and its cycles, and gaps are filled and
    marked. Columns that are constant, or that other columns determine linearly, are dropped.

    Attributes
    ----------
    names : tuple
        The user's columns.
    encodings : tuple
        For each of them how it is encoded, or None if it held numbers without gaps.
    kept : array of int
        The encoded columns that estimators see.
    related : str
        The related rows that the table showed, in words, if the fit had to split it.
    """

    state_version: ClassVar[int] = 2

    names: tables.Names = ()
    encodings: tuple[Encoding | None, ...] = ()
    kept: Indices = attrs.field(factory=lambda: np.zeros(0, dtype=int))
    support: CovariateRange | None = None
    related: str = added("")
    state_shapes = "kept: p < w, support: w"

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        encodings = tuple(labels and Labels(labels) for labels in state.pop("categories"))
        return state | {"encodings": encodings}

    @classmethod
    def read(
        cls, X: Any, expected: tables.Names | None = None, counted: Mask | None = None
    ) -> tuple[Self, Matrix]:
        """Learn the columns of `X`, or the expected ones, and return them all as numbers.

        Only the `counted` rows decide which labels are rare, and what fills a gap.
        """
        columns, names = tables.read_columns(X, "X", expected)
        n = columns.shape[1] if isinstance(columns, np.ndarray) else len(columns[0])
        counted = np.ones(n, dtype=bool) if counted is None else counted
        check_lengths("X", n, "Y", len(counted))
        _check_width(len(names), n)
        if (matrix := tables.finite_matrix(columns)) is not None:
            return cls(names, (None,) * len(names)), matrix
        pairs = zip(columns, names, strict=True)
        covariates = cls(names, tuple(_encoding(*pair, counted) for pair in pairs))
        _check_width(len(covariates.optional), n)
        return covariates, covariates._encode(columns)[0]

    def narrow(self, X: Matrix, columns: Indices | None = None) -> tuple[Self, Matrix]:
        """Learn where the encoded training rows lie; keep the `columns` that are not redundant."""
        if not X.shape[1]:
            return self, X
        columns = np.arange(X.shape[1]) if columns is None else columns
        some = X if len(columns) == X.shape[1] else X.take(columns, axis=1)
        center, covariance = weighted_moments(some, np.ones(len(X)))
        support = CovariateRange.of(X, columns, center, covariance)
        # Of a full set of dummies the first goes, as when the user passes the labels themselves.
        binary = support.two_valued(X)[columns]
        order = np.concatenate([np.flatnonzero(~binary), np.flatnonzero(binary)[::-1]])
        kept = columns[np.sort(order[~dependent_columns(covariance[np.ix_(order, order)])])]
        covariates = attrs.evolve(self, kept=kept, support=support)
        return covariates, covariates._keep(X)

    @property
    def categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each of the user's columns its labels, or None if it holds numbers or dates."""
        return tuple(e.labels if isinstance(e, Labels) else None for e in self.encodings)

    @property
    def dates(self) -> tables.Names:
        """The names of the columns that hold dates."""
        return tuple(self.names[j] for j, e in enumerate(self.encodings) if isinstance(e, Dates))

    @property
    def optional(self) -> Mask:
        """For each encoded column, whether it is used only if it helps."""
        marks = [mark for e in self.encodings for mark in ([False] if e is None else e.optional)]
        return np.array(marks, dtype=bool)

    @property
    def starts(self) -> Indices:
        """For each of the user's columns, the position of its first encoded one."""
        return np.cumsum([0] + [1 if e is None else len(e.optional) for e in self.encodings])[:-1]

    @property
    def sources(self) -> Indices:
        """For each column that estimators see, the position of the user's column behind it."""
        return self.starts.searchsorted(self.kept, side="right") - 1

    @property
    def used(self) -> tables.Names:
        """The names of the columns that the fit uses."""
        if not self.encodings:
            return self.names
        return tuple(self.names[j] for j in np.unique(self.sources))

    def describe_unused(self) -> str:
        """Name the user's columns that the fit does not use, and say why."""
        reasons: dict[str, list[str]] = {}
        for j, name in enumerate(self.names):
            if name not in self.used and self.support is not None:
                own = self.starts.searchsorted(np.arange(len(self.optional)), side="right") == j + 1
                varies = (self.support.upper > self.support.lower)[own & ~self.optional].any()
                passed_over = varies and not self.support.whitener[own].any()
                reasons.setdefault(NOT_SELECTED if passed_over else REDUNDANT, []).append(str(name))
        return "\n".join(f"{', '.join(names)} ({reason})" for reason, names in reasons.items())

    @property
    def terms(self) -> list[str]:
        """A name for each column that estimators see, such as ``"sex = male"``."""
        names = [tables.column_title(name, "x") for name in self.names]
        pairs = zip(names, self.encodings, strict=True)
        terms = [name + end for name, e in pairs for end in ([""] if e is None else e.suffixes)]
        return [terms[j] for j in self.kept]

    def position(self, feature: Any, argument: str = "feature") -> int:
        """Return where estimators see one of the user's numeric columns."""
        source = tables.column_position(feature, self.names, argument)
        if isinstance(self.encodings[source], Labels | Dates):
            kind = "dates" if self.names[source] in self.dates else "categories"
            raise ValueError(
                f"{argument} {feature!r} holds {kind}; a numeric one is needed, or for an effect, "
                "two of its values as step=(from, to)."
            )
        if self.starts[source] not in self.kept:
            raise ValueError(
                f"{argument} {feature!r} is constant or fixed by the other columns, or else was "
                "left out because there are too many covariates for the rows."
            )
        return self.kept.tolist().index(self.starts[source])

    def query(self, X: Any) -> Query:
        """Check and encode query rows, warning once if some lie outside the training data."""
        if X is None:
            if self.names:
                raise ValueError(f"X is required: the fit had the covariates {list(self.names)}.")
            return Query(np.zeros((1, 0)), np.zeros(1, dtype=bool), has_rows=False)
        if not self.names and np.size(X):
            raise ValueError("The fit had no covariates, so leave out X.")
        encoded, outside = self._encode(tables.read_columns(X, "X", self.names)[0])
        query = Query(self._keep(encoded), np.zeros(len(encoded), dtype=bool), has_rows=True)
        return query.flag(outside | (self.support is not None and self.support.excludes(encoded)))

    def including(self, X: Any) -> Self:
        """Return a copy for which these rows are no extrapolation."""
        if self.support is None:
            return self
        encoded = self._encode(tables.read_columns(X, "X", self.names)[0])[0]
        return attrs.evolve(self, support=self.support.including(encoded))

    def encode_column(self, j: int, column: Any) -> tuple[Matrix, Mask | bool]:
        """Return one of the user's columns as numbers, and the rows with a new label."""
        name, encoding = self.names[j], self.encodings[j]
        numeric = not isinstance(encoding, Labels | Dates)
        if numeric and column.dtype.kind in "OUST" and new_labels_accepted():
            # A split may have left the one word among a column's numbers out of the fit.
            column = tables.split_limits(column)[0]
            column = np.where([tables.is_number(cell) for cell in column], column, np.nan)
        if encoding is None:
            return tables.as_numbers(column, "X", name, gaps=True), False
        return encoding.encode(column, name)

    def fill_gaps(self, X: Matrix) -> tuple[Matrix, Any]:
        """Return encoded rows with means for their NaN, and which had one that estimators see."""
        means = np.nanmean(X, axis=0) if self.support is None else self.support.center
        gaps = np.isnan(X)
        return np.where(gaps, means, X), gaps[:, self.kept].any(axis=1)

    def _keep(self, X: Matrix) -> Matrix:
        return X if len(self.kept) == X.shape[1] else X.take(self.kept, axis=1)

    def _encode(self, columns: Any) -> tuple[Matrix, Mask]:
        """Return the encoded columns, and the rows with a new label or an unforeseen gap."""
        if not any(self.encodings) and (matrix := tables.finite_matrix(columns)) is not None:
            return matrix, np.zeros(len(matrix), dtype=bool)
        blocks, news = zip(*map(self.encode_column, range(len(columns)), columns), strict=True)
        X, unseen = np.column_stack(blocks), np.zeros(len(columns[0]), dtype=bool)
        if np.isnan(X).any():
            X, unseen = self.fill_gaps(X)
        return X, functools.reduce(np.logical_or, news, unseen)

    def state_sizes(self) -> dict[str, int]:
        return {"w": len(self.optional)}


def _check_width(width: int, n_rows: int) -> None:
    if width > MAX_COLUMNS and width * n_rows > MAX_CELLS:
        raise ValueError(
            f"X has {width} columns with its dummies; for {n_rows} rows the limit is "
            f"{max(MAX_COLUMNS, MAX_CELLS // n_rows)}."
        )


def _encoding(column: np.ndarray, name: str | int, counted: Mask) -> Encoding | None:
    """Choose by what most cells hold: a stray word among numbers is then reported as a bad cell."""
    if column.dtype.kind == "M":
        return Dates.of(column, name, counted) if (~np.isnat(column))[counted].any() else Labels()
    if column.dtype.kind in "OUST":
        codes, cells = factorize(column)
        counts = np.bincount(codes[counted], minlength=len(cells)) * [str(c) != "" for c in cells]
        if not counts.any():
            return Labels()
        if column.dtype == tables.CATEGORY:
            return Labels.of(column, counted)
        if counts @ [is_date(cell) for cell in cells] > counts.sum() / 2:
            return Dates.of(column, name, counted)
        few = np.count_nonzero(counts) <= min(FEW_NUMBERS, counts.sum() / ROWS_PER_NUMBER)
        read = cells if few else tables.split_limits(np.array(cells, dtype=object))[0]
        words = counts @ [not tables.is_number(cell) for cell in read]
        if words >= (1 if few else counts.sum() / 2):
            return Labels.of(column, counted)
    values = tables.as_numbers(column, "X", name, gaps=True)[counted]
    gaps = np.isnan(values)
    return Labels() if gaps.all() else Numbers.of(values) if gaps.any() else None
