"""How a column of labels, or of numbers with gaps, becomes columns of numbers.

An encoding's `optional` says which of its columns are used only if they help. Its `encode` returns
the columns, and marks the rows with a label that the fit never saw. It gives NaN for a cell that it
cannot place, and `Covariates` fills in the mean.
"""

from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from quantour.arrays import Indices, Mask, Matrix, Vector
from quantour.errors import RowError
from quantour.inputs import tables
from quantour.inputs.query import new_labels_accepted
from quantour.part import Part

# A label is rare if it has fewer rows than this, and less than this share of all.
COMMON_ROWS, COMMON_SHARE = 20, 0.1
MOST_DUMMIES, MOST_CELLS = 500, 2 * 10**7


@attrs.frozen(eq=False)
class Numbers(Part):
    """Numbers with gaps: the median fills them, and a second column marks them."""

    fill: float

    @classmethod
    def of(cls, values: Vector) -> Self:
        """Learn from values of which some are not NaN."""
        return cls(float(np.quantile(values[~np.isnan(values)], 0.5, method="lower")))

    @property
    def optional(self) -> list[bool]:
        return [False, False]

    @property
    def suffixes(self) -> list[str]:
        return ["", " missing"]

    def encode(self, column: np.ndarray, name: str | int) -> tuple[Matrix, bool]:
        return self.filled(tables.as_numbers(column, "X", name, gaps=True)), False

    def filled(self, values: Vector) -> Matrix:
        """Return the values without gaps, and the marks."""
        return np.column_stack([np.where(np.isnan(values), self.fill, values), np.isnan(values)])


@attrs.frozen(eq=False)
class Labels(Part):
    """A dummy for each common label but the first, and one for the rare labels together.

    A rare label that was seen more than once has an optional dummy of its own. A gap counts as the
    label "".

    Attributes
    ----------
    common, repeated, others : tuple of str
        The common labels, the rare ones that have a dummy, and the rest.
    open : bool
        Whether a new label is accepted even if none was rare.
    identifier : bool
        Whether most rows had a label to themselves. Rare labels are then not kept, and a new one
        is no surprise.
    """

    common: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    open: bool = False
    identifier: bool = False

    @classmethod
    def of(cls, column: np.ndarray, counted: Mask) -> Self:
        """Sort the labels by how many of the `counted` rows they have."""
        codes, cells = factorize(column)
        labels, ranks = np.unique(np.array([*map(str, cells)], dtype=object), return_inverse=True)
        counts, n = np.bincount(ranks[codes[counted]], minlength=len(labels)), counted.sum()
        ranked = np.r_[np.sort(counts)[::-1], np.zeros(MOST_DUMMIES + 1)]
        common = (counts >= min(COMMON_ROWS, COMMON_SHARE * n)) & (counts > ranked[MOST_DUMMIES])
        if np.count_nonzero(counts == 1) > max(n / 2, 1 / COMMON_SHARE):
            return cls(tuple(labels[common]), identifier=True)
        repeated = ~common & (counts > max(1, ranked[min(MOST_DUMMIES, MOST_CELLS // len(codes))]))
        kinds = [tuple(labels[kind]) for kind in (common, repeated, ~common & ~repeated)]
        return cls(kinds[0], kinds[1], kinds[2], new_labels_accepted())

    @property
    def labels(self) -> tuple[str, ...]:
        """All the labels that are kept, sorted."""
        return tuple(sorted(self.common + self.repeated + self.others))

    @property
    def pooled(self) -> bool:
        """Whether some labels were rare."""
        return bool(self.repeated or self.others or (self.identifier and self.common))

    @property
    def optional(self) -> list[bool]:
        return [False] * (len(self.common[1:]) + self.pooled) + [True] * len(self.repeated)

    @property
    def suffixes(self) -> list[str]:
        labels = [*self.common[1:], *["(rare)"] * self.pooled, *self.repeated]
        return [f" = {label}" if label else " missing" for label in labels]

    def encode(self, column: np.ndarray, name: str | int) -> tuple[Matrix, Mask | bool]:
        if not self.labels:
            return np.zeros((len(column), 0)), False
        codes, cells = factorize(column)
        cells = [*map(str, cells)]
        ranks = {label: i for i, label in enumerate(self.common + self.repeated + self.others)}
        # A gap turns a column of whole numbers into floats.
        found = [ranks.get(cell, ranks.get(cell.removesuffix(".0"), -1)) for cell in cells]
        rank, first = np.array(found)[codes, None], len(self.common)
        new = rank[:, 0] < 0
        pool = [(rank < 0) | (rank >= first)] * self.pooled
        own = rank == first + np.arange(len(self.repeated))
        dummies = np.hstack([rank == np.arange(1, first), *pool, own], dtype=float)
        if not self.pooled:
            dummies[new] = np.nan
            refused = np.flatnonzero(new & (np.array(cells) != "")[codes])
            if len(refused) and not (self.open or new_labels_accepted()):
                raise RowError(
                    f"X column {name!r} has {cells[codes[refused[0]]]!r} at row {refused[0]}, "
                    f"which the fit never saw; its labels were {list(self.labels[:20])}.",
                    refused.tolist(),
                )
        return dummies, new & (not self.identifier)


def factorize(column: np.ndarray) -> tuple[Indices, list[Any]]:
    """Return each row's code, and the distinct cells, among which a gap is empty text."""
    codes, cells = pd.factorize(column.astype(object, copy=False))
    distinct = [*cells, *[""] * int(codes.min() < 0)]
    return codes % len(distinct), distinct
