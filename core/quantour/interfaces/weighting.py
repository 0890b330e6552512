"""The interface of weightings: which training rows speak for a query point."""

from abc import ABC, abstractmethod
from typing import Any, Self

from quantour.arrays import Matrix, Vector
from quantour.interfaces.part import Part


class Weighting(Part, ABC):
    """Weights of the training rows around query points."""

    kind = "weighting"

    @abstractmethod
    def weights(self, X: Matrix, at: Matrix) -> Any:
        """Weigh the n training rows for k query points: (n, p), (k, p) -> (k, n).

        The result is non-negative, on any scale, and dense or ``scipy.sparse``.
        """

    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector | None = None) -> Self:
        """Return a copy that holds whatever is learnt from the training data."""
        return self
