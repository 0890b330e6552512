"""How each row's probability and volume grow with the threshold on its score, −log f."""

import functools
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour.predictive import LEAST_LOGIT, REMEMBERED, Cubature, Memory, RowDensities
from quantour_plugins.regions.level_sets.rowwise import argsort_rows, interpolate_rows

KNOTS, REDUCED_KNOTS = 256, 128
# A smoothed knot's score rests on this many knots to each side.
WINDOW = 12
# Too few points lie beyond this many knots from the last for their volume to be trusted.
LAST_KNOTS = 5
# Stands in for the volume of points that are all beyond a limit.
LEAST = 1e-300
# Added to scores and logits, it makes both strictly increasing, so each can be read from the other.
RAMP = 1e-9 * np.arange(1, KNOTS + 1)


class Profiles(NamedTuple):
    """Increasing scores, with the logit of the probability and the log volume within each: (k, K).

    Beyond the last knot the logit rises as the score does, as in a normal tail.
    """

    scores: qt.Matrix
    logits: qt.Matrix
    log_volumes: qt.Matrix

    @classmethod
    def of(cls, densities: RowDensities) -> "Profiles":
        """Return the rows' profiles, from memory where they can be."""

        def compute(missing: RowDensities) -> list[qt.Matrix]:
            cubatures = missing.cubatures()
            return [row for _, cubature in cubatures for row in _knots(cubature).swapaxes(0, 1)]

        rows = np.array(densities.recall("profile", compute, REMEMBERED))
        return cls(*rows.swapaxes(0, 1).copy())

    @classmethod
    def note(cls, memory: Memory, X: qt.Matrix, cubature: Cubature) -> "Profiles":
        """Return the profiles of rows whose cubatures are at hand, and remember them."""
        knots = _knots(cubature)
        memory.keep("profile", X, list(knots.swapaxes(0, 1)), REMEMBERED)
        return cls(*knots)

    def logit(self, scores: qt.Matrix) -> qt.Matrix:
        """Return the logit of the centile at each row's scores."""
        beyond = np.maximum(scores - self.scores[:, -1:], 0)
        return interpolate_rows(scores, self.scores, self.logits) + beyond

    def score(self, logits: qt.Matrix) -> qt.Matrix:
        """Invert `logit`."""
        beyond = np.maximum(logits - self.logits[:, -1:], 0)
        return interpolate_rows(logits, self.logits, self.scores) + beyond

    def log_volume(self, logits: qt.Matrix) -> qt.Matrix:
        """Return the log volume within each row's logits, as far as the last knot."""
        return interpolate_rows(logits, self.logits, self.log_volumes)


def thresholds(
    densities: RowDensities, cutoffs: qt.Matrix, profiles: Profiles | None = None
) -> qt.Matrix:
    """Return the scores of the contours of (k, L) cutoffs: learnt, or else from the profiles."""
    if shortcut := densities.predictive.density.shortcut:
        return shortcut.contours(densities.X, cutoffs)[0]
    return (profiles or Profiles.of(densities)).score(cutoffs)


def _knots(cubature: Cubature) -> qt.Array:
    """Return the (3, k, K) profiles of k rows of weighted points."""
    from quantour_plugins.regions.level_sets.kernels import accumulate, smooth

    scores, masses, volume_factors = (
        np.require(array, float, ["C", "W"]) for array in cubature[1:4]
    )
    order = argsort_rows(scores)
    # A point stands for its probability over its density, here relative to the middle one's.
    middle = scores[np.arange(len(scores)), order[:, order.shape[1] // 2], None]
    inverse_densities = scores - middle
    np.exp(inverse_densities.clip(-600, 600, out=inverse_densities), out=inverse_densities)
    inverse_densities *= volume_factors
    ranks = _knot_ranks(order.shape[1], REDUCED_KNOTS if cubature.reduced else KNOTS)
    knots = np.empty((3, len(scores), len(ranks)))
    accumulate(order, scores, masses, inverse_densities, ranks, knots)
    np.log(knots[1:].clip(LEAST), out=knots[1:])
    if cubature.reduced:
        smooth(order, scores, ranks, _local_quadratic(), knots[1], knots[0])
    knots[:2] += RAMP[: len(ranks)]
    knots[1, :, 0] = LEAST_LOGIT
    knots[2] += middle
    return knots


@functools.lru_cache(maxsize=8)
def _knot_ranks(size: int, count: int) -> qt.Indices:
    """Return the ranks of the points that are kept as knots: every one at both ends."""
    t, kept = np.linspace(0, 1, count), min(size, count)
    return np.rint((kept - 1) * t + (size - kept) * t**2 * (3 - 2 * t)).astype(np.intp)


@functools.cache
def _local_quadratic() -> qt.Vector:
    """Return the weights with which a local quadratic fit averages evenly spaced values."""
    x = np.arange(-WINDOW, WINDOW + 1) / (WINDOW + 1)
    kernel = 1 - x**2
    weights = kernel * (kernel @ x**4 - x**2 * (kernel @ x**2))
    return weights / weights.sum()
