"""Superlevel sets that share one threshold across all rows."""

import functools
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import Predictive, RowDensities
from quantour_plugins.regions.level_sets.profile import Profiles
from quantour_plugins.regions.superlevel_set import SuperlevelSet

ROWS_AT_ONCE = 1024


@attrs.frozen(eq=False, repr=False, slots=False)
class GlobalSet(qt.Region):
    """The set {y: log f(y | x) ≥ log_threshold}, whatever its probability at x. It may be empty.

    The margin is the difference of the two, so testing a row costs one evaluation of the density.

    Attributes
    ----------
    predictive : Predictive
    log_threshold : array of ``shape``
    X : (n, p) array
        The covariates as the density sees them.

    Examples
    --------
    >>> import numpy as np, quantour as qt
    >>> Y = np.random.default_rng(0).normal(size=(5000, 2))
    >>> region = qt.SuperlevelQuantile(density="em", level_set="global").fit(Y).predict_region()
    >>> print(np.exp(region.log_threshold).round(3), round(0.1 / (2 * np.pi), 3))
    0.016 0.016
    """

    predictive: Predictive
    log_threshold: qt.Array
    X: qt.Array = qt.region_field("row")
    state_shapes = "predictive: p m, log_threshold: *shape, X: *rows p"

    def compute_margin(self, points: qt.Array) -> qt.Array:
        scores = self.predictive.map(
            RowDensities.negative_log_density, self.X, points.swapaxes(0, 1), most=ROWS_AT_ONCE
        )
        return scores.swapaxes(0, 1) + self.log_threshold[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, log_threshold=-qt.raise_bound(-self.log_threshold, t))

    def compute_bounds(self) -> tuple[qt.Array, qt.Array]:
        return self._by_centile.compute_bounds()

    def compute_log_volume(self) -> qt.Array:
        return self._by_centile.compute_log_volume()

    def compute_boundary(self) -> Any:
        return self._by_centile.compute_boundary()

    @functools.cached_property
    def _by_centile(self) -> SuperlevelSet:
        """The same sets, each described by its own probability."""
        cutoffs = self.predictive.map(_logits, self.X, -self.log_threshold.T)
        return SuperlevelSet(self.predictive, cutoffs.T, self.X, **self.labels())


def _logits(densities: RowDensities, scores: qt.Array) -> qt.Array:
    profiles, flat = Profiles.of(densities), scores.reshape(len(scores), -1)
    return np.where(flat < profiles.scores[:, :1], -np.inf, profiles.logit(flat)).reshape(
        scores.shape
    )
