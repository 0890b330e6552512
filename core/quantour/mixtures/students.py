"""One multivariate Student's t for each query row, whose regions have closed forms."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix, Vector
from quantour.interfaces.distributions import Distributions
from quantour.mixtures import sphere

# From tails that leave a variance to tails that are all but normal.
FREEDOMS = (2.5, 1000.0)
# Mixtures serve up to the first number of responses, and with enough rows up to the second.
FEW_RESPONSES, SOME_RESPONSES = 12, 32


def has_many_responses(Y: Matrix) -> bool:
    """Tell whether these rows are too wide for mixtures of unstructured covariances."""
    n, m = Y.shape
    return m > SOME_RESPONSES or (m > FEW_RESPONSES and n < 4 * m**2)


@attrs.frozen(eq=False, slots=False)
class RowStudents(Distributions):
    """The distributions of location + scale · e at k rows, where e is one multivariate t.

    It answers what `RowMixtures` does, so a `MixtureDensity` may give it as its components.

    Attributes
    ----------
    location, scale : (k, m) arrays
    scatter : (m, m) array
    freedom : float
        The degrees of freedom.

    Examples
    --------
    >>> rows = RowStudents(np.zeros((1, 2)), np.ones((1, 2)), np.array([[1, 0.5], [0.5, 1]]), 4)
    >>> rows.condition([0], [[2.0]]).cdf(0, [[1.0]])
    array([[0.5]])
    """

    location: Matrix
    scale: Matrix
    scatter: Matrix
    freedom: float

    def marginal(self, outputs: Sequence[int]) -> Self:
        """Return the distributions of these responses alone, in this order."""
        kept = list(outputs)
        scatter = self.scatter[np.ix_(kept, kept)]
        return type(self)(self.location[:, kept], self.scale[:, kept], scatter, self.freedom)

    def condition(self, given: Sequence[int], values: Matrix) -> Self:
        """Return those of the other responses, given each row's (k, g) values of these."""
        others = np.delete(np.arange(len(self.scatter)), list(given))
        known, rest = self.marginal(given), self.marginal(others.tolist())
        slopes = known.whitener @ self.scatter[np.ix_(np.array(given), others)]
        normals = (values - known.location) / known.scale @ known.whitener.T
        freedom = self.freedom + len(given)
        size = np.sqrt((self.freedom + np.square(normals).sum(axis=1, keepdims=True)) / freedom)
        location = rest.location + rest.scale * (normals @ slopes)
        return type(self)(location, rest.scale * size, rest.scatter - slopes.T @ slopes, freedom)

    def take(self, rows: slice | Indices) -> Self:
        return attrs.evolve(self, location=self.location[rows], scale=self.scale[rows])

    def log_density(self, Y: Array) -> Array:
        normals = (Y - self.location[:, None]) / self.scale[:, None] @ self.whitener.T
        with np.errstate(over="ignore"):
            return self._log_density(np.square(normals).sum(axis=2))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw independently for each row: (k, size, m)."""
        k, m = self.location.shape
        sizes = np.sqrt(self.freedom / rng.chisquare(self.freedom, (k, size, 1)))
        return self._outcomes(sizes * rng.standard_normal((k, size, m)))

    def cubature(self, size: int, seed: int = 0) -> tuple[Array, Array, Array]:
        from scipy.special import fdtri

        (k, m), half = self.location.shape, size // 2
        # Shuffled, so that a point's radius says nothing of its direction.
        shares = np.random.default_rng(0).permutation((np.arange(half) + 0.5) / half).repeat(2)
        forms = m * fdtri(m, self.freedom, shares)
        points = self._outcomes((np.sqrt(forms) * sphere.directions(m, 2 * half)).T)
        return points, self._log_density(forms), np.full((k, 2 * half), 0.5 / half)

    def cdf(self, output: int, values: Matrix, seed: int = 0) -> Matrix:
        from scipy.special import stdtr

        return stdtr(self.freedom, (values - self.location[:, [output]]) / self._spread(output))

    def quantile(self, output: int, levels: Vector, seed: int = 0) -> Matrix:
        from scipy.special import stdtrit

        return self.location[:, [output]] + self._spread(output) * stdtrit(self.freedom, levels)

    @functools.cached_property
    def whitener(self) -> Matrix:
        """The inverse of the scatter's Cholesky factor."""
        return np.linalg.inv(np.linalg.cholesky(self.scatter))

    def _spread(self, output: int) -> Matrix:
        return self.scale[:, [output]] * self.scatter[output, output] ** 0.5

    def _outcomes(self, normals: Array) -> Array:
        errors = normals @ np.linalg.cholesky(self.scatter).T
        return self.location[:, None] + self.scale[:, None] * errors

    def _log_density(self, forms: Array) -> Array:
        stretch = np.log(self.scale / self.whitener.diagonal()).sum(axis=1, keepdims=True)
        return student_log_density(forms, len(self.scatter), self.freedom) - stretch


def student_log_density(forms: Array, m: int, freedom: float) -> Array:
    """Return the log density of a standard t in m dimensions, at these squared lengths."""
    from scipy.special import gammaln

    power = (freedom + m) / 2
    constant = gammaln(power) - gammaln(freedom / 2) - m * np.log(np.pi * freedom) / 2
    return constant - power * np.log1p(forms / freedom)


def fit_tails(forms: Vector, m: int, weights: Vector | None = None) -> tuple[float, float]:
    """Return the likeliest degrees of freedom, and factor of the scale, given squared lengths."""
    from scipy.optimize import minimize

    def loss(logs: Vector) -> float:
        densities = student_log_density(forms * np.exp(-2 * logs[1]), m, np.exp(logs[0]))
        return m * logs[1] - np.average(densities, weights=weights)

    start = np.log(np.median(forms) / m + 1e-12) / 2
    bounds = [np.log(FREEDOMS), (start - 3, start + 3)]
    freedom, factor = np.exp(minimize(loss, [np.log(10), start], bounds=bounds).x)
    return float(freedom), float(factor)


def banded(covariance: Array, width: int) -> Array:
    """Return the covariances under which each response depends only on the `width` before it.

    They agree with the (..., m, m) given ones within that band, and their inverses are 0 outside.
    """
    from quantour.mixtures.band_kernel import extend_band

    extended = np.array(covariance, dtype=float, order="C")
    extend_band(extended.reshape(-1, *extended.shape[-2:]), width)
    return extended
