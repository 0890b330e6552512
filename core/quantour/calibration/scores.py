"""The margins of held-out rows, and their ranks."""

import functools
import math
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Vector
from quantour.calibration.calibrators import Expectation, Tolerance
from quantour.inputs.sample import effective_size, weighted_quantile
from quantour.interfaces.calibrator import Calibrator
from quantour.part import Part
from quantour.repeats import Related

# A margin this large is that of an outcome which the fit takes to be impossible.
IMPOSSIBLE = 1e299
# Scores that agree to this share of the typical one are tied.
TIED = 1e-9


def weigh_rows(weights: Vector, related: Related, equal_groups: bool) -> tuple[Vector, float]:
    """Return the rows' weights, and how many independent rows they are worth (Kish).

    With `equal_groups` each group's rows share one row's weight, which makes the threshold that of
    hierarchical conformal prediction (Lee, Barber and Willett, arXiv 2306.06342).
    """
    if not len(weights):
        return weights, 0.0
    units, alike, _ = related
    weights = weights / np.bincount(units)[units] if equal_groups else weights
    n_rows = effective_size(weights / weights.max())
    n_units = effective_size(np.bincount(units, weights / weights.max()).astype(float))
    return weights, n_units if alike == 1 else 1 / (alike / n_units + (1 - alike) / n_rows)


def rounded_up(scores: Vector) -> Vector:
    """Replace each score by a round number between it and the next larger one.

    That keeps every rank, and so the guarantee. But an exact score, matched against the grid of
    possible measurements, would give back its row.

    Examples
    --------
    >>> rounded_up(np.array([0.31, 0.31, 0.52, 0.95]))
    array([0.34375, 0.34375, 0.5625 , 1.125  ])
    """
    finite = np.abs(scores) < IMPOSSIBLE
    values, at = np.unique_inverse(scores[finite])
    if not len(values):
        return scores
    scale = np.median(np.abs(values)) or 1.0
    last_of_tie = np.diff(values, append=np.inf) > TIED * np.maximum(scale, np.abs(values))
    values, at = values[last_of_tie], (np.cumsum(last_of_tie) - last_of_tie)[at]
    gaps = np.diff(values, append=np.inf)
    # An outlier above must not pull a score far, so the step is also at most the last few gaps.
    before = values - values[(np.arange(len(values)) - 3).clip(0)]
    limit = np.minimum(gaps, np.where(before > 0, before, scale))
    step = 2 ** np.floor(np.log2(limit / 4))
    rounded = scores.copy()
    rounded[finite] = (np.ceil((values + limit / 8) / step) * step)[at]
    return rounded


def require_size(rule: Calibrator, size: float, levels: Array, unit: str, remedy: str) -> None:
    """Refuse a level at which no finite region has the guarantee."""
    level = float(levels.max())
    if rule.rank(size, np.array(level)) > size:
        assured = f" with confidence {rule.confidence:g}" if isinstance(rule, Tolerance) else ""
        raise ValueError(
            f"Calibration at level {level:.15g}{assured} needs at least {rule.rows_needed(level)} "
            f"{unit}, but there are {math.floor(size * 10 + 1e-9) / 10:g}. {remedy}"
        )


@attrs.frozen(eq=False, slots=False)
class Scores(Part):
    """The scores of one category's calibration rows, from which no row can be read.

    Attributes
    ----------
    margins, weights : (n,) arrays
    folds : (n,) array of int
        Which fit each row was held out of.
    size : float
        The effective number of independent rows.
    spread : float
        The typical size of a margin.
    """

    margins: Vector
    weights: Vector
    folds: Indices
    size: float
    n_folds: int
    spread: float
    state_shapes = "margins: n, weights: n, folds: n < K, n_folds: K"
    former_names = {("value", "scores"): None}  # noqa: RUF012

    @classmethod
    def each_level(cls, state: dict[str, Any]) -> list[Self]:
        """Convert the former "scores", whose margins were (L, n)."""
        spread = _spread(state["margins"])
        return [cls(**state | {"margins": row}, spread=spread) for row in state["margins"]]

    @classmethod
    def of(
        cls, margins: Vector, weights: Vector, folds: Indices, n_folds: int, size: float
    ) -> Self:
        """Keep held-out margins in a form that names no row: sorted, rounded up and unweighted."""
        order = np.lexsort((margins, folds))
        margins, weights, folds = margins[order], weights[order], folds[order]
        for rows in np.split(np.arange(len(order)), np.flatnonzero(np.diff(folds)) + 1):
            if np.ptp(weights[rows]):
                levels = np.arange(1, len(rows) + 1) / len(rows)
                margins[rows] = weighted_quantile(margins[rows], weights[rows], levels)
                weights[rows] = weights[rows].mean()
        margins = rounded_up(margins)
        return cls(margins, weights, folds, size, n_folds, _spread(margins))

    def thresholds(self, rule: Calibrator, levels: Vector) -> Vector:
        """Return the margin that each level must hold."""
        margins, counts = self.sorted[0]
        return rule.thresholds(margins, np.append(counts[1:-1], self.size), levels)

    def centiles(self, rule: Calibrator, margins: Vector) -> Vector:
        """Return the least level whose threshold holds each margin, or 1 if none does."""
        below = self.below(margins[None])
        return np.where(below < self.size * (1 - 1e-12), rule.level(self.size, below), 1)

    def below(self, margins: Array) -> Array:
        """Count the rows that fit better than each point, given its margin under each fit."""
        pairs = zip(self.sorted, margins, strict=True)
        return np.sum([counts[own.searchsorted(margin)] for (own, counts), margin in pairs], axis=0)

    def rank(self, margins: Array) -> Array:
        """Return the least level that accepts each point, continued beyond the last row."""
        pairs = zip(self.sorted, margins, strict=True)
        with np.errstate(invalid="ignore"):
            gaps = (margin - scores[-1] for (scores, _), margin in pairs if len(scores))
            beyond = np.fmax(functools.reduce(np.minimum, gaps), 0)
        return Expectation().level(self.size, self.below(margins)) + beyond / self.spread

    @functools.cached_property
    def sorted(self) -> list[tuple[Vector, Vector]]:
        """For each fold, the sorted margins and the number of rows below each."""
        weights = self.weights / self.weights.max()
        weights *= self.size / weights.sum()
        order = self.margins.argsort(kind="stable")
        folds = [order[self.folds[order] == fold] for fold in range(self.n_folds)]
        below = (np.append(0, weights[rows].cumsum(dtype=np.longdouble)) for rows in folds)
        return [(self.margins[rows], next(below).astype(float)) for rows in folds]


def _spread(margins: Array) -> float:
    sizes = np.abs(margins[np.isfinite(margins)])
    return float(np.median(sizes) or 1) if len(sizes) else 1.0
