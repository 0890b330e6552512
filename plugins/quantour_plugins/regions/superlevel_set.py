"""The region where a density is above a threshold."""

import functools
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.axes import graded_axis
from quantour_plugins.regions.level_sets.centile_region import SUMMIT, CentileRegion
from quantour_plugins.regions.level_sets.extent import extent
from quantour_plugins.regions.level_sets.profile import Profile, profiles
from quantour_plugins.regions.level_sets.tracing import trace_on_axes

TRACED_POINTS = {1: 4096, 2: 384, 3: 72}
# Depths beyond this reach further than floating point does.
DEEPEST = 1e12


@attrs.frozen(eq=False, repr=False, slots=False)
class SuperlevelSet(CentileRegion[Profile]):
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
        return np.where(region.cutoff < SUMMIT, np.inf, -region._limits()).reshape(self.shape)[()]

    def compute_logits(self, points: qt.Array) -> qt.Array:
        predictive = self.predictive
        tasks = [(self.X[rows], points[rows]) for rows in qt.batches(len(points), budget=256)]
        parts = qt.parallel_map(lambda task: predictive.depth(*task), tasks, predictive.n_jobs)
        depths = np.concatenate(parts)
        for row, profile in enumerate(self._summaries()):
            depths[row] = profile.logit(depths[row])
        return depths

    def compute_log_volume(self) -> qt.Array:
        distinct, places = self._distinct()
        return distinct._log_volumes()[:, places]

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        distinct, places = self._distinct()
        lower, upper = distinct._bounds()
        return lower[:, places], upper[:, places]

    def _distinct(self) -> tuple[Self, qt.Indices]:
        """Return the distinct rows, which are few if X is categorical, and each row's place."""
        rows = np.ascontiguousarray(np.hstack([self.X, self.cutoff.T]))
        keys = rows.view(f"V{rows[0].nbytes}")[:, 0]
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        return self.take(row=first), places

    def _log_volumes(self) -> qt.Array:
        log_volume = np.empty(self.shape)
        for row, profile in enumerate(self._summaries()):
            cutoff = self.cutoff[:, row]
            log_volume[:, row] = np.interp(cutoff, profile.logits, profile.log_volumes)
            limits = profile.depth(cutoff)
            for level in np.flatnonzero(
                (limits > profile.trusted_depth + 1e-6) & (limits < DEEPEST)
            ):
                counted = self._count_log_volume(self.X[[row]], limits[level])
                least = np.interp(profile.trusted_depth, profile.depths, profile.log_volumes)
                log_volume[level, row] = max(counted, least)
        return np.select(
            [self.cutoff < SUMMIT, self.cutoff >= DEEPEST / 2], [-np.inf, np.inf], log_volume
        )

    def _bounds(self) -> tuple[qt.Array, qt.Array]:
        limits, predictive = self._limits().T.clip(max=DEEPEST), self.predictive
        # Batches large enough for NumPy to let other threads run, and small enough to share out.
        batches = qt.batches(len(limits), max(8 * len(predictive.coordinates) ** 4, 2**13))
        tasks = [(self.X[rows], limits[rows]) for rows in batches]
        boxes = qt.parallel_map(lambda task: extent(predictive, *task), tasks, predictive.n_jobs)
        lower, upper = predictive.coordinates.inverse(np.concatenate(boxes, axis=1)).swapaxes(1, 2)
        cases = [self.cutoff[..., None] < SUMMIT, self.cutoff[..., None] >= DEEPEST / 2]
        return np.select(cases, [np.inf, -np.inf], lower), np.select(
            cases, [-np.inf, np.inf], upper
        )

    def compute_boundary(self) -> Any:
        if not SUMMIT <= self.cutoff[0, 0] < DEEPEST / 2:
            return super().compute_boundary()
        predictive, limit = self.predictive, self._limits()
        lower, upper = (corner[0, 0] for corner in extent(predictive, self.X, limit))
        Z, depths, _ = predictive.cubature(self.X)
        inside, pad = Z[depths <= max(limit[0, 0], depths.min())], 0.05 * (upper - lower) + 1e-9
        sides = zip(inside.T, lower - pad, upper + pad, strict=True)
        axes = [graded_axis(*side, 4096) for side in sides]
        evaluate = predictive.density.evaluator(self.X)

        def margin(points: qt.Matrix) -> qt.Vector:
            return (predictive.depth_of(points[None], evaluate(points[None])) - limit)[0]

        return trace_on_axes(margin, axes, predictive.coordinates, TRACED_POINTS[len(axes)])

    def _limits(self) -> qt.Matrix:
        """Return the (L, n) depths of the contours."""
        pairs = zip(self._summaries(), self.cutoff.T, strict=True)
        return np.column_stack([profile.depth(cutoff) for profile, cutoff in pairs])

    def _count_log_volume(self, X: qt.Matrix, limit: float) -> float:
        """Measure a set that reaches past the draws, by even points in its box."""
        from scipy.stats import qmc

        lower, upper = (corner[0, 0] for corner in extent(self.predictive, X, np.array([[limit]])))
        unit = qmc.Sobol(len(lower), rng=0).random_base2(min(12 + len(lower), 18))
        Z = (lower + (upper - lower) * unit)[None]
        inside = self.predictive.depth_of(Z, self.predictive.density.log_density(X, Z)) <= limit
        total = np.logaddexp.reduce(self.predictive.coordinates.log_stretch(Z[inside]))
        return float(total + np.log(upper - lower).sum() - np.log(len(unit)))

    def _summarise(self, X: qt.Matrix) -> list[Profile]:
        task = functools.partial(profiles, self.predictive)
        batches = (X[rows] for rows in self.predictive.batches(X))
        done = qt.parallel_map(task, batches, self.predictive.n_jobs)
        return [profile for batch in done for profile in batch]

    def _capacity(self) -> int:
        return 4096
