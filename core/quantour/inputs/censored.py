"""Responses that are known only to lie in an interval: below a detection limit, say, or missing."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.errors import RowError
from quantour.inputs import tables
from quantour.inputs.labels import check_aligned, row_labels
from quantour.inputs.settings import random_stream
from quantour.inputs.tables import Names

TAKES_THEM = "SuperlevelQuantile takes gaps and censored values, alone or inside Conformal or Band"


class Censored:
    """Responses as intervals. It goes wherever `Y` goes.

    Parameters
    ----------
    lower, upper : tables shaped like `Y`
        Equal where a value is exact, and infinite where a side is open. A value that is NaN in both
        is missing.

    Examples
    --------
    >>> Y = Censored([[-np.inf, 4], [2, 5]], [[0.5, 4], [2, np.inf]])
    >>> Y.nearest
    array([[0.5, 4. ],
           [2. , 5. ]])
    """

    def __init__(self, lower: Any, upper: Any) -> None:
        check_aligned(lower=lower, upper=upper)
        low, self.names = _floats(lower, "lower", None)
        high = _floats(upper, "upper", self.names)[0]
        if low.shape != high.shape:
            raise ValueError(f"lower has the shape {low.shape}, but upper has {high.shape}.")
        gaps = (np.isnan(low) & np.isnan(high)) | ((low == -np.inf) & (high == np.inf))
        for row, j in np.argwhere(~gaps & ~((low <= high) & (low < np.inf) & (high > -np.inf)))[:1]:
            raise ValueError(
                f"Column {self.names[j]!r} goes from {low[row, j]:g} to {high[row, j]:g} at row "
                f"{row}, which is no interval. An open side is infinite."
            )
        self.lower: Matrix = np.where(gaps, np.nan, low)
        self.upper: Matrix = np.where(gaps, np.nan, high)
        self.index = row_labels(lower, len(low))

    @classmethod
    def of(cls, lower: Matrix, upper: Matrix, names: Names, complete: bool = False) -> Self:
        """Wrap arrays that need no check, and that may be known to be `complete`."""
        made = object.__new__(cls)
        made.lower, made.upper, made.names, made.index = lower, upper, names, None
        vars(made).update({"complete": True} if complete else {})
        return made

    @property
    def shape(self) -> tuple[int, ...]:
        """(n, m)."""
        return self.lower.shape

    @property
    def gaps(self) -> Mask:
        """Which values are missing."""
        return np.isnan(self.lower)

    @property
    def censored(self) -> Mask:
        """Which values are neither exact nor missing."""
        return self.lower < self.upper

    @functools.cached_property
    def complete(self) -> bool:
        """Whether every value is exact."""
        return bool((self.lower == self.upper).all())

    @property
    def nearest(self) -> Matrix:
        """Each value, its one limit, or the middle of its two; NaN for a gap."""
        if self.lower is self.upper:
            return self.lower
        lower = np.where(np.isinf(self.lower), self.upper, self.lower)
        return lower + (np.where(np.isinf(self.upper), lower, self.upper) - lower) / 2

    def mapped(self, increasing: Callable[[Matrix], Matrix]) -> Self:
        """Return the intervals on another scale."""
        lower = increasing(self.lower)
        return self.of(
            lower, lower if self.upper is self.lower else increasing(self.upper), self.names
        )

    def columns(self, outputs: list[int]) -> Self:
        """Return some of the responses."""
        found = self.mapped(lambda values: values[:, outputs])
        found.names = tuple(self.names[j] for j in outputs)
        return found

    def filled(self) -> Matrix:
        """Return the values, with a rough draw from its interval for each one that is not exact.

        They are good enough to choose columns or a scale by, and to start a sampler from.
        """
        if self.complete:
            return self.lower
        rng, values = random_stream(0, 7), self.nearest.copy()
        for name, column, lower, upper in zip(
            self.names, values.T, self.lower.T, self.upper.T, strict=True
        ):
            gaps, inexact = np.isnan(column), lower < upper
            if gaps.all():
                raise ValueError(f"Y column {name!r} has no value at all; drop it.")
            column[inexact] = _rough(lower[inexact], upper[inexact], column[~gaps], rng)
            column[gaps] = rng.choice(column[~gaps], np.count_nonzero(gaps))
        return values

    def refuse(self, cells: Mask, reason: str) -> None:
        """Raise an error that names the first of these cells, if there are any."""
        for row, j in np.argwhere(cells)[:1]:
            kind = "a missing value (NaN)" if self.gaps[row, j] else "a censored value"
            raise RowError(
                f"Y column {self.names[j]!r} has {kind} at row {row}, but {reason}. {TAKES_THEM}.",
                np.flatnonzero(cells.any(axis=1)).tolist(),
            )

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, rows: Any) -> Self:
        rows = rows[0] if isinstance(rows, tuple) else [rows] if isinstance(rows, int) else rows
        part = self.mapped(lambda values: values[rows])
        part.index = None if self.index is None else self.index[rows]
        return part

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self.censored.any():
            raise TypeError(f"This needs exact values, and some are censored. {TAKES_THEM}.")
        return np.array(self.lower, dtype)

    def __repr__(self) -> str:
        counts = f"censored={self.censored.sum()}, missing={self.gaps.sum()}"
        return f"Censored(n_rows={len(self)}, names={list(self.names)}, {counts})"


def read_outcomes(
    Y: Any, argument: str = "Y", expected: Names | None = None, any_order: bool = False
) -> tuple[Censored, Names]:
    """Do as `check_numbers` does, for `Censored` or a table with gaps and text such as "<0.5"."""
    if isinstance(Y, Censored) and expected in (None, Y.names):
        return Y, Y.names
    if isinstance(Y, Censored):
        named = isinstance(Y.names[0], str)
        sides = (
            dict(zip(Y.names, side.T, strict=True)) if named else side
            for side in (Y.lower, Y.upper)
        )
        (lower, names), (upper, _) = (_floats(side, argument, expected) for side in sides)
        return Censored.of(lower, upper, names), names
    columns, names = tables.read_columns(Y, argument, expected)
    values = tables.view_numbers(columns) if any_order else None
    if values is not None or (values := tables.finite_matrix(columns)) is not None:
        return Censored.of(values, values, names, complete=True), names
    if all(column.dtype.kind in "biuf" for column in columns):
        values = tables.check_numbers(Y, argument, expected, gaps=True)[0]
        return Censored.of(values, values, names), names
    values, signs = (np.empty((len(columns[0]), len(names))) for _ in range(2))
    for j, name in enumerate(names):
        cells, signs[:, j] = tables.split_limits(columns[j])
        if cells.dtype.kind == "m":
            tables.as_numbers(cells, argument, name)
        values[:, j] = tables.as_numbers(cells, argument, name, gaps=True)
    if not signs.any():
        return Censored.of(values, values, names), names
    # "<3" leaves out 3 itself, which matters for a count.
    values = np.where(np.abs(signs) == 2, np.nextafter(values, np.copysign(np.inf, signs)), values)
    return Censored.of(
        np.where(signs < 0, -np.inf, values), np.where(signs > 0, np.inf, values), names
    ), names


def _floats(table: Any, argument: str, expected: Names | None) -> tuple[Matrix, Names]:
    import pandas as pd

    columns, names = tables.read_columns(table, argument, expected)
    try:
        return np.column_stack(
            [np.where(pd.isna(c), np.nan, c).astype(float) for c in columns]
        ), names
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must hold numbers, which may be infinite: {error}.") from None


def _rough(lower: Vector, upper: Vector, known: Vector, rng: np.random.Generator) -> Vector:
    """Draw within intervals, up to a standard deviation past a limit, and keeping to one sign."""
    spread = known.std() or 1
    start = np.where(np.isinf(lower), upper - spread, lower)
    stop = np.where(np.isinf(upper), lower + spread, upper)
    start = np.where((stop > 0) & (known.min() >= 0), start.clip(0), start)
    return start + (stop - start) * rng.uniform(0.2, 0.8, len(start))
