"""What a density may know of its own superlevel sets."""

from abc import ABC, abstractmethod

from quantour.arrays import Array, Matrix


class Shortcut(ABC):
    """The joint regions of a fitted `MixtureDensity`, in the user's units and without a cubature.

    X is (k, p), as the density sees it. Write the methods in plain NumPy, with no branch on the
    values in X or Y: then nothing is compiled to answer, and `export` can trace them.
    """

    @abstractmethod
    def logits(self, X: Matrix, Y: Array) -> Matrix:
        """Return the logit of the centile of s outcomes for each row: (k, s, m) -> (k, s)."""

    @abstractmethod
    def contours(self, X: Matrix, logits: Matrix) -> tuple[Matrix, Matrix]:
        """Return −log f on the contours of (k, L) logits, and the log volumes within, or NaN."""

    @abstractmethod
    def cdf(self, X: Matrix, Z: Matrix) -> Matrix:
        """Return each response's own distribution function at (k, m) points of the fitted scale."""
