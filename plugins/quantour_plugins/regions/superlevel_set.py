"""The region where a density is above a threshold."""

from typing import Any, cast

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import LEAST_LOGIT, ROWS_AT_ONCE, RowDensities
from quantour.repeats import map_distinct
from quantour_plugins.regions.level_sets.axes import graded_axes
from quantour_plugins.regions.level_sets.centile_region import CentileRegion
from quantour_plugins.regions.level_sets.extent import LARGEST_SCORE, TRIES, extent
from quantour_plugins.regions.level_sets.extreme import extreme
from quantour_plugins.regions.level_sets.profile import LAST_KNOTS, Profiles, thresholds
from quantour_plugins.regions.level_sets.tracing import trace_on_axes

TRACED_POINTS = {1: 4096, 2: 384, 3: 72}
# A shortcut's arrays for this many rows stay in the processor's cache.
SHORTCUT_ROWS = 512


@attrs.frozen(eq=False, repr=False, slots=False)
class SuperlevelSet(CentileRegion):
    """The set {y: f(y | x) ≥ t}, in any number of pieces, with t a quantile of f at draws.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=2000) + [0, 300] * 1000
    >>> qt.SuperlevelQuantile(level=0.95, density="em").fit(Y).predict_region().boundary().round()
    array([[ -2.,   2.],
           [298., 302.]])
    """

    @property
    def log_threshold(self) -> qt.Array:
        """The log of t, in the user's units, for each region."""
        region = self.batched()
        limits = region._measure(thresholds, ROWS_AT_ONCE)
        return np.where(region.cutoff < LEAST_LOGIT, np.inf, -limits).reshape(self.shape)[()]

    def compute_logits(self, points: qt.Array) -> qt.Array:
        if not (shortcut := self.predictive.density.shortcut):
            return self.predictive.map(_logits, self.X, points)

        def task(X: qt.Matrix, Y: qt.Array) -> qt.Array:
            flat = Y.reshape(len(X), -1, Y.shape[-1])
            pieces = qt.batches(flat.shape[1], len(X), 4 * SHORTCUT_ROWS)
            return np.hstack([shortcut.logits(X, flat[:, at]) for at in pieces]).reshape(
                Y.shape[:-1]
            )

        return map_distinct(task, self.X, points, most=SHORTCUT_ROWS, n_jobs=self.predictive.n_jobs)

    def compute_log_volume(self) -> qt.Array:
        cases = [self.cutoff < LEAST_LOGIT, self.cutoff >= LARGEST_SCORE / 2]
        if self.predictive.density.shortcut:
            found = self._measure(_learnt_log_volumes, SHORTCUT_ROWS, by_limits=False)
        else:
            found = self._measure(_log_volumes, ROWS_AT_ONCE)
        return np.select(cases, [-np.inf, np.inf], found)

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        starts = len(self.cutoff) * TRIES * 2 * len(self.predictive.transform) ** 2
        most = 2 * SHORTCUT_ROWS if self.predictive.density.shortcut else ROWS_AT_ONCE
        return self._bounds(
            self._measure(_boxes, min(most, 1 + 2**19 // starts)), LARGEST_SCORE / 2
        )

    def compute_extreme(self, directions: qt.Array) -> qt.Array:
        points = self._measure(extreme, 1 + ROWS_AT_ONCE // len(self.cutoff), directions)
        points[self.cutoff < LEAST_LOGIT] = np.nan
        whole = qt.box_extreme(np.array([-np.inf]), np.array([np.inf]), directions)
        return np.where(self.cutoff[..., None] >= LARGEST_SCORE / 2, whole, points)

    def compute_boundary(self) -> Any:
        if not LEAST_LOGIT <= self.cutoff[0, 0] < LARGEST_SCORE / 2:
            return super().compute_boundary()
        ((_, density),) = self.predictive.at(self.X).by_limits()
        lower, upper = extent(density, self.cutoff)[0, 0]
        limit = thresholds(density, self.cutoff)[0, 0]
        Z, scores, *_ = next(density.cubatures())[1]
        inside = Z[scores <= max(limit, scores.min())]
        pad = 0.05 * (upper - lower) + 1e-9
        return trace_on_axes(
            lambda Z: density.scores_at(Z[None])[0] - limit,
            graded_axes(inside.T, lower - pad, upper + pad, 4096),
            density.predictive.outcomes,
            TRACED_POINTS[len(lower)],
        )


def _logits(densities: RowDensities, points: qt.Array) -> qt.Array:
    scores = densities.negative_log_density(points)
    return Profiles.of(densities).logit(scores.reshape(len(scores), -1)).reshape(scores.shape)


def _boxes(densities: RowDensities, cutoffs: qt.Matrix) -> qt.Array:
    return densities.predictive.box(extent(densities, cutoffs))


def _log_volumes(densities: RowDensities, cutoffs: qt.Matrix) -> qt.Matrix:
    profiles = Profiles.of(densities)
    log_volumes, limits = profiles.log_volume(cutoffs), thresholds(densities, cutoffs, profiles)
    trusted = profiles.scores[:, [-LAST_KNOTS]]
    for row, level in np.argwhere((limits > trusted + 1e-6) & (limits < LARGEST_SCORE)):
        single = densities.take(slice(row, row + 1))
        counted = _count_log_volume(single, cutoffs[row, level], limits[row, level])
        log_volumes[row, level] = max(counted, profiles.log_volumes[row, -LAST_KNOTS])
    return log_volumes


def _learnt_log_volumes(densities: RowDensities, cutoffs: qt.Matrix) -> qt.Matrix:
    predictive, X = densities.predictive, densities.X
    log_volumes = cast(qt.Shortcut, predictive.density.shortcut).contours(X, cutoffs)[1]
    unknown = np.isnan(log_volumes) & (cutoffs < LARGEST_SCORE / 2)
    if len(rows := np.flatnonzero(unknown.any(axis=1))):
        log_volumes[unknown] = predictive.apply(_log_volumes, X[rows], cutoffs[rows])[unknown[rows]]
    return log_volumes


def _count_log_volume(density: RowDensities, cutoff: float, limit: float) -> float:
    """Measure one row's set that reaches past the cubature, by even points in its box."""
    from scipy.stats import qmc

    corners = extent(density, np.array([[cutoff]]))[0, 0]
    lower, upper = corners.clip(*density.predictive.fitted_limits.edges)
    if (lower >= upper).any():
        return -np.inf
    unit = qmc.Sobol(len(lower), rng=0).random_base2(min(12 + len(lower), 18))
    Z = lower + (upper - lower) * unit
    inside = Z[density.scores_at(Z[None])[0] <= limit]
    total = np.logaddexp.reduce(density.predictive.transform.log_stretch(inside))
    return float(total + np.log(upper - lower).sum() - np.log(len(unit)))
