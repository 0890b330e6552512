"""The interface of calibrators: held-out scores in, thresholds out."""

import bisect
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from quantour.arrays import Array, Vector
from quantour.part import Part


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
        lower, upper = np.zeros(distinct.shape), np.ones(distinct.shape)
        for _ in range(50):
            middle = (lower + upper) / 2
            accepts = self.rank(size, middle) > distinct
            lower, upper = np.where(accepts, lower, middle), np.where(accepts, middle, upper)
        return upper[at]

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
