"""The base of regions that hold every point up to some centile."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.predictive import LEAST_LOGIT, Predictive
from quantour.repeats import map_distinct


@attrs.frozen(eq=False, repr=False, slots=False)
class CentileRegion(qt.Region):
    """The points whose centile has a logit of at most `cutoff`.

    The margin is the difference of the two, so all levels share one score and stay nested. Nothing
    is computed for a row until it is asked about, and then once for all of its copies.

    Attributes
    ----------
    predictive : Predictive
    cutoff : (L, n) array
        The logit of the level, until the region is expanded.
    X : (n, p) array
        The covariates as the density sees them.
    """

    predictive: Predictive
    cutoff: qt.Array
    X: qt.Array = qt.region_field("row")
    state_shapes = "predictive: p m, cutoff: *shape, X: *rows p"

    @abstractmethod
    def compute_logits(self, points: qt.Array) -> qt.Array:
        """Return the logit of each point's centile: (n, s, m) -> (n, s)."""

    def compute_margin(self, points: qt.Array) -> qt.Array:
        L, n, s, m = points.shape
        logits = self.compute_logits(points.swapaxes(0, 1).reshape(n, L * s, m))
        return logits.reshape(n, L, s).swapaxes(0, 1) - self.cutoff[..., None]

    def compute_expansion(self, t: qt.Array) -> Self:
        return attrs.evolve(self, cutoff=qt.raise_bound(self.cutoff, t))

    def _bounds(self, corners: qt.Array, unbounded: float) -> tuple[qt.Array, qt.Array]:
        """Return the bounds of (L, n, 2, m) corners; cutoffs this large hold everything."""
        corners[self.cutoff < LEAST_LOGIT] = [[np.inf], [-np.inf]]
        corners[self.cutoff >= unbounded] = [[-np.inf], [np.inf]]
        return corners[:, :, 0], corners[:, :, 1]

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        return attrs.evolve(self, predictive=self.predictive.marginal(outputs))

    def _measure(
        self,
        measure: Callable[..., qt.Array],
        most: int,
        directions: qt.Array | None = None,
        by_limits: bool = True,
    ) -> qt.Array:
        """Return the (L, n, ...) results of a function that maps (k, L) cutoffs to (k, L, ...).

        With `directions`, it also gets those of its rows: (k, L, m). With `by_limits`, it gets
        rows in which the same limits yield.
        """
        (n, p), L = self.X.shape, len(self.cutoff)
        given = [] if directions is None else [directions.swapaxes(0, 1).reshape(n, -1)]

        def task(rows: qt.Matrix) -> qt.Array:
            X, cutoffs, aims = np.hsplit(rows, [p, p + L])
            extra = [aims.reshape(len(rows), L, -1)] if given else []
            if not by_limits:
                return measure(self.predictive.at(X), cutoffs)[:, None]
            return self.predictive.apply(measure, X.copy(), cutoffs, *extra)[:, None]

        rows = np.hstack([self.X, self.cutoff.T, *given])
        return map_distinct(task, rows, most=most, n_jobs=self.predictive.n_jobs).swapaxes(0, 1)
