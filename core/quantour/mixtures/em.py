"""Expectation-maximisation for a weighted mixture of Gaussian regressions."""

from typing import NamedTuple

import numpy as np

from quantour.arrays import Array, Indices, Mask, Matrix, Vector
from quantour.inputs.sample import effective_size, weighted_moments
from quantour.mixtures.draws import MixtureDraws
from quantour.runtime.batches import batches
from quantour.runtime.parallel import parallel_map

# Added to variances: far below that of a cluster 1,000 times tighter than the rest.
FLOOR = 1e-12
ROWS_A_TASK = 2**15


class Estimate(NamedTuple):
    """A mixture, and the weighted mean log likelihood of its variables."""

    draws: MixtureDraws
    log_likelihood: float

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        _, M, K, G = self.draws.slopes.shape
        return M * (1 + K * (G + 1) + K * (K + 1) / 2) - 1

    def criterion(self, n_rows: float) -> float:
        """Return the Bayesian information criterion, as a penalised log likelihood."""
        return float(n_rows * self.log_likelihood - self.n_parameters * np.log(n_rows) / 2)


class Regression:
    """Weighted rows of (n, K) variables and (n, G) regressors, laid out for many fits.

    It holds what a regression common to all rows leaves of the variables, so slopes that a
    component's rows do not determine stay the common ones.
    """

    def __init__(self, variables: Matrix, regressors: Matrix, weights: Vector) -> None:
        self.size = effective_size(weights)
        self.weights = weights * (self.size / weights.sum())
        self.n_variables, G = variables.shape[1], regressors.shape[1]
        self.columns = np.empty((1 + G + self.n_variables, len(weights)))
        self.columns[0], self.columns[1 : G + 1], self.columns[G + 1 :] = (
            1,
            regressors.T,
            variables.T,
        )
        rest = self.columns[1:]
        self.centre, covariance = weighted_moments(rest.T, weights)
        self.scales = np.sqrt(covariance.diagonal()[:G].clip(0))
        self.slopes = np.linalg.lstsq(covariance[:G, :G], covariance[:G, G:])[0].T
        rest -= self.centre[:, None]
        rest[G:] -= self.slopes @ rest[:G]

    @property
    def residuals(self) -> Matrix:
        """What the common regression leaves: (n, K)."""
        return self.columns[-self.n_variables :].T

    def maximise(
        self,
        start: Indices | MixtureDraws,
        n_steps: int,
        tolerance: float = 1e-4,
        n_jobs: int | None = 1,
    ) -> Estimate:
        """Fit a mixture, from a label for each row or from another mixture.

        A component that falls to fewer effective rows than it has coefficients is dropped.
        """
        from quantour.mixtures.em_kernels import regress

        d, K = len(self.columns), self.n_variables
        if isinstance(start, MixtureDraws):
            moments, value = self._expect(*self._whiten(start), n_jobs)
        else:
            moments, value = (
                np.array([self._moments(start == c) for c in np.unique(start)]),
                -np.inf,
            )
        for _ in range(n_steps):
            viable = moments[:, 0, 0] >= d + 2
            viable[moments[:, 0, 0].argmax()] = True
            moments, previous = moments[viable], value
            sizes, M = moments[:, 0, 0], len(moments)
            fits, covariances = np.empty((M, K, d - K)), np.empty((M, K, K))
            components = np.empty(M), np.empty((M, K, d))
            regress(moments, FLOOR, fits, covariances, *components)
            moments, value = self._expect(*components, n_jobs)
            if abs(value - previous) < tolerance:
                break
        origin, slopes = self.centre[:-K], fits[..., 1:] + self.slopes
        intercepts = fits[..., 0] + self.centre[-K:] - slopes @ origin
        draws = MixtureDraws(
            sizes[None] / sizes.sum(),
            intercepts[None],
            slopes[None],
            covariances[None],
            regressor_moments=np.array([origin, self.scales]),
        )
        return Estimate(draws, value)

    def _moments(self, rows: Mask) -> Matrix:
        columns = self.columns.compress(rows, axis=1)
        return (columns * self.weights[rows]) @ columns.T

    def _expect(self, peaks: Vector, whiteners: Array, n_jobs: int | None) -> tuple[Array, float]:
        """Return each component's share of the cross-products, and the mean log likelihood."""
        from quantour.mixtures.em_kernels import expect

        d, n = self.columns.shape

        def task(rows: slice) -> tuple[Array, float]:
            moments = np.zeros((len(peaks), d, d))
            data = self.columns, self.weights, rows.start, rows.stop
            return moments, expect(*data, peaks, whiteners, moments) / self.size

        if n <= ROWS_A_TASK:
            return task(slice(0, n))
        parts = parallel_map(task, batches(n, budget=ROWS_A_TASK), n_jobs)
        return np.sum([moments for moments, _ in parts], axis=0), sum(value for _, value in parts)

    def _whiten(self, draws: MixtureDraws) -> tuple[Vector, Array]:
        """Return a mixture's peaks and whiteners, as the kernels define them."""
        K, slopes = self.n_variables, draws.slopes[0]
        roots = np.linalg.inv(np.linalg.cholesky(draws.covariances[0]))
        intercepts = draws.intercepts[0] + slopes @ self.centre[:-K] - self.centre[-K:]
        fits = np.concatenate([intercepts[..., None], slopes - self.slopes], axis=-1)
        scales = np.log(roots.diagonal(axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
        return np.log(draws.weights[0]) + scales, np.concatenate([-roots @ fits, roots], axis=-1)


def representative_rows(weights: Vector, most: int, rng: np.random.Generator) -> Indices:
    """Draw up to `most` rows by weight, with as few repeats as can be, to stand for the sample."""
    size, order = min(most, round(effective_size(weights))), rng.permutation(len(weights))
    ends = np.cumsum(weights[order])
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])]
