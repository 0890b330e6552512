"""One threshold on the density for all rows."""

from typing import NamedTuple, Self

import numpy as np

import quantour as qt
from quantour.predictive import Predictive

LOGITS = np.linspace(-9, 14, 461)
# The training rows over which the threshold's probability is averaged.
ROWS = 512


class GlobalThresholds(NamedTuple):
    """The log density above which lies each probability of `LOGITS`, averaged over the rows."""

    log_densities: qt.Vector

    @classmethod
    def of(cls, predictive: Predictive, X: qt.Matrix, weights: qt.Vector) -> Self:
        """Find them from the training rows."""
        chosen = qt.mixtures.representative_rows(weights, ROWS, qt.random_stream(predictive.seed))
        rows, counts = np.unique(X[chosen], axis=0, return_counts=True)
        parts = [
            (c.scores, c.masses * counts[at, None]) for at, c in predictive.at(rows).cubatures()
        ]
        scores, masses = (np.concatenate(arrays, axis=None) for arrays in zip(*parts, strict=True))
        return cls(-qt.weighted_quantile(scores, masses, 1 / (1 + np.exp(-LOGITS))))

    def at(self, logits: qt.Array) -> qt.Array:
        """Return the thresholds at the logits of some levels."""
        known = LOGITS[: len(self.log_densities)]
        if logits.size and not known[0] <= logits.min() <= logits.max() <= known[-1]:
            raise ValueError(
                f"With level_set='global' a level must be between {np.exp(known[0]):.2g} and "
                f"1 - {np.exp(-known[-1]):.2g}."
            )
        return np.interp(logits, known, self.log_densities)

    def logits(self, margins: qt.Vector) -> qt.Vector:
        """Return the logits of the centiles of points with these margins at level 0.5."""
        known, table = LOGITS[: len(self.log_densities)], self.at(np.zeros(1)) - self.log_densities
        return np.interp(margins, table, known, -np.inf, np.inf)
