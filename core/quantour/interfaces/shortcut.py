"""Answers in plain NumPy, which need no compiler and can be exported."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from quantour.arrays import Array, Matrix, Vector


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
    def cdf(self, X: Matrix, Y: Matrix) -> Matrix:
        """Return each response's own P(Y ≤ y) at (k, m) outcomes."""

    @abstractmethod
    def window(self, X: Matrix) -> Array:
        """Return the (k, 2, m) corners of a box that holds most of each row."""


class Verdict(NamedTuple):
    """What an exported model says of n outcomes.

    Attributes
    ----------
    margins : (L, n) array
        Those of the fitted levels' regions; NaN where the covariates are impossible.
    window : (n, 2, m) array
        The corners of a first frame for a picture of the regions.
    centile, own_centiles : (n,) and (n, m) arrays, optional
    """

    margins: Matrix
    window: Array
    centile: Vector | None = None
    own_centiles: Matrix | None = None
