"""The additive density."""

import functools
import itertools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import FEW_RESPONSES, MixtureDensity, RowMixtures
from quantour_plugins.densities.additive.basis import AdditiveBasis
from quantour_plugins.densities.gibbs import GibbsMixture
from quantour_plugins.densities.sample_density import SampleDensity

# Each error of the coefficients is added and subtracted, which makes twice as many draws.
N_ERRORS = 200
RESIDUALS = GibbsMixture(n_components=8, n_burn=200, n_draws=100, thin=2, n_chains=2)
NO_COVARIATES = np.empty((1, 0))


@attrs.frozen(eq=False, slots=False)
class AdditiveDensity(SampleDensity, MixtureDensity):
    """Smooth curves for location, scale and correlation, and one density for what they leave.

    y = μ(x) + diag σ(x) L(x) e, where L L' is a correlation matrix. Each μ, log σ and Fisher's z of
    a partial correlation is a sum of penalised splines, with smoothing chosen from the data.
    Beyond a covariate's range the location runs on straight, and the others stay as they were.

    Parameters
    ----------
    residuals : "auto", str or Density
        The density of e, which gets no covariates. "auto" is a short run of `GibbsMixture`.
    random_state : int, optional
        By default, that of the estimator.

    Attributes
    ----------
    coefficients_ : (C, K) array
        On the columns of ``basis_``: each location, each log scale, then each pair of responses.
    errors_ : (D, C, K) array
        Draws of their errors, which allow for weights and groups.
    residuals_ : Density

    Examples
    --------
    >>> children = qt.datasets.children()
    >>> model = qt.SuperlevelQuantile(density="additive")
    >>> model = model.fit(children[["age", "sex"]], children[["height", "weight"]])
    >>> model.predict_quantile({"age": [4, 16], "sex": ["girl"] * 2}, "height", 0.5).round(-1)
    array([100., 160.])
    """

    allows_for_groups = True

    residuals: str | qt.Density = "auto"
    random_state: int | None = None
    basis_: AdditiveBasis = qt.learnt()
    coefficients_: qt.Matrix = qt.learnt()
    errors_: qt.Array = qt.learnt()
    residuals_: qt.Density = qt.learnt()
    state_shapes = "basis_: p K, coefficients_: C K finite, errors_: D C K finite, residuals_: m"

    def fit_sample(self, sample: qt.Sample) -> Self:
        from quantour_plugins.densities.additive.curves import Design, fit_curves

        if len(sample.names) > FEW_RESPONSES:
            raise ValueError(
                f"Y has {len(sample.names)} responses, but density='additive' has a curve for "
                f"each pair, and takes up to {FEW_RESPONSES}; use density='stacked'."
            )
        seed, basis = qt.check_seed(self.random_state), AdditiveBasis.of(sample.X)
        design = Design(basis.columns(sample.X), basis.terms, sample)
        curves, E = fit_curves(design, sample.Y)
        density = self.seeded(RESIDUALS if self.residuals == "auto" else self.residuals, seed, 1)
        rows = qt.Sample(sample.X[:, :0], E, sample.weights, sample.names, sample.units)
        density, rng = density.fit_sample(rows), qt.random_stream(seed, 2)
        # The residuals' own posterior, if they have one, already moves every curve up and down.
        with_mean = len(_draws_of(density)) == 1
        multipliers = rng.standard_normal((N_ERRORS, design.units.max() + 1))
        return attrs.evolve(
            self,
            basis_=basis,
            coefficients_=np.array([curve.coefficients for curve in curves]),
            errors_=np.stack([curve.errors(multipliers, rng, with_mean) for curve in curves], 1),
            residuals_=density,
        )

    def components(self, X: qt.Matrix) -> RowMixtures:
        shape, (location, root) = self._require_mixture(), self._location_and_root(X)
        means, root = location + shape.means @ root.mT, root[:, None]
        return RowMixtures(
            shape.weights.repeat(len(X), 0), means, root @ shape.covariances @ root.mT
        )

    def at(self, X: qt.Matrix) -> qt.Distributions:  # type: ignore[override]
        mixture = isinstance(self._shape, RowMixtures)
        return self.components(X) if mixture else qt.Density.at(self, X)

    def log_density(self, X: qt.Matrix, Y: qt.Array) -> qt.Array:
        location, root = self._location_and_root(X)
        E = (Y - location) @ np.linalg.inv(root).mT
        logs = self._shape.log_density(E.reshape(1, -1, E.shape[2])).reshape(E.shape[:2])
        return logs - np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)

    def sample(self, X: qt.Matrix, size: int, rng: np.random.Generator) -> qt.Array:
        location, root = self._location_and_root(X)
        E = self.residuals_.sample(NO_COVARIATES, len(X) * size, rng)
        return location + E.reshape(len(X), size, -1) @ root.mT

    def marginal(self, outputs: Sequence[int]) -> qt.Density:
        self._require_mixture()
        return super().marginal(outputs)

    def condition(self, given: Sequence[int]) -> qt.Density:
        self._require_mixture()
        return super().condition(given)

    def posterior_draws(self) -> Sequence[qt.Density]:
        return self._draws or super().posterior_draws()

    @property
    def holds_rows(self) -> bool:
        return self.residuals_ is not None and self.residuals_.holds_rows

    @functools.cached_property
    def _draws(self) -> list[Self]:
        draws = self.coefficients_ + np.stack([self.errors_, -self.errors_], axis=1)
        pairs = zip(itertools.chain(*draws), itertools.cycle(_draws_of(self.residuals_)))
        one = attrs.evolve(self, errors_=self.errors_[:0])
        return [attrs.evolve(one, coefficients_=draw, residuals_=shape) for draw, shape in pairs]

    @functools.cached_property
    def _shape(self) -> qt.Distributions:
        return self.residuals_.at(NO_COVARIATES)

    def _require_mixture(self) -> RowMixtures:
        if not isinstance(self._shape, RowMixtures):
            raise ValueError(
                "outputs= and given= need residuals that are a Gaussian mixture, which "
                f"{type(self.residuals_).__name__} is not; residuals='auto' is one."
            )
        return self._shape

    def _location_and_root(self, X: qt.Matrix) -> tuple[qt.Array, qt.Array]:
        """Return μ, (k, 1, m), and diag σ L, (k, m, m)."""
        # There are m (m + 3) / 2 curves.
        m = int(np.sqrt(2 * len(self.coefficients_))) - 1
        location = self.basis_.evaluate(X, self.coefficients_[:m])
        rest = self.basis_.evaluate(X.clip(*self.basis_.limits), self.coefficients_[m:])
        root = np.exp(rest[:, :m, None]) * np.eye(m)
        for (i, j), z in zip(itertools.combinations(range(m), 2), rest.T[m:], strict=True):
            root[:, j, i], root[:, j, j] = root[:, j, j] * np.tanh(z), root[:, j, j] / np.cosh(z)
        return location[:, None], root


def _draws_of(density: qt.Density) -> Sequence[qt.Density]:
    """Return a density's posterior draws, or else the density alone."""
    try:
        return density.posterior_draws()
    except NotImplementedError:
        return [density]
