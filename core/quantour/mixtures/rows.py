"""One Gaussian mixture for each query row."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.errors import SolverError
from quantour.interfaces.distributions import Distributions
from quantour.mixtures import sphere

NEGLIGIBLE = 1e-9
# A reduced mixture has at most this many components. One stays apart from its group if their
# Kullback-Leibler divergence, times the fourth root of its weight, is above the second number.
REDUCED, APART = 24, 0.35


def _for_kernels(values: Array) -> Array:
    return np.require(values, float, ["C", "W"])


@attrs.frozen(eq=False, slots=False)
class RowMixtures(Distributions):
    """A mixture of M Gaussians in m dimensions for each of k rows.

    Attributes
    ----------
    weights : (k, M) array
        Each row sums to 1. Components lighter than 1e-9 are passed over.
    means : (k, M, m) array
    covariances : (k, M, m, m) array

    Examples
    --------
    >>> rows = RowMixtures([[1.0]], [[[0.0, 0.0]]], [[[[1.0, 0.5], [0.5, 1.0]]]])
    >>> rows.condition([0], [[2.0]]).cdf(0, [[1.0]])
    array([[0.5]])
    """

    weights: Array = attrs.field(converter=_for_kernels)
    means: Array = attrs.field(converter=_for_kernels)
    covariances: Array = attrs.field(converter=_for_kernels)

    def __attrs_post_init__(self) -> None:
        # The kernels check no index.
        shapes = self.weights.shape, self.means.shape, self.covariances.shape
        if self.means.ndim != 3 or shapes[::2] != (shapes[1][:2], shapes[1] + shapes[1][2:]):
            raise ValueError(
                "weights, means and covariances must have the shapes (k, M), (k, M, m) and "
                f"(k, M, m, m); got {shapes}."
            )

    @classmethod
    def from_logs(cls, logs: Array, means: Array, covariances: Array) -> Self:
        """Build the mixtures from log weights that lack a constant in each row."""
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return cls(weights / weights.sum(axis=1, keepdims=True), means, covariances)

    def marginal(self, outputs: Sequence[int]) -> Self:
        """Return the mixtures of these responses alone, in this order."""
        kept = np.array(outputs, dtype=int)
        covariances = self.covariances[..., kept[:, None], kept]
        return type(self)(self.weights, self.means[..., kept], covariances)

    def condition(self, given: Sequence[int], values: Matrix) -> Self:
        """Return the mixtures of the other responses, given each row's (k, g) values of these."""
        others = np.delete(np.arange(self.means.shape[2]), list(given))
        joint, g = self.marginal([*given, *others]), len(given)
        logs, whiteners, slopes, covariances = joint.regression(g)
        normals = whiteners @ (np.asarray(values)[:, None] - joint.means[..., :g])[..., None]
        means = joint.means[..., g:] + (slopes @ normals)[..., 0]
        return self.from_logs(logs - np.square(normals).sum(axis=(2, 3)) / 2, means, covariances)

    def regression(self, g: int) -> tuple[Matrix, Array, Array, Array]:
        """Regress each component's other variables on its first g, y₁.

        Returns c, W, B and S. With e = W (y₁ − μ₁), the component's weight given y₁ is in
        proportion to exp(c − |e|² / 2), and the others are N(μ₂ + B e, S).
        """
        factors, whiteners, _ = self._factorised
        whiteners, rest = np.moveaxis(whiteners[:, :g, :g], 3, 1), factors[..., g:, g:]
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights).clip(-1e300)
        logs += np.log(whiteners.diagonal(axis1=2, axis2=3)).sum(axis=2)
        return logs, whiteners, factors[..., g:, :g], rest @ rest.mT

    def take(self, rows: slice | Indices) -> Self:
        part = type(self)(self.weights[rows], self.means[rows], self.covariances[rows])
        vars(part)["_factorised"] = tuple(array[rows] for array in self._factorised)
        return part

    def log_density(self, Y: Array) -> Array:
        from quantour.mixtures import kernels

        expected = (len(self.means), *Y.shape[1:2], self.means.shape[2])
        if Y.shape != expected:
            raise ValueError(f"Y must have the shape (rows, points, responses), {expected}.")
        (_, whiteners, peaks), out = self._factorised, np.empty(Y.shape[:2])
        kernels.log_density(peaks, self.means, whiteners, _for_kernels(Y.mT), out)
        return out

    def derivatives(self, rows: Indices, points: Matrix) -> tuple[Vector, Matrix, Array]:
        from quantour.mixtures import kernels

        n, m = points.shape
        out = np.empty(n), np.empty((n, m)), np.empty((n, m, m))
        kernels.derivatives(self._factorised[2], *self._quadratics, rows, points, *out)
        return out

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw independently for each row: (k, size, m)."""
        k, M, m = self.means.shape
        rows = np.arange(k)[:, None]
        # Adding the row's number makes one increasing sequence of all the cumulative weights.
        ends = (self.weights.cumsum(axis=1).clip(max=1) + rows).ravel()
        chosen = np.searchsorted(ends, rng.random((k, size)) + rows, side="right")
        chosen = chosen.clip(rows * M, rows * M + M - 1)
        draws, factors = (
            self.means.reshape(-1, m).take(chosen, 0),
            self._factorised[0].reshape(-1, m, m),
        )
        for j in range(m):
            draws += factors[..., j].take(chosen, 0) * rng.standard_normal((k, size, 1))
        return draws

    def cubature(self, size: int, seed: int = 0) -> tuple[Array, Array, Array]:
        from quantour.mixtures import cubature_kernels

        k, M, m = self.means.shape
        size, (factors, whiteners, peaks) = 2 * max(size // 2, 4 * M), self._factorised
        points, masses, logs = np.empty((k, m, size)), np.empty((k, size)), np.empty((k, size))
        # Rare components get more points than their weight, since they hold much of the volume.
        shares = self._live_weights() ** 0.75
        shares /= shares.sum(axis=1, keepdims=True)
        if np.isnan(shares).any():
            raise SolverError("The density's weights are NaN.")
        mixture = shares, self.weights, peaks, self.means, factors
        design = sphere.radii(m), sphere.directions(m, size)
        cubature_kernels.stratify(*mixture, *design, points, masses, logs)
        cubature_kernels.add_others(peaks, self.means, whiteners, points, logs)
        return points.mT, logs, masses

    def spokes(self, count: int) -> Array:
        """Return each component's mean, and `count` points 0.7 to 2.5 deviations out: (k, s, m)."""
        k, _, m = self.means.shape
        offsets = np.c_[np.zeros(m), sphere.directions(m, count) * np.linspace(0.7, 2.5, count)]
        points = self._factorised[0].swapaxes(1, 2).reshape(-1, m) @ offsets
        points += self.means.mT.reshape(-1, 1)
        return points.reshape(k, m, -1).mT

    def reduced_cubature(self, size: int, seed: int = 0) -> tuple[Array, Array, Array]:
        """Sample by importance from a reduced mixture, whose few components get long even runs.

        The components' means follow, with no probability, so that no narrow peak goes unseen.
        """
        from quantour.mixtures.cubature_kernels import add_others

        _, whiteners, peaks = self._factorised
        points, proposed, masses = self._reduced().cubature(size)
        points = np.concatenate([points.mT, self.means.mT], axis=2)
        live = self.weights > NEGLIGIBLE
        logs = np.hstack([proposed, np.where(live, peaks, peaks.max(axis=1, keepdims=True))])
        add_others(peaks, self.means, whiteners, points, logs)
        masses *= np.exp(logs[:, : masses.shape[1]] - proposed)
        masses /= masses.sum(axis=1, keepdims=True)
        return points.mT, logs, np.hstack([masses, np.zeros(live.shape)])

    def cdf(self, output: int, values: Matrix, seed: int = 0) -> Matrix:
        from scipy.special import ndtr

        means, scales = self.means[..., [output]], self.covariances[..., output, [output]] ** 0.5
        below = ndtr((np.asarray(values)[:, None] - means) / scales)
        return (self.weights[:, None] @ below)[:, 0].clip(max=1)

    def quantile(self, output: int, levels: Vector, seed: int = 0) -> Matrix:
        from scipy.special import ndtri

        from quantour.mixtures.probability_kernels import quantiles

        means, scales = self.means[..., output].copy(), self.covariances[..., output, output] ** 0.5
        out = np.empty((len(means), len(levels)))
        quantiles(self._live_weights(), means, scales, _for_kernels(levels), ndtri(levels), out)
        return out

    def cell_probabilities(self, row: int, edges: Matrix) -> Array:
        from quantour.kernels import aligned_zeros
        from quantour.mixtures.probability_kernels import add_cells

        (m, n), edges = np.diff(edges).shape, _for_kernels(edges)
        mixture = self.weights, self.means, self.covariances, self._factorised[1]
        total = aligned_zeros(n, n ** (m - 1), dtype=float)
        add_cells(*(array[row] for array in mixture), edges, total)
        return total.reshape((n,) * m).T

    def _reduced(self) -> "RowMixtures":
        """Return the mixtures in which components that are alike are merged by their moments."""
        from quantour.mixtures.reduction_kernels import label

        labels, most = np.zeros(self.weights.shape, np.intp), min(REDUCED, self.weights.shape[1])
        whole, importance = self._merged(labels, 1), self._live_weights() ** 0.25 / APART
        parts = self._log_scales(), self.means, self.covariances, self._factorised[1]
        first = whole._log_scales(), whole.means, whole._factorised[1]
        label(importance, *parts, first, most, labels)
        return self._merged(labels, most)

    def _merged(self, labels: Indices, count: int) -> "RowMixtures":
        from quantour.mixtures.reduction_kernels import merge

        k, _, m = self.means.shape
        groups = np.zeros((k, count)), np.zeros((k, count, m)), np.zeros((k, count, m, m))
        merge(labels, self._live_weights(), self.means, self.covariances, *groups)
        return RowMixtures(*groups)

    def _log_scales(self) -> Matrix:
        return self._factorised[2] - np.log(self.weights.clip(NEGLIGIBLE))

    def _live_weights(self) -> Matrix:
        return self.weights * (self.weights > NEGLIGIBLE)

    @functools.cached_property
    def _factorised(self) -> tuple[Array, Array, Matrix]:
        """The factors, whiteners and peaks, as the kernels define them."""
        from quantour.mixtures import kernels

        k, M, m = self.means.shape
        factors, whiteners = np.zeros((k, M, m, m)), np.zeros((k, m, m, M))
        kernels.factorise(self.covariances, factors, whiteners)
        peaks = np.log(self.weights.clip(NEGLIGIBLE)) - m * np.log(2 * np.pi) / 2
        for i in range(m):
            peaks += np.log(whiteners[:, i, i])
        peaks[self.weights <= NEGLIGIBLE] = kernels.LOWEST
        return factors, whiteners, peaks

    @functools.cached_property
    def _quadratics(self) -> tuple[Array, Array]:
        """The means and the precisions, with the components last."""
        whiteners = self._factorised[1]
        return self.means.mT.copy(), _for_kernels(
            np.einsum("ktic,ktjc->kijc", whiteners, whiteners)
        )
