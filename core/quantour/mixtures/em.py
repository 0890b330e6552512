"""Expectation-maximisation for a weighted mixture of Gaussian regressions."""

from collections.abc import Callable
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
# A component of fewer rows says little of new ones, and too much of its own.
FEWEST_ROWS = 5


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
        np.concatenate([np.ones((1, len(weights))), regressors.T, variables.T], out=self.columns)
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
        prior: Callable[[Vector, Array], tuple[Vector, Array]] | None = None,
    ) -> Estimate:
        """Fit a mixture, from a label for each row or from another mixture.

        A `prior` turns the components' effective rows and covariances into their weights and
        shrunken covariances. A component with too few rows for its fit is dropped.
        """
        from quantour.mixtures.em_kernels import regress

        d, K, value = len(self.columns), self.n_variables, -np.inf
        origin, floor = self.centre[:-K], FLOOR * np.eye(K)
        if isinstance(start, MixtureDraws):
            intercepts = start.intercepts[0] + start.slopes[0] @ origin - self.centre[-K:]
            fits = np.concatenate([intercepts[..., None], start.slopes[0] - self.slopes], axis=-1)
            moments, value = self._expect(start.weights[0], fits, start.covariances[0], n_jobs)
        else:
            moments = np.array([self._moments(start == c) for c in np.unique(start)])
        for _ in range(n_steps):
            viable = moments[:, 0, 0] >= (FEWEST_ROWS if prior else max(FEWEST_ROWS, d + 2))
            viable[moments[:, 0, 0].argmax()] = True
            moments = moments[viable]
            sizes, M, previous = moments[:, 0, 0], len(moments), value
            fits, spreads = np.empty((M, K, d - K)), np.empty((M, K, K))
            regress(moments, fits, spreads)
            weights, covariances = (
                prior(sizes, spreads) if prior else (sizes / sizes.sum(), spreads + floor)
            )
            moments, value = self._expect(weights, fits, covariances, n_jobs)
            if abs(value - previous) < tolerance:
                break
        slopes, spread = fits[..., 1:] + self.slopes, np.array([origin, self.scales])
        intercepts = fits[..., 0] + self.centre[-K:] - slopes @ origin
        parameters = weights[None], intercepts[None], slopes[None], covariances[None]
        return Estimate(MixtureDraws(*parameters, regressor_moments=spread), value)

    def _moments(self, rows: Mask) -> Matrix:
        columns = self.columns.compress(rows, axis=1)
        return (columns * self.weights[rows]) @ columns.T

    def _expect(
        self, weights: Vector, fits: Array, covariances: Array, n_jobs: int | None
    ) -> tuple[Array, float]:
        """Return each component's share of the cross-products, and the mean log likelihood."""
        from quantour.mixtures.em_kernels import expect, whiten

        (d, n), (M, K, _) = self.columns.shape, fits.shape
        components = np.empty(M), np.empty((M, K, d))
        whiten(weights, fits, covariances, *components)

        def task(rows: slice) -> tuple[Array, float]:
            moments, data = np.zeros((M, d, d)), (self.columns, self.weights, rows.start, rows.stop)
            return moments, expect(*data, *components, moments) / self.size

        if n <= ROWS_A_TASK:
            return task(slice(0, n))
        parts = parallel_map(task, batches(n, budget=ROWS_A_TASK), n_jobs)
        return np.sum([moments for moments, _ in parts], axis=0), sum(value for _, value in parts)


def seed_clusters(
    points: Matrix, weights: Vector, size: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Pick rows that lie far apart, by greedy k-means++. Return them, and each row's nearest.

    Each is the best of three candidates: one alone would often leave a cluster without a row.
    """
    picks, labels = np.empty(size, dtype=int), np.zeros(len(points), dtype=int)
    columns, nearest = np.ascontiguousarray(points.T), np.full(len(points), np.inf)
    for c in range(size):
        odds = np.cumsum(weights * nearest if c else weights)
        candidates = np.searchsorted(odds, rng.random(3) * odds[-1])
        squares = ((columns[:, None] - columns[:, candidates, None]) ** 2).sum(axis=0)
        best = (np.minimum(nearest, squares) * weights).sum(axis=1).argmin()
        picks[c], labels[squares[best] < nearest] = candidates[best], c
        nearest = np.minimum(nearest, squares[best])
    return picks, labels


def representative_rows(weights: Vector, most: int, rng: np.random.Generator) -> Indices:
    """Draw up to `most` rows by weight, with as few repeats as can be, to stand for the sample."""
    size, order = min(most, round(effective_size(weights))), rng.permutation(len(weights))
    ends = np.cumsum(weights[order])
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])]
