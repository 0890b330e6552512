"""Nearest neighbours."""

from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.weightings.distance import DistanceWeighting
from quantour_plugins.weightings.metric import learn_metric

EPSILON = np.finfo(float).eps


@attrs.frozen(eq=False, slots=False)
class KNearest(DistanceWeighting):
    """Equal weights on the k nearest rows, and on any that tie with the last of them.

    Parameters
    ----------
    k : "auto" or int
        With a number, distance is measured in the columns' standard deviations. ``"auto"`` learns
        k on held-out rows, and how much each column should count.

    Examples
    --------
    >>> KNearest(k=2).weights([[0.0], [1.0], [2.0], [5.0]], [[1.0], [4.0]]).toarray()
    array([[1., 1., 1., 0.],
           [0., 0., 1., 1.]])
    """

    k: int | str = "auto"

    @property
    def k_(self) -> int:
        """The number of neighbours in use."""
        return self.min_rows_

    def summary_lines(self, names: qt.Names) -> dict[str, str]:
        return {"k": str(self.k_)}

    def fit_task(self, task: qt.LocalTask) -> Self:
        X = task.sample.X
        if self.is_automatic():
            scales, columns, *sizes = learn_metric(task)
            metric = np.diag(scales)
            return attrs.evolve(self, X_=X, metric_=metric, min_rows_=max(sizes), columns_=columns)
        k = qt.check_count(self.k, "k (or 'auto')")
        if k > len(X):
            raise ValueError(f"k is {k}, but there are only {len(X)} rows; lower it or use 'auto'.")
        if k < task.rows_needed:
            raise ValueError(f"k is {k}, but a fit needs {task.rows_needed} rows; use k='auto'.")
        spread = np.sqrt(qt.weighted_moments(X, task.sample.weights)[1].diagonal())
        metric = np.diag(1 / np.where(spread > 0, spread, np.inf))
        return attrs.evolve(self, X_=X, metric_=metric, min_rows_=k)

    def reach(self, at: qt.Matrix) -> qt.Vector:
        # Rounding, of the data or of the sums, must not break ties.
        rounding = 4 * EPSILON * (np.abs(at) * self.metric_.diagonal()).sum(axis=1) + 1e-100
        return (np.sqrt(self.index.kth_distances(at, self.k_)) * (1 + 1e-12) + rounding) ** 2

    def profile(self, shares: qt.Vector) -> qt.Vector:
        return np.ones_like(shares)
