"""Regressions that learn from one row at a time, and slowly forget."""

from typing import Self

import attrs
import numpy as np

import quantour as qt

# The share of its weight that the past keeps at each row.
KEEP = 0.998
PENALTIES, ROWS_BETWEEN_SOLVES = (1.0, 30.0), 8


@attrs.frozen(eq=False)
class Newton(qt.Part):
    """Recursive maximum likelihood: one step of Fisher scoring for each row."""

    coefficients: qt.Vector
    information: qt.Matrix
    prior: float
    state_shapes = "coefficients: k, information: k k"

    @classmethod
    def start(cls, size: int, prior: float) -> Self:
        """Start from zero, with this much information, which also stays as a floor."""
        return cls(np.zeros(size), np.zeros((size, size)), prior)

    def step(self, gradient: qt.Vector, information: qt.Matrix) -> Self:
        """Learn from a row's gradient and expected information."""
        from scipy.linalg.lapack import dposv

        information = KEEP * self.information + information
        # In proportion as well, so that no feature is too large for the floor to count.
        floor = np.diag(self.prior + 1e-9 * information.diagonal())
        step = dposv(information + floor, gradient)[1]
        return type(self)(self.coefficients + step, information, self.prior)


@attrs.frozen(eq=False)
class Ridge(qt.Part):
    """Ridge regressions of q targets on p features, one for each penalty.

    Attributes
    ----------
    mean : (p + q,) array
    products : (p, p + q) array
        Weighted sums of the centred features times the centred features and targets.
    slopes : (penalties, p, q) array
    """

    mean: qt.Vector
    products: qt.Matrix
    slopes: qt.Array
    weight: float = 0.0
    n_rows: int = 0
    state_shapes = f"mean: p+q, products: p p+q, slopes: {len(PENALTIES)} p q"

    @classmethod
    def start(cls, p: int, q: int) -> Self:
        """Return one that predicts zero."""
        return cls(np.zeros(p + q), np.zeros((p, p + q)), np.zeros((len(PENALTIES), p, q)))

    def step(self, row: qt.Vector, weight: float) -> Self:
        """Learn from a row of features and targets."""
        p, gap, total = len(self.products), row - self.mean, KEEP * self.weight + weight
        products = (weight * (1 - weight / total) * gap[:p, None]) * gap
        products += KEEP * self.products
        slopes = self.slopes
        if (self.n_rows + 1) % ROWS_BETWEEN_SOLVES == 0:
            gram, cross = np.hsplit(products, [p])
            floors = np.add.outer(PENALTIES, 1e-9 * gram.diagonal())[:, None] * np.eye(p)
            slopes = np.linalg.solve(gram + floors, cross)
        mean = self.mean + weight / total * gap
        return type(self)(mean, products, slopes, total, self.n_rows + 1)
