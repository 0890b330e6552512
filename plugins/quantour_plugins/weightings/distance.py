"""Weightings that fall with the distance from the query point."""

import functools
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np
from scipy.sparse import csr_array

import quantour as qt
from quantour_plugins.weightings.tuned import TunedWeighting

if TYPE_CHECKING:
    from quantour_plugins.weightings.index import Index

WIDENING = 3


@attrs.frozen(eq=False, slots=False)
class DistanceWeighting(TunedWeighting):
    """Windows that are balls in a metric, found with a spatial index.

    Attributes
    ----------
    X_ : (n, p) array
    metric_ : (p, p) array
        The distance from a to b is the length of ``(a - b) @ metric_``.
    min_rows_ : int
        Every window holds at least this many rows; 0 for a bandwidth that the user fixed.
    """

    X_: qt.Matrix = qt.learnt()
    metric_: qt.Matrix = qt.learnt()
    min_rows_: int = qt.learnt(0)
    state_version = 3
    state_shapes = "X_: n p finite, metric_: p p finite"

    @abstractmethod
    def reach(self, at: qt.Matrix) -> qt.Vector:
        """Return the squared radius of each point's window."""

    @abstractmethod
    def profile(self, shares: qt.Vector) -> qt.Vector:
        """Return the weights at squared distances that are given as shares of the reach."""

    @functools.cached_property
    def index(self) -> "Index":
        """The index of the training rows, which is quicker to rebuild than to store."""
        from quantour_plugins.weightings.index import Index

        return Index(self.X_, self.metric_)

    def weights(self, X: qt.Matrix, at: qt.Matrix) -> csr_array:
        fitted = self._over(X)
        at = qt.check_numbers(at, "at", tuple(range(fitted.X_.shape[1])))[0]
        windows = fitted.index.within(at, fitted.reach(at))
        windows.data = fitted.profile(windows.data)
        return windows

    def costs(self, X: qt.Matrix, at: qt.Matrix) -> qt.Indices:
        fitted = self._over(X)
        return fitted.index.count(at, fitted.reach(at))

    def widened(self) -> Self | None:
        if not self.is_automatic() or self.min_rows_ >= len(self.X_):
            return None
        wider = attrs.evolve(self, min_rows_=min(len(self.X_), WIDENING * self.min_rows_))
        vars(wider)["index"] = self.index
        return wider

    def _over(self, X: qt.Matrix) -> Self:
        """Return this weighting with `X` as its training rows."""
        if X is self.X_:
            return self
        X = qt.check_numbers(X, "X")[0]
        if np.array_equal(X, self.X_):
            return self
        if self.X_ is not None and X.shape[1] == self.X_.shape[1]:
            return attrs.evolve(self, X_=X)
        if self.is_automatic():
            raise self.unfitted()
        return self.fit_task(qt.LocalTask(qt.Sample(X, X[:, :0], np.ones(len(X)), ())))

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        # Version 2 saved these constants.
        return {k: v for k, v in state.items() if k not in ("widening_", "room_", "falls_")}
