"""The exact predictive density of a normal linear model."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import FixedMixture, MixtureDensity, MixtureDraws, RowStudents

# Each is used with both signs of its coefficients' error.
N_DRAWS = 1000
# A residual this small beside its response is only rounding.
EXACT = 1e-12


@attrs.frozen(eq=False, slots=False)
class LinearDensity(MixtureDensity):
    """The multivariate t that least squares predicts, which is exact if the errors are normal.

    With n rows, p covariates, m responses, residual cross-products S and a new row's leverage h, it
    has ν = n − p − m degrees of freedom and the scatter (1 + h) S / ν. It is also the posterior
    predictive under the flat prior. Weighted rows count as Kish's effective number of rows.

    An estimator hands it the columns as given: it selects none, and learns no transform or limit.

    Attributes
    ----------
    center_ : (p + m,) array
        The means of the covariates and the responses.
    root_ : (p + m, p + m) array
        The upper Cholesky factor of their cross-products about the means.
    size_, freedom_ : float
        n and ν.
    n_covariates_ : int

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5], [2.1, 3.9, 6.2, 7.8, 10.1]
    >>> model = qt.SuperlevelQuantile(density="linear").fit(x, y)
    >>> model.predict_quantile([3], level=0.975).round(2)
    array([6.68])
    """

    as_given = True

    center_: qt.Vector = qt.learnt()
    root_: qt.Matrix = qt.learnt()
    size_: float = qt.learnt()
    freedom_: float = qt.learnt()
    n_covariates_: int = qt.learnt()
    state_shapes = "n_covariates_: p, center_: p+m finite, root_: p+m p+m finite"

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        columns, size, p = np.hstack([X, Y]), qt.effective_size(sample_weight), X.shape[1]
        if size <= columns.shape[1]:
            raise ValueError(
                f"The rows count as {size:.1f}, but density='linear' needs more than its "
                f"{columns.shape[1]} responses and covariates."
            )
        weights = sample_weight * size / sample_weight.sum()
        center = weights @ columns / size
        root = _upper_root(np.sqrt(weights)[:, None] * (columns - center))
        if (root.diagonal() <= EXACT * np.linalg.norm(root, axis=0)).any():
            raise ValueError(
                "A column of X or Y is an exact linear function of the others, so no region fits; "
                "drop it."
            )
        freedom = size - columns.shape[1]
        return attrs.evolve(
            self, center_=center, root_=root, size_=size, freedom_=freedom, n_covariates_=p
        )

    def components(self, X: qt.Matrix) -> RowStudents:  # type: ignore[override]
        p = self.n_covariates_
        # Unlike a product of matrices, this gives a row the same bits in any batch.
        Z = np.einsum("kp,pq->kq", X - self.center_[:p], self._whitener)
        location = self.center_[p:] + np.einsum("kp,pm->km", Z, self.root_[:p, p:])
        scale = np.sqrt(1 + 1 / self.size_ + np.square(Z).sum(axis=1, keepdims=True))
        scatter = self.root_[p:, p:].T @ self.root_[p:, p:] / self.freedom_
        return RowStudents(location, scale.repeat(len(scatter), 1), scatter, self.freedom_)

    def marginal(self, outputs: Sequence[int]) -> Self:
        kept = [*range(self.n_covariates_), *(self.n_covariates_ + j for j in outputs)]
        return attrs.evolve(
            self, center_=self.center_[kept], root_=_upper_root(self.root_[:, kept])
        )

    def condition(self, given: Sequence[int]) -> Self:
        others = [j for j in range(len(self.root_) - self.n_covariates_) if j not in given]
        return attrs.evolve(
            self.marginal([*given, *others]),
            freedom_=self.freedom_ + len(given),
            n_covariates_=self.n_covariates_ + len(given),
        )

    def posterior_draws(self) -> Sequence[qt.Density]:
        return self._posterior.posterior_draws()

    def posterior_quantiles(
        self, X: qt.Matrix, output: int, levels: qt.Vector, seed: int
    ) -> qt.Array:
        return self._posterior.posterior_quantiles(X, output, levels, seed)

    def summary(self) -> str:
        return f"{self.freedom_:.4g} degrees of freedom"

    @functools.cached_property
    def _whitener(self) -> qt.Matrix:
        return np.linalg.inv(self.root_[: self.n_covariates_, : self.n_covariates_])

    @functools.cached_property
    def _posterior(self) -> FixedMixture:
        """Covariances from their inverse Wishart, and normal coefficients given each."""
        from scipy.stats import invwishart

        p, rng = self.n_covariates_, qt.random_stream(0, 7)
        root, m = self.root_[p:, p:], len(self.root_) - p
        standard = invwishart.rvs(self.freedom_ + m - 1, np.eye(m), N_DRAWS, rng).reshape(-1, m, m)
        factors = np.linalg.cholesky(standard).mT @ root
        errors = rng.standard_normal((N_DRAWS, 1, 1 + p, m)) @ factors[:, None]
        errors = np.hstack([errors, -errors]).reshape(-1, 1, 1 + p, m)
        slopes = self._whitener @ (self.root_[:p, p:] + errors[:, :, 1:])
        means = self.center_[p:] + errors[:, :, 0] / self.size_**0.5
        covariances = (factors.mT @ factors).repeat(2, axis=0)[:, None]
        parameters = means - self.center_[:p] @ slopes, slopes.mT, covariances
        return FixedMixture(
            draws_=MixtureDraws(np.ones((len(means), 1)), *parameters, (), range(p))
        )


def _upper_root(rows: qt.Matrix) -> qt.Matrix:
    """Return the upper Cholesky factor of the rows' cross-products, without forming them."""
    root = np.asarray(np.linalg.qr(rows, mode="r"))
    return root * np.copysign(1, root.diagonal())[:, None]
