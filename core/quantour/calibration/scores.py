"""The margins of held-out rows, and their ranks."""

import functools
import math

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.calibration.calibrators import Expectation
from quantour.holdout.rows import Rows
from quantour.inputs.sample import effective_size
from quantour.interfaces.calibrator import Calibrator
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


def require_size(rule: Calibrator, size: float, levels: Array, unit: str, remedy: str) -> None:
    """Refuse a level at which no finite region has the guarantee."""
    level = float(levels.max())
    if rule.rank(size, np.array(level)) > size:
        assured = f" with confidence {rule.confidence:g}" if hasattr(rule, "confidence") else ""
        raise ValueError(
            f"Calibration at level {level:g}{assured} needs at least {rule.rows_needed(level)} "
            f"{unit}, but there are {math.floor(size * 10 + 1e-9) / 10:g}. {remedy}"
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

    def thresholds(self, rule: Calibrator, source: int, levels: Vector) -> Vector:
        """Return the margin that each level must hold."""
        margins, counts = self.sorted[source][0]
        return rule.thresholds(margins, np.append(counts[1:-1], self.size), levels)

    def below(self, source: int, margins: Array) -> Array:
        """Count the rows that fit better than each point, given its margin under each fit."""
        pairs = zip(self.sorted[source], margins, strict=True)
        return np.asarray(
            sum(counts[np.searchsorted(own, margin)] for (own, counts), margin in pairs)
        )

    def rank(self, source: int, margins: Array) -> Array:
        """Return the least level that accepts each point, continued beyond the last row."""
        pairs = zip(self.sorted[source], margins, strict=True)
        with np.errstate(invalid="ignore"):
            gaps = (margin - scores[-1] for (scores, _), margin in pairs if len(scores))
            beyond = np.fmax(functools.reduce(np.minimum, gaps), 0)
        return Expectation().level(self.size, self.below(source, margins)) + beyond / (
            self.spread or 1
        )

    @functools.cached_property
    def spread(self) -> float:
        """The typical size of a margin."""
        sizes = np.abs(self.margins[np.isfinite(self.margins)])
        return float(np.median(sizes)) if len(sizes) else 0.0

    @functools.cached_property
    def sorted(self) -> list[list[tuple[Vector, Vector]]]:
        """For each level and fold, the sorted margins and the number of rows below each."""
        weights = self.weights / self.weights.max()
        weights *= self.size / weights.sum()

        def in_order(margins: Vector, weights: Vector) -> tuple[Vector, Vector]:
            order = np.argsort(margins)
            below = np.append(0, weights[order].cumsum(dtype=np.longdouble))
            return margins[order], below.astype(float)

        folds = [self.folds == fold for fold in range(self.n_folds)]
        return [[in_order(row[fold], weights[fold]) for fold in folds] for row in self.margins]
