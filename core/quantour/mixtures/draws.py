"""The parameters of a Gaussian mixture regression."""

from collections.abc import Sequence

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, unbroadcast
from quantour.part import Part


def _columns(positions: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(int, positions))


@attrs.frozen(eq=False)
class MixtureDraws(Part):
    """D draws of a mixture of M Gaussian regressions. A point estimate has D = 1.

    The K variables are the joint covariates followed by the responses. In component c they are
    normal with mean ``intercepts[d, c] + slopes[d, c] @ x[linear]``.

    Attributes
    ----------
    weights : (D, M) array
        Each row sums to 1. Zeros are allowed.
    intercepts : (D, M, K) array
    slopes : (D, M, K, G) array
    covariances : (D, M, K, K) array
    joint : tuple of int
        The columns of X that are the first variables.
    linear : tuple of int
        The other G columns of X, the regressors.
    regressor_moments : (2, G) array, optional
        Their means and standard deviations, if not 0 and 1. Components that agree over that range
        are merged.
    """

    weights: Array
    intercepts: Array
    slopes: Array
    covariances: Array
    joint: tuple[int, ...] = attrs.field(default=(), converter=_columns)
    linear: tuple[int, ...] = attrs.field(default=(), converter=_columns)
    regressor_moments: Matrix | None = None
    state_shapes = (
        "weights: D M finite, intercepts: D M J+m finite, slopes: D M J+m G finite, "
        "covariances: D M J+m J+m finite, joint: [J] < p, linear: [G] < p, "
        "regressor_moments: 2 G"
    )

    @property
    def n_responses(self) -> int:
        """The number of variables that are not covariates."""
        return self.intercepts.shape[-1] - len(self.joint)

    def take(self, draws: slice | Indices) -> "MixtureDraws":
        """Return some of the draws."""
        arrays = (self.weights, self.intercepts, self.slopes, self.covariances)
        weights, intercepts, slopes, covariances = (array[draws] for array in arrays)
        return attrs.evolve(
            self, weights=weights, intercepts=intercepts, slopes=slopes, covariances=covariances
        )

    def split_slopes(self) -> tuple["MixtureDraws", Matrix]:
        """Take out the (K, G) slopes if all components share them, as kernels do; else zeros."""
        first = self.slopes[0, 0]
        if (unbroadcast(self.slopes) != first).any():
            return self, np.zeros(first.shape)
        flat = attrs.evolve(self, slopes=self.slopes[..., :0], linear=(), regressor_moments=None)
        return flat, first

    def marginal(self, outputs: Sequence[int]) -> "MixtureDraws":
        """Keep these responses, in this order."""
        first = len(self.joint)
        kept = np.array([*range(first), *(first + j for j in outputs)])
        return attrs.evolve(
            self,
            intercepts=self.intercepts[:, :, kept],
            slopes=self.slopes[:, :, kept],
            covariances=self.covariances[:, :, kept[:, None], kept],
        )

    def condition(self, given: Sequence[int]) -> "MixtureDraws":
        """Turn these responses into joint covariates, read from further columns of X."""
        others = [j for j in range(self.n_responses) if j not in given]
        width = len(self.joint) + len(self.linear)
        joint = (*self.joint, *range(width, width + len(given)))
        return attrs.evolve(self.marginal([*given, *others]), joint=joint)

    def state_sizes(self) -> dict[str, int]:
        return {"p": len(self.joint) + len(self.linear)}
