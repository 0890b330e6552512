"""Thresholds that rise after a miss and fall after a hit."""

import functools
from typing import Any, Self

import attrs
import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit

import quantour as qt

# The step, in standard deviations of the scores at the fit.
STEP = 0.25
# So many scores are kept, each rounded to this share of their spread, so that none names its row.
REMEMBERED, ROUNDING = 500, 1 / 32
# A score is logarithmic from this share of the usual margin upwards, and ends at 1e10 of them.
LEAST, LARGEST_SCORE = 1e-6, 37.5


@attrs.frozen(eq=False, slots=False)
class Tracker(qt.Part):
    """q ← q + step · (miss − (1 − level)) for each level, on the log scale of a margin.

    Attributes
    ----------
    levels, states : (L,) arrays
        The levels, and their q.
    floor, unit : float
        A margin's score is asinh((margin − floor) / unit).
    scores : array
        The latest, rounded, from which other levels are interpolated.
    """

    levels: qt.Vector
    states: qt.Vector
    step: float
    floor: float
    unit: float
    scores: qt.Vector
    state_shapes = "levels: L, states: L, scores: _"

    @classmethod
    def start(cls, margins: qt.Vector, levels: qt.Vector, rows_at_once: float = 1.0) -> Self:
        """Start from the quantiles of margins out of sample. Rows of one date share a step."""
        margins = margins.clip(max=margins.max(where=margins < 1e100, initial=margins.min()))
        least, high = np.quantile(margins, [0, 0.9])
        # A margin in the unit of the region's own size makes it vanish at −1.
        floor = -1.0 if least >= -1 else 2 * least - high
        blank = cls(levels, levels, 0.0, float(floor), LEAST * float(high - floor or 1), margins)
        scores = blank.score(margins)
        spread = np.ptp(np.quantile(scores, [0.5, 0.84])) or scores.std() or 1
        states, step = np.quantile(scores, levels), STEP * float(spread) / rows_at_once
        tracker = attrs.evolve(blank, states=states, step=step)
        return attrs.evolve(tracker, scores=tracker._rounded(scores[-REMEMBERED:]))

    @functools.cached_property
    def thresholds(self) -> qt.Vector:
        """The largest margins inside, from the nearest states that rise with the level."""
        states = self.states
        if len(states) > 1:
            order = np.argsort(self.levels)
            states = isotonic_regression(states[order]).x[np.argsort(order)]
        return self.margin(states)

    def learn(self, margin: float, issued: qt.Vector) -> Self:
        """Judge an outcome's margin against the thresholds that were issued for it."""
        states = self.states + self.step * ((margin > issued) - (1 - self.levels))
        scores = np.append(self.scores[1 - REMEMBERED :], self._rounded(self.score(margin)))
        return type(self)(self.levels, states, self.step, self.floor, self.unit, scores)

    def score(self, margins: Any) -> qt.Array:
        """Return margins on the scale of the states."""
        return np.arcsinh((np.minimum(margins, 1e100) - self.floor) / self.unit)

    def margin(self, scores: qt.Array) -> qt.Array:
        """Invert `score`, up to a margin that keeps any region finite."""
        return self.floor + self.unit * np.sinh(scores.clip(-LARGEST_SCORE, LARGEST_SCORE))

    def centile(self, margin: float) -> float:
        """Return the least level whose threshold holds a margin."""
        return float(expit(np.interp(self.score(margin), *self._table())))

    def thresholds_at(self, levels: qt.Vector) -> qt.Vector:
        """Invert `centile`."""
        return self.margin(np.interp(logit(levels), *self._table()[::-1]))

    def _rounded(self, scores: qt.Array) -> qt.Array:
        grid = ROUNDING * self.step / STEP
        return grid * np.round(scores / grid)

    def _table(self) -> tuple[qt.Vector, qt.Vector]:
        """Return the latest scores' distribution, as logits, moved to pass through the levels."""
        n, order = len(self.scores), np.argsort(self.levels)
        scores, logits = np.sort(self.scores), logit((np.arange(n) + 0.5) / n)
        # Logistic tails, which reach any score.
        far = 4 * LARGEST_SCORE * np.array([1, 2 * STEP / self.step])
        knots = np.array([scores, logits])
        knots = np.column_stack([knots[:, 0] - far, knots, knots[:, -1] + far])
        knots[0] += 1e-12 * np.arange(n + 2)
        tracked = self.score(self.thresholds[order]) + 1e-12 * np.arange(len(order))
        anchors, scores = np.interp(tracked, *knots), np.union1d(knots[0], tracked)
        logits = np.interp(scores, *knots)
        return scores, logits + np.interp(logits, anchors, logit(self.levels[order]) - anchors)
