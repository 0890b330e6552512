"""From draws of a mixture regression to the mixture of the responses at each x."""

import functools

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.mixtures.draws import MixtureDraws
from quantour.mixtures.grouping import group_components
from quantour.mixtures.rows import RowMixtures
from quantour.mixtures.tails import contrasts, sharpen

# Squares of covariates within this fit in float32.
FURTHEST = 1e9


@attrs.frozen(eq=False, slots=False)
class Conditioner:
    """The components of all draws as regressions on z = (1, x), laid out for the kernel.

    They are those of `RowMixtures.regression`, with means that move with the linear covariates.
    Slopes that all components share are applied once, outside the kernel.
    """

    columns: list[int]
    constants: Vector
    whitening: Array
    regression: Array
    residual: Array
    starts: Indices
    contrast: Vector
    linear: list[int]
    shared_slopes: Matrix

    @classmethod
    def of(cls, draws: MixtureDraws, merged: bool) -> "Conditioner":
        """Prepare the draws, with the components that nearly coincide `merged` or all apart."""
        linear, (draws, shared) = list(draws.linear), draws.split_slopes()
        weights = draws.weights.ravel()
        groups = group_components(draws) if merged else np.arange(len(weights))
        order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        at = np.unravel_index(order, draws.weights.shape)
        J = len(draws.joint)
        parts = RowMixtures(
            weights[None, order], draws.intercepts[at][None], draws.covariances[at][None]
        )
        constants, whiteners, slopes, residual = (array[0] for array in parts.regression(J))
        means = np.concatenate([draws.intercepts[at][..., None], draws.slopes[at]], axis=-1)
        whitening = np.concatenate([-whiteners @ means[:, :J], whiteners], axis=-1)
        regression = slopes @ whitening
        regression[..., : means.shape[-1]] += means[:, J:]
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
        contrast: Vector = np.zeros(len(starts) - 1)
        if merged and len(draws.weights) > 1:
            contrast = contrasts(np.linalg.cholesky(residual), weights[order], starts)
        arrays = (np.moveaxis(array, 0, -1).copy() for array in (whitening, regression, residual))
        whitening, regression, residual = arrays
        return cls(
            [*draws.linear, *draws.joint],
            constants,
            whitening,
            regression,
            residual,
            starts,
            contrast,
            linear,
            shared,
        )

    def merge(self, X: Matrix) -> tuple[Array, Array, Array]:
        """Return the log weights (up to a constant), means and covariances of each row's groups."""
        shape, m = (len(X), len(self.starts) - 1), len(self.regression)
        if shape[1] == len(self.constants):
            return self.separate(X, slice(None))
        from quantour.mixtures.conditioning_kernel import condition

        logs, means, covariances = np.empty(shape), np.empty((*shape, m)), np.empty((*shape, m, m))
        Z, shifts = self._arrange(X)
        rough = Z.clip(-FURTHEST, FURTHEST).astype(np.float32)
        condition(Z, rough, *self._padded, logs, means, covariances)
        return sharpen(logs, means + shifts[:, None], covariances, self.contrast)

    def separate(self, X: Matrix, outputs: slice) -> tuple[Matrix, Array, Array]:
        """As `merge`, but for each component apart, and for some of the responses."""
        Z, shifts = self._arrange(X)
        white = np.einsum("kp,jpc->kjc", Z, self.whitening)
        logs = self.constants - np.einsum("kjc,kjc->kc", white, white).clip(max=1e300) / 2
        means = np.einsum("kp,ipc->kic", Z, self.regression[outputs]) + shifts[:, outputs, None]
        covariances = self.residual[outputs, outputs].T
        return logs, means.mT, np.broadcast_to(covariances, (len(X), *covariances.shape))

    @functools.cached_property
    def _padded(self) -> tuple[Array, Array, Array, Array, Indices]:
        """The kernel's arrays, with weightless components that fill each group's last vector."""
        from quantour.kernels import aligned_zeros
        from quantour.mixtures.conditioning_kernel import LANES

        sizes = np.diff(self.starts)
        starts = np.r_[0, np.cumsum(sizes + -sizes % LANES)]
        places = np.arange(sizes.sum()) + (starts - self.starts)[:-1].repeat(sizes)

        def pad(values: Array, kind: type) -> Array:
            spare = aligned_zeros(*values.shape[:2], starts[-1], dtype=kind)
            spare[..., places] = values
            return spare

        constants = np.full(starts[-1], -np.inf, np.float32)
        constants[places] = self.constants / np.log(2)
        whitening = pad(self.whitening / np.sqrt(np.log(4)), np.float32)
        moments = pad(self.regression, float), pad(self.residual, float)
        return constants, whitening, *moments, starts

    def _arrange(self, X: Matrix) -> tuple[Matrix, Matrix]:
        """Return z in the components' order, and what shared slopes add to the means."""
        shifts, J = (
            np.einsum("kg,vg->kv", X[:, self.linear], self.shared_slopes),
            len(self.whitening),
        )
        X = X.take(self.columns, axis=1).astype(float, copy=False)
        X[:, X.shape[1] - J :] -= shifts[:, :J]
        return np.column_stack([np.ones(len(X)), X]), shifts[:, J:]
