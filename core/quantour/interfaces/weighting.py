"""The interface of weightings: which training rows speak for a query point."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Indices, Matrix, Vector
from quantour.inputs.covariates import Covariates
from quantour.inputs.sample import Sample, effective_size
from quantour.inputs.tables import Names
from quantour.part import Part

# With fewer, a check-loss fit follows its own rows too closely.
ROWS_PER_PARAMETER = 7


@attrs.frozen(eq=False)
class LocalTask:
    """The local fits that a weighting is to serve.

    Attributes
    ----------
    sample : Sample
    covariates : Covariates or None
        How the sample's covariates derive from the user's columns; None if they are the same.
    degree : int
        0 for local constant fits, 1 for local linear ones.
    rows_needed : int
        The fewest rows that a window can be fitted from.
    level : float
        The highest level.
    """

    sample: Sample
    covariates: Covariates | None = None
    degree: int = 0
    rows_needed: int = 1
    level: float = 0.9

    @staticmethod
    def n_parameters(m: int, p: int) -> int:
        """Return about the number of parameters of an ellipsoid with slopes in p covariates."""
        return (m + 1) * (m + 2) // 2 + (m + 1) * p

    @property
    def smallest_window(self) -> int:
        """The fewest rows that a tuned window should hold; unequal weights call for more."""
        (n, m), p = self.sample.Y.shape, self.sample.X.shape[1]
        parameters = max(
            self.n_parameters(m, p * self.degree), 0 if self.degree else self.rows_needed
        )
        rows = ROWS_PER_PARAMETER * parameters * n / effective_size(self.sample.weights)
        return min(n, math.ceil(round(rows, 6)))

    def on(self, columns: Indices) -> Self:
        """Return the task with only these covariates."""
        if len(columns) == self.sample.X.shape[1]:
            return self
        sample = attrs.evolve(self.sample, X=self.sample.X.take(columns, axis=1))
        return attrs.evolve(self, sample=sample, covariates=None)


class Weighting(Part, ABC):
    """Weights of the training rows around query points. A subclass need only write `weights`.

    It learns in `fit`, or in `fit_task` if it must know more. Each other method answers one
    question, and has a default that is always safe.

    Examples
    --------
    >>> @attrs.frozen
    ... class Within(Weighting):
    ...     radius: float = 1.0
    ...
    ...     def weights(self, X, at):
    ...         return np.linalg.norm(at[:, None] - X, axis=-1) <= self.radius
    >>> Within().weights(np.array([[0.0], [2.0]]), np.array([[0.5]]))
    array([[ True, False]])
    """

    kind = "weighting"

    @abstractmethod
    def weights(self, X: Matrix, at: Matrix) -> Any:
        """Weigh the n training rows for k query points: (n, p), (k, p) -> (k, n).

        The result is non-negative, on any scale, and dense or ``scipy.sparse``.
        """

    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector | None = None) -> Self:
        """Return a copy that holds whatever is learnt from the training data."""
        return self

    def fit_task(self, task: LocalTask) -> Self:
        """As `fit`, for a weighting that tunes itself to the fits. `LocalQuantile` calls this."""
        return self.fit(task.sample.X, task.sample.Y, task.sample.weights)

    def offsets(self, X: Matrix, at: Matrix) -> Matrix:
        """Return where each row lies, seen from its query point: (N, p), (N, p) -> (N, p).

        A local linear fit regresses on these. For an angle, give the shorter way round.
        """
        return X - at

    def costs(self, X: Matrix, at: Matrix) -> Indices:
        """Return about how many numbers `weights` holds for each point, to size batches by."""
        return np.full(len(at), X.size)

    def used_columns(self) -> Indices | None:
        """Return the covariates that matter; None means all.

        The weights must not depend on the others, and local linear fits have no slopes in them.
        """
        return None

    def is_automatic(self) -> bool:
        """Tell whether the windows' size is left to the data, which ``adaptive="auto"`` asks."""
        return False

    def summary_lines(self, names: Names) -> dict[str, str]:
        """Return what was learnt, as text by label; `names` are those of the p covariates."""
        return {}

    def widened(self) -> Self | None:
        """Return a wider copy for the windows that cannot be fitted, or None to refuse them."""
        return None
