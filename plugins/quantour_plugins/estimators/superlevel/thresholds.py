"""One threshold on the density for all rows."""

import numpy as np

import quantour as qt
from quantour.predictive import Predictive

LOGITS = np.linspace(-9, 14, 461)
# The training rows over which the threshold's probability is averaged.
ROWS = 512


def global_thresholds(predictive: Predictive, X: qt.Matrix, weights: qt.Vector) -> qt.Vector:
    """Return the log density above which lies each probability of `LOGITS`, averaged over rows."""
    chosen = qt.mixtures.representative_rows(weights, ROWS, qt.random_stream(predictive.seed))
    rows, counts = np.unique(X[chosen], axis=0, return_counts=True)
    parts = [(c.scores, c.masses * counts[at, None]) for at, c in predictive.at(rows).cubatures()]
    scores, masses = (np.concatenate(arrays, axis=None) for arrays in zip(*parts, strict=True))
    return -qt.weighted_quantile(scores, masses, 1 / (1 + np.exp(-LOGITS)))
