"""The margins of held-out rows, and their ranks."""

import functools
import math

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.holdout.rows import Rows
from quantour.holdout.splits import ROUNDING
from quantour.inputs.sample import effective_size
from quantour.part import Part


def weigh_rows(rows: Rows, held: Mask, equal_groups: bool) -> tuple[Vector, float]:
    """Return the held rows' weights, and Kish's effective number of them or of their groups.

    With `equal_groups` each group's rows share one row's weight, which makes the threshold that of
    hierarchical conformal prediction (Lee, Barber and Willett, arXiv 2306.06342).
    """
    weights = rows.weights[held]
    if not len(weights):
        return weights, 0.0
    if rows.groups is None:
        return weights, effective_size(weights / weights.max())
    groups = rows.groups[held]
    if equal_groups:
        weights = weights / np.bincount(groups)[groups]
    return weights, effective_size(np.bincount(groups, weights / weights.max()).astype(float))


def require_size(size: float, levels: Array, unit: str, remedy: str) -> None:
    """Refuse a level at which no finite region has the guarantee."""
    level = float(levels.max())
    if (size + 1) * level * ROUNDING > size:
        needed = math.ceil(level / (1 - level) * (1 - 1e-11))
        raise ValueError(
            f"Calibration at level {level:g} needs at least {needed} {unit}, but there are "
            f"{math.floor(size * 10 + 1e-9) / 10:g}. {remedy}"
        )


@attrs.frozen(eq=False, slots=False)
class Scores(Part):
    """The calibration rows of one category.

    Attributes
    ----------
    margins : (L, n) array
        At each level of the wrapped estimator.
    weights : (n,) array
    folds : (n,) array of int
        Which fit each row was held out of.
    size : float
        The effective number of independent rows.
    """

    margins: Matrix
    weights: Vector
    folds: Indices
    size: float
    n_folds: int = 1
    state_shapes = "margins: L n, weights: n, folds: n < K, n_folds: K"

    def threshold(self, source: int, level: float) -> float:
        """Return the ⌈(n + 1)·level⌉-th smallest margin, or its weighted counterpart."""
        margins, cumulative = self.ladders[source][0]
        rank = np.searchsorted(cumulative[1:], (self.size + 1) * level * ROUNDING)
        return float(margins[min(int(rank), len(margins) - 1)])

    def centile(self, source: int, margins: Array) -> Array:
        """Return the smallest level that accepts each point, given its margin under each fit."""
        pairs = zip(self.ladders[source], margins, strict=True)
        below = sum(weight[np.searchsorted(scores, margin)] for (scores, weight), margin in pairs)
        # A point is inside at the levels strictly above below / (n + 1).
        return np.asarray(below / (self.size + 1) * (1 + 4 * (1 - ROUNDING)))

    def rank(self, source: int, margins: Array) -> Array:
        """Return `centile`, continued so that it goes on rising beyond the last held-out row."""
        pairs = zip(self.ladders[source], margins, strict=True)
        with np.errstate(invalid="ignore"):
            gaps = (margin - scores[-1] for (scores, _), margin in pairs if len(scores))
            beyond = np.fmax(functools.reduce(np.minimum, gaps), 0)
        return self.centile(source, margins) + beyond / (self.spread or 1)

    @functools.cached_property
    def spread(self) -> float:
        """The typical size of a margin."""
        sizes = np.abs(self.margins[np.isfinite(self.margins)])
        return float(np.median(sizes)) if len(sizes) else 0.0

    @functools.cached_property
    def ladders(self) -> list[list[tuple[Vector, Vector]]]:
        """For each level and fold, the sorted margins and the number of rows below each."""
        weights = self.weights / self.weights.max()
        weights *= self.size / weights.sum()

        def ladder(margins: Vector, weights: Vector) -> tuple[Vector, Vector]:
            order = np.argsort(margins)
            below = np.append(0, weights[order].cumsum(dtype=np.longdouble))
            return margins[order], below.astype(float)

        folds = [self.folds == fold for fold in range(self.n_folds)]
        return [[ladder(row[fold], weights[fold]) for fold in folds] for row in self.margins]
