"""Boxes whose sides move along the responses' quantiles."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE
from quantour_plugins.regions.polytopes import Box


@attrs.frozen(eq=False, repr=False, kw_only=True)
class QuantileBox(Box):
    """A `Box` that gives every response the same probability, and keeps to that as it expands.

    A value's *score* is s if it is on the edge of an interval of probability 2 Φ(s) − 1. A point's
    margin is its greatest score less `cutoff`.

    Attributes
    ----------
    scores : (K,) array
        Increasing.
    sides : (n, K, 2, m) array
        Minus the lower limit, and the upper limit, at each of those scores; infinite if open.
    cutoff : array of ``shape``
    """

    scores: qt.Vector = qt.region_field()
    sides: qt.Array = qt.region_field("row")
    cutoff: qt.Array
    state_shapes = "scores: K, sides: *rows K 2 m, cutoff: *shape"

    @classmethod
    def of(cls, scores: qt.Vector, sides: qt.Array, cutoff: qt.Matrix, **labels: Any) -> Self:
        """Return the (L, n) boxes at these cutoffs."""
        k, rows = scores.searchsorted(cutoff).clip(1, len(scores) - 1), np.arange(len(sides))
        share = ((cutoff - scores[k - 1]) / (scores[k] - scores[k - 1]))[..., None, None]
        inner, outer = sides[rows, k - 1], sides[rows, k]
        with np.errstate(invalid="ignore"):
            reach = np.where(inner == outer, inner, inner + share * (outer - inner))
        reach[cutoff < scores[0]], reach[cutoff >= IMPOSSIBLE / 2] = -np.inf, np.inf
        lower, upper = -reach[..., 0, :], reach[..., 1, :]
        return cls(lower, upper, scores=scores, sides=sides, cutoff=cutoff, **labels)

    def compute_margin(self, points: qt.Array) -> qt.Array:
        return self.response_scores(points).max(axis=-1) - self.cutoff[..., None]

    def response_scores(self, points: qt.Array) -> qt.Array:
        """Return the score of each value of (L, n, k, m) points; a gap gets the least."""
        values = points[..., None, :] * [[-1], [1]]
        passed = np.zeros(np.broadcast_shapes(values.shape, self.sides[:, :1].shape), np.int16)
        for knots in self.sides.swapaxes(0, 1):
            passed += values > knots[:, None]
        k = passed.clip(1, len(self.scores) - 1)
        inner, outer = (np.take_along_axis(self.sides[None], at, axis=2) for at in (k - 1, k))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            share = (values - inner) / (outer - inner)
            found = self.scores[k - 1] + share * np.diff(self.scores)[k - 1]
        return np.where(passed > 0, found.clip(max=IMPOSSIBLE), self.scores[0]).max(axis=-2)

    def compute_expansion(self, t: qt.Array) -> Self:
        return self.of(self.scores, self.sides, qt.raise_bound(self.cutoff, t), **self.labels())

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return self.of(self.scores, self.sides[..., list(outputs)], self.cutoff, **self.labels())
