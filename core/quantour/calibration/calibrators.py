"""The built-in rules for thresholds."""

import numbers

import attrs
import numpy as np
from scipy.stats import binom

from quantour.arrays import Array
from quantour.holdout.splits import ROUNDING
from quantour.interfaces.calibrator import Calibrator


@attrs.frozen
class Expectation(Calibrator):
    """Split conformal prediction: coverage is at least the level, on average over samples."""

    def rank(self, size: float, levels: Array) -> Array:
        return (size + 1) * levels * ROUNDING

    def level(self, size: float, below: Array) -> Array:
        # A point is inside at the levels strictly above below / (n + 1).
        return below / (size + 1) * (1 + 4 * (1 - ROUNDING))


@attrs.frozen
class Tolerance(Calibrator):
    """Wilks's tolerance limit: with probability `confidence`, coverage is at least the level.

    The coverage of the k-th smallest of n scores is Beta(k, n + 1 − k).

    Examples
    --------
    >>> Tolerance(0.95).rows_needed(0.9), Tolerance(0.95).rows_needed(0.95)
    (29, 59)
    """

    independent_rows = True

    confidence: float = attrs.field(default=0.95)

    @confidence.validator
    def _check(self, _: object, value: object) -> None:
        if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
            raise ValueError(f"confidence must be in the open range (0, 1); got {value!r}.")

    def rank(self, size: float, levels: Array) -> Array:
        whole = max(1, int(size / ROUNDING))
        return np.asarray(binom.ppf(self.confidence, whole, levels) + 1) * ROUNDING * size / whole

    def guarantee(self, size: float, level: float) -> str:
        return f"at least {level:.15g} with confidence {self.confidence:g}"
