"""Expectation-maximisation for a weighted mixture of Gaussian regressions."""

from typing import NamedTuple

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture.draws import MixtureDraws

# Added to variances: far below that of a cluster 1,000 times tighter than the rest.
FLOOR = 1e-12


class Estimate(NamedTuple):
    """A mixture, and the weighted mean log likelihood of its variables."""

    draws: MixtureDraws
    log_likelihood: float

    @property
    def n_parameters(self) -> float:
        """The number of free parameters."""
        _, M, K, G = self.draws.slopes.shape
        return M * (1 + K * (G + 1) + K * (K + 1) / 2) - 1


def maximise(
    variables: qt.Matrix,
    regressors: qt.Matrix,
    weights: qt.Vector,
    start: qt.Indices | MixtureDraws,
    n_steps: int,
    tolerance: float = 1e-4,
) -> Estimate:
    """Fit (n, K) variables on (n, G) regressors, from a label for each row or from a mixture.

    A component that falls to fewer effective rows than it has coefficients is dropped.
    """
    design, values = np.vstack([np.ones(len(variables)), regressors.T]), variables.T.copy()
    weights = weights * qt.effective_size(weights) / weights.sum()
    common = np.linalg.lstsq((design * weights) @ design.T, (design * weights) @ values.T)[0]
    if isinstance(start, MixtureDraws):
        shares, previous = _expect(start, design, values, weights)
    else:
        shares, previous = (start == np.unique(start)[:, None]) * weights, -np.inf
    for _ in range(n_steps):
        sizes = shares.sum(axis=1)
        viable = sizes >= len(design) + len(values) + 2
        viable[sizes.argmax()] = True
        draws = _regress(shares[viable], design, values, common)
        shares, value = _expect(draws, design, values, weights)
        if abs(value - previous) < tolerance:
            break
        previous = value
    moments = np.array([design[1:].mean(axis=1), design[1:].std(axis=1)])
    return Estimate(attrs.evolve(draws, regressor_moments=moments), value)


def _regress(
    shares: qt.Matrix, design: qt.Matrix, values: qt.Matrix, common: qt.Matrix
) -> MixtureDraws:
    """Fit each component to its share of the rows. Undetermined slopes stay the common ones."""
    ridge = np.diag([1e-12] + [1e-3] * (len(design) - 1))
    fits, covariances, sizes = [], [], shares.sum(axis=1)
    for share, size in zip(shares, sizes, strict=True):
        weighted = design * share
        right = weighted @ values.T + ridge @ common
        fits.append(np.linalg.solve(weighted @ design.T + ridge, right).T)
        residuals = values - np.dot(fits[-1], design)
        covariances.append((residuals * share) @ residuals.T / size + FLOOR * np.eye(len(values)))
    both = np.array([fits])
    weights = sizes[None] / sizes.sum()
    return MixtureDraws(weights, both[..., 0], both[..., 1:], np.array([covariances]))


def _expect(
    draws: MixtureDraws, design: qt.Matrix, values: qt.Matrix, weights: qt.Vector
) -> tuple[qt.Matrix, float]:
    """Share out the rows' weights among the components, and give the mean log likelihood."""
    roots = np.linalg.inv(np.linalg.cholesky(draws.covariances[0]))
    fits = np.concatenate([draws.intercepts[0, ..., None], draws.slopes[0]], axis=-1)
    logs = np.empty((len(roots), len(weights)))
    for c, root in enumerate(roots):
        white = np.dot(root, values - np.dot(fits[c], design))
        logs[c] = -0.5 * np.einsum("kn,kn->n", white, white)
    scales = np.log(np.diagonal(roots, axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
    logs += (np.log(draws.weights[0]) + scales)[:, None]
    top = logs.max(axis=0)
    shares = np.exp((logs - top).clip(-200))
    total = shares.sum(axis=0)
    return shares * (weights / total), float((top + np.log(total)) @ weights / weights.sum())


def representative_rows(weights: qt.Vector, most: int, rng: np.random.Generator) -> qt.Indices:
    """Draw up to `most` rows by weight, with as few repeats as can be, to stand for the sample."""
    size, order = min(most, round(qt.effective_size(weights))), rng.permutation(len(weights))
    ends = np.cumsum(weights[order])
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])]
