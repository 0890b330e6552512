"""The interface of calibrators: held-out scores in, thresholds out."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self, TypeAlias

import numpy as np

from quantour.arrays import Array, Mask, Matrix, Vector
from quantour.part import Part

Columns: TypeAlias = dict[str | int, np.ndarray]


class Calibrator(Part, ABC):
    """A rule for how far to expand regions, given the margins of held-out rows. Write `rank`.

    Attributes
    ----------
    independent_rows : bool
        Whether the rule needs independent, equally weighted rows, held out of a single fit.
    """

    kind = "calibrator"
    independent_rows: ClassVar[bool] = False

    @abstractmethod
    def rank(self, size: float, levels: Array) -> Array:
        """Return how many of `size` scores must be within each level's threshold.

        It rises with the level. A rank above `size` says that the scores are too few.
        """

    def thresholds(self, scores: Vector, counts: Vector, levels: Vector) -> Vector:
        """Return each level's threshold, given sorted scores and how many rows lie within each."""
        at = np.searchsorted(counts, self.rank(float(counts[-1]), levels))
        return scores[at.clip(max=len(scores) - 1)]

    def level(self, size: float, below: Array) -> Array:
        """Invert `rank`: return the least level that accepts a score above `below` others."""
        distinct, at = np.unique_inverse(below)
        return _least_levels(lambda levels: self.rank(size, levels) > distinct, len(distinct))[at]

    def guarantee(self, size: float, level: float) -> str:
        """Say what a region covers, if its threshold comes from `size` exchangeable rows."""
        if type(self).thresholds is not Calibrator.thresholds:
            return f"unknown, since {type(self).__name__} sets its own thresholds"
        share = np.ceil(self.rank(size, np.array(level))) / (size + 1)
        return (
            f"at least {level if share >= level else np.floor(1e3 * share) / 1e3:.15g} on average"
        )

    def rows_needed(self, level: float) -> int:
        """Return the fewest scores from which a level has a threshold."""
        enough = lambda size: self.rank(size, np.array(level)) <= size  # noqa: E731
        return bisect.bisect_left(range(2**40), True, lo=1, key=enough)


class CovariateCalibrator(Calibrator):
    """A rule whose thresholds depend on the covariates. Write `fit` and `thresholds_at`.

    Both get the user's columns as they are, in a dictionary by name, or by position for an array.
    """

    @abstractmethod
    def fit(self, X: Columns, scores: Vector, weights: Vector) -> Self:
        """Return a copy that has learnt from the calibration rows; an independent one weighs 1."""

    @abstractmethod
    def thresholds_at(self, X: Columns, levels: Matrix) -> Matrix:
        """Return (L, n) thresholds, maybe infinite, for n query rows at (L, 1) or (L, n) levels."""

    def centiles(self, X: Columns, scores: Vector) -> Vector:
        """Return the least level whose threshold holds each row's score."""
        return _least_levels(lambda at: scores <= self.thresholds_at(X, at[None])[0], len(scores))

    def rank(self, size: float, levels: Array) -> Array:
        """Refuse no level for want of rows, since a threshold may be infinite."""
        return size * levels

    def guarantee(self, size: float, level: float) -> str:
        return f"unknown, since {type(self).__name__} sets its own thresholds"


def _least_levels(accepts: Callable[[Vector], Mask], count: int) -> Vector:
    """Find by bisection where each of so many conditions begins to hold, or else 1."""
    lower, upper = np.zeros(count), np.ones(count)
    for _ in range(50):
        middle = (lower + upper) / 2
        lower, upper = np.where(accepts(middle), (lower, middle), (middle, upper))
    return upper
