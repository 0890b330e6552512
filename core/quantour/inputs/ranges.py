"""Where the training covariates lie."""

from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix
from quantour.inputs.sample import DEPENDENT
from quantour.part import Part
from quantour.runtime.batches import column_blocks


@attrs.frozen(eq=False)
class CovariateRange(Part):
    """Where the training covariates lie: within their ranges and a Mahalanobis distance, `reach`.

    The second test catches a query whose values are each ordinary but never occur together.
    A column whose row of `whitener` is 0 plays no part in either.
    """

    lower: Array
    upper: Array
    center: Array
    whitener: Matrix
    reach: float = np.inf
    state_shapes = "lower: w, upper: w, center: w, whitener: w _"

    @classmethod
    def of(cls, X: Matrix, columns: Indices, center: Array, covariance: Matrix) -> Self:
        """Learn from some `columns` of the rows, given their moments."""
        scales = np.sqrt(covariance.diagonal().clip(0))
        scales[scales == 0] = 1
        variances, axes = np.linalg.eigh(covariance / scales / scales[:, None])
        whitener = np.zeros((X.shape[1], len(columns)))
        whitener[columns] = axes / np.sqrt(variances.clip(100 * DEPENDENT)) / scales[:, None]
        means = center if len(columns) == X.shape[1] else X.mean(axis=0)
        means[columns] = center
        return cls(X[0], X[0], means, whitener, 0.0).including(X)

    def including(self, X: Matrix) -> Self:
        """Return the range that holds these rows too."""
        lower, upper, reach = self.lower, self.upper, 0.0
        for _, block in column_blocks(X):
            lower, upper = np.minimum(lower, block.min(1)), np.maximum(upper, block.max(1))
            reach = max(reach, float(_distances(block, self.center, self.whitener).max()))
        return attrs.evolve(
            self, lower=lower, upper=upper, reach=max(self.reach, _rounded_up(reach))
        )

    def excludes(self, X: Matrix) -> Mask:
        outside = np.empty(len(X), dtype=bool)
        for rows, block in column_blocks(X):
            outside[rows] = self.excludes_columns(block)
        return outside

    def excludes_columns(self, block: Matrix) -> Any:
        """Do as `excludes` does, with the rows last."""
        used = self.whitener.any(axis=1)
        lower, upper = np.where(used, [self.lower, self.upper], [[-np.inf], [np.inf]])[..., None]
        beyond = ((block < lower) | (block > upper)).any(axis=0)
        return beyond | (_distances(block, self.center, self.whitener) > self.reach)

    def two_valued(self, X: Matrix) -> Mask:
        """Mark the columns that hold only the ends of their ranges."""
        marks = np.ones(X.shape[1], dtype=bool)
        for _, block in column_blocks(X):
            marks &= ((block == self.lower[:, None]) | (block == self.upper[:, None])).all(axis=1)
            if not marks.any():
                break
        return marks


def _rounded_up(reach: float) -> float:
    """Keep about two digits. The exact distance would name the furthest row."""
    fraction, exponent = np.frexp(reach * (1 + 1e-6))
    return float(np.ldexp(np.ceil(32 * fraction) / 32, exponent))


def _distances(block: Matrix, center: Array, whitener: Matrix) -> Array:
    white = whitener.T @ (block - center[:, None])
    return np.einsum("ij,ij->j", white, white)
