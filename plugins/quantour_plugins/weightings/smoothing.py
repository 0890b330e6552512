"""Smoothing kernels: w = K(H⁻¹(x₀ - x)), for a bandwidth matrix H."""

import math
from abc import abstractmethod
from typing import Any, Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.weightings.bandwidths import inverse_bandwidth
from quantour_plugins.weightings.distance import DistanceWeighting
from quantour_plugins.weightings.metric import OVERREACH, learn_metric

# A Gaussian kernel ends where it has fallen by this factor.
AUTOMATIC_FALL, FIXED_FALL = 50.0, 1e9


@attrs.frozen(eq=False, slots=False)
class SmoothingKernel(DistanceWeighting):
    """A kernel with a bandwidth, which widens where data are thin if it is automatic."""

    bandwidth: Any = "auto"

    @property
    @abstractmethod
    def support(self) -> float:
        """The squared distance, in bandwidths, at which the kernel ends."""

    @abstractmethod
    def span(self, p: int) -> float:
        """Return the squared radius of the Epanechnikov kernel with this one's variance."""

    @property
    def bandwidth_(self) -> qt.Array:
        """The (p,) bandwidths in use, infinite for a column that is ignored, or their matrix."""
        if np.count_nonzero(self.metric_) > np.count_nonzero(self.metric_.diagonal()):
            return np.linalg.inv(self.metric_)
        with np.errstate(divide="ignore"):
            return 1 / self.metric_.diagonal()

    def summary_lines(self, names: qt.Names) -> dict[str, str]:
        if not self.is_automatic():
            return {}
        pairs = zip(names, self.bandwidth_, strict=True)
        widths = ", ".join(f"{name}: {h:.3g}" for name, h in pairs if h < np.inf)
        return {"bandwidth": widths or "infinite", "widened to": f"at least {self.min_rows_} rows"}

    def fit_task(self, task: qt.LocalTask) -> Self:
        X = task.sample.X
        if not self.is_automatic():
            metric = inverse_bandwidth(self.bandwidth, X.shape[1], task.covariates)
            return attrs.evolve(self, X_=X, metric_=metric)
        scales, columns, _, least = learn_metric(task)
        metric = np.diag(scales * math.sqrt(self.span(int(np.count_nonzero(scales)))))
        return attrs.evolve(self, X_=X, metric_=metric, min_rows_=least, columns_=columns)

    def reach(self, at: qt.Matrix) -> qt.Vector:
        if not self.min_rows_:
            return np.full(len(at), self.support)
        core = self.span(len(self.index.points)) / OVERREACH
        return self.index.kth_distances(at, self.min_rows_, core) * (self.support / core)


@attrs.frozen(eq=False, slots=False)
class Epanechnikov(SmoothingKernel):
    """The kernel max(1 - u'u, 0), where u is the offset from the query point in bandwidths.

    Parameters
    ----------
    bandwidth : "auto", float, list, dict or matrix
        In the covariates' units: one number, one for each column (by name, in a dict), or a
        symmetric positive definite matrix. ``"auto"`` learns one for each column on held-out
        rows, and widens it where data are thin.

    Examples
    --------
    >>> Epanechnikov(bandwidth=2).weights([[0.0], [1.0], [3.0]], [[0.0]]).toarray()
    array([[1.  , 0.75, 0.  ]])
    """

    @property
    def support(self) -> float:
        return 1.0

    def span(self, p: int) -> float:
        return 1.0

    def profile(self, shares: qt.Vector) -> qt.Vector:
        return np.subtract(1, shares, out=shares)


@attrs.frozen(eq=False, slots=False)
class GaussianKernel(SmoothingKernel):
    """The kernel exp(-u'u / 2), cut off where it falls below 1e-9.

    With the automatic bandwidth it ends sooner, at about 4 bandwidths.

    Parameters
    ----------
    bandwidth : "auto", float, list, dict or matrix
        The kernel's standard deviation, given as for `Epanechnikov`.

    Examples
    --------
    >>> GaussianKernel(bandwidth=1).weights([[0.0], [1.0], [9.0]], [[0.0]]).toarray().round(3)
    array([[1.   , 0.607, 0.   ]])
    """

    @property
    def support(self) -> float:
        if self.is_automatic():
            return self.span(int(np.count_nonzero(self.metric_))) + 2 * math.log(AUTOMATIC_FALL)
        return 2 * math.log(FIXED_FALL)

    def span(self, p: int) -> float:
        return p + 4.0

    def profile(self, shares: qt.Vector) -> qt.Vector:
        return np.exp(shares * (-self.support / 2))
