"""Thresholds and volumes that are read off a student's last layer."""

import functools
from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import IMPOSSIBLE, LEAST_LOGIT, Limits
from quantour.transforms import Transform
from quantour_plugins.densities.distilled.student import Components, Student, log_sum

# The logits at which contours are learnt. Straight lines join them.
KNOTS = np.r_[-5, -3.5, np.arange(-2.5, 3.1, 0.5), 3.75, 4.5, 5.5, 7]
# A contour's score is at least this much above that of the one before.
LEAST_STEP = 1e-6
RANDOM_UNITS, PENALTY = 64, 1e-5
LARGEST_VOLUME_ERROR = 0.1
# A picture first reaches this many standard deviations from the mean.
WINDOW = 2.8


@attrs.frozen(eq=False, slots=False)
class Readout(qt.Part):
    """A ridge regression of each row's scores and log volumes at the `KNOTS`.

    It reads the network's last layer, summaries of the row's mixture, and random units on those.

    Attributes
    ----------
    transform, limits
        The user's units, on which scores and volumes depend.
    mixing : (units, summaries) array
    steps : (2, knots, features) array
        The slopes at the first knot, and then those of the step to each next one.
    volume_error : float
        The mean absolute error of the log volumes.
    """

    transform: Transform
    limits: Limits
    mixing: qt.Matrix = attrs.field(factory=lambda: np.zeros((0, 0)))
    steps: qt.Array = attrs.field(factory=lambda: np.zeros((2, 0, 0)))
    volume_error: float = 0.0
    state_shapes = f"transform: m, limits: m, mixing: _ _ finite, steps: 2 {len(KNOTS)} _ finite"

    def fit(self, rows: Components, exact: qt.Array, rng: np.random.Generator) -> Self:
        """Learn from the (2, knots, k) scores and log volumes of some rows."""
        base, summaries = self._summaries(rows)
        mixing = rng.standard_normal((RANDOM_UNITS, len(summaries))) / np.sqrt(len(summaries))
        mixing /= summaries.std(axis=1) + 0.01
        mixing[:, 0] = rng.standard_normal(RANDOM_UNITS) - mixing[:, 1:] @ summaries[1:].mean(1)
        features = _features(rows, summaries, mixing)
        moments = features @ features.T + PENALTY * len(base) * np.eye(len(features))
        slopes = np.linalg.solve(moments, features @ (exact - base).mT).mT
        error = float(np.abs(base + slopes[1] @ features - exact[1]).mean())
        steps = np.diff(slopes, axis=1, prepend=0)
        return attrs.evolve(self, mixing=mixing, steps=steps, volume_error=error)

    @property
    def knows_volumes(self) -> bool:
        """Whether they were learnt well. They may jump where a region leaves a pile at a limit."""
        return self.volume_error <= LARGEST_VOLUME_ERROR

    def __call__(self, rows: Components) -> Iterator[qt.Matrix]:
        """Yield the scores and then the log volumes, both rising along the knots: (knots, k)."""
        base, summaries = self._summaries(rows)
        features, sums = _features(rows, summaries, self.mixing), np.tri(len(KNOTS))[:, 1:]
        for slopes in self.steps:
            steps = slopes @ features
            yield base + steps[0] + sums @ np.maximum(steps[1:], LEAST_STEP)

    @functools.cached_property
    def fitted_limits(self) -> Limits:
        """The limits on the fitted scale."""
        return self.limits.on_scale(self.transform)

    def passes(self, rows: Components, limits: Limits, Y: qt.Array) -> qt.Mask:
        """Mark the (k, s, m) values past a guessed limit that most of their row is past too."""
        free = np.zeros_like(Y, dtype=bool)
        for side, j in np.argwhere(limits.guessed):
            past = (np.less, np.greater)[side]
            yields = past(0.5, rows.cdf(j, self.fitted_limits.ends[side, j]))
            free[..., j] |= yields[:, None] & past(Y[..., j], limits.edges[side, j])
        return free

    def _summaries(self, rows: Components) -> tuple[qt.Vector, qt.Matrix]:
        """Return each row's typical score, and what tells how its scores spread: (k,), (f, k)."""
        limits, weights, means = self.fitted_limits, np.exp(rows.log_weights), rows.means.T
        edges, centres = (
            limits.edges,
            np.where(self.passes(rows, limits, means), means, limits.to_latent(means)),
        )
        stretches = self.transform.log_stretch(centres).T
        alone, together = stretches - rows.peaks, stretches - rows.log_density(centres.T)
        base = (weights * together).sum(axis=0)
        alone, together = weights * (alone - base), together - base
        together = together / np.sqrt(1 + np.square(together / 4))
        first = weights * together
        moments = [alone, first * together, first * np.square(together), weights * rows.log_weights]
        totals = [each.sum(axis=0) for each in moments] + [log_sum(-3 * together)]
        totals += [rows.cdf(j, edges[side, j]) for side, j in np.argwhere(np.isfinite(edges))]
        return base, np.vstack([rows.units[:1], *totals, np.sqrt(weights), alone, first])


@attrs.frozen(eq=False)
class LearntContours(qt.Shortcut):
    """A student's regions. Beyond the outer knots the logit moves as the score does."""

    student: Student
    readout: Readout

    def logits(self, X: qt.Matrix, Y: qt.Array) -> qt.Matrix:
        rows, transform, limits = self.student.at(X), self.readout.transform, self.readout.limits
        free = self.readout.passes(rows, limits, Y)
        Z, defined = transform.forward_where_defined(np.where(free, Y, limits.to_latent(Y)))
        with np.errstate(over="ignore"):
            scores = np.minimum(transform.log_stretch(Z).T - rows.log_density(Z.T), IMPOSSIBLE)
        logits = _interpolate(scores, next(self.readout(rows)), KNOTS[:, None])
        possible = defined & ~limits.excludes(np.where(free, limits.clip(Y), Y))
        return np.where(possible, np.maximum(logits.T, LEAST_LOGIT), IMPOSSIBLE)

    def contours(self, X: qt.Matrix, logits: qt.Matrix) -> tuple[qt.Matrix, qt.Matrix]:
        found = self.readout(self.student.at(X))
        scores, log_volumes = (_interpolate(logits.T, KNOTS[:, None], each).T for each in found)
        known = self.readout.knows_volumes & (logits <= KNOTS[-1])
        return scores, np.where(known, log_volumes, np.nan)

    def cdf(self, X: qt.Matrix, Y: qt.Matrix) -> qt.Matrix:
        rows, transform = self.student.at(X), self.readout.transform
        free = self.readout.passes(rows, self.readout.limits, Y[:, None])[:, 0]
        Z = np.where(free, transform.forward(Y), self.readout.limits.cells(Y, transform)[1])
        return np.stack([rows.cdf(j, Z[:, j]) for j in range(Z.shape[1])], axis=1)

    def window(self, X: qt.Matrix) -> qt.Array:
        rows = self.student.at(X)
        weights = np.exp(rows.log_weights)
        mean = (weights * rows.means).sum(axis=1)
        squares = np.square(rows.means - mean[:, None]) + np.square(rows.deviations)
        reach = WINDOW * np.sqrt((weights * squares).sum(axis=1))
        return self.readout.transform.inverse(np.stack([(mean - reach).T, (mean + reach).T], 1))


def _features(rows: Components, summaries: qt.Matrix, mixing: qt.Matrix) -> qt.Matrix:
    return np.vstack([rows.units, summaries, np.tanh(mixing @ summaries)])


def _interpolate(x: qt.Matrix, knots: qt.Matrix, values: qt.Matrix) -> qt.Matrix:
    """Read at (s, k) places the lines through (knots, k) points, which go on with a slope of 1."""
    inner = x.clip(knots[0], knots[-1])
    shares = ((inner - knots[:-1, None]) / (knots[1:] - knots[:-1])[:, None]).clip(0, 1)
    within = values[0] + (shares * (values[1:] - values[:-1])[:, None]).sum(axis=0)
    return within + (x - inner)
