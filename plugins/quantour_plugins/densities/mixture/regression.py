"""Densities that are given by draws of a Gaussian mixture regression."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.densities.mixture.density import MixtureDensity
from quantour_plugins.densities.mixture.draws import MixtureDraws
from quantour_plugins.densities.mixture.rows import RowMixtures


@attrs.frozen(eq=False, slots=False)
class MixtureRegression(MixtureDensity):
    """A density whose `fit` fills in ``draws_``; everything else follows from them."""

    draws_: MixtureDraws = qt.learnt()

    def components(self, X: qt.Matrix) -> RowMixtures:
        from scipy.special import softmax

        d = self.draws_
        J, K = len(d.joint), d.intercepts.shape[-1]
        S = d.covariances.reshape(-1, K, K)
        mean = d.intercepts + np.einsum("dmkg,ng->ndmk", d.slopes, X[:, list(d.linear)])
        mean = mean.reshape(len(X), -1, K)
        L = np.linalg.cholesky(S)
        gap = X[:, None, list(d.joint)] - mean[..., :J]
        e = np.einsum("cij,ncj->nci", np.linalg.inv(L[:, :J, :J]), gap)
        logs = np.log(d.weights.ravel() + 1e-300) - 0.5 * (e**2).sum(-1)
        logs -= np.log(np.diagonal(L, axis1=1, axis2=2)[:, :J]).sum(-1)
        means = mean[..., J:] + np.einsum("cij,ncj->nci", L[:, J:, :J], e)
        rest = L[:, J:, J:] @ L[:, J:, J:].swapaxes(1, 2)
        return RowMixtures(softmax(logs, 1), means, np.broadcast_to(rest, (len(X), *rest.shape)))

    def marginal(self, outputs: Sequence[int]) -> qt.Density:
        return FixedMixture(draws_=self.draws_.marginal(outputs))

    def condition(self, given: Sequence[int]) -> qt.Density:
        return FixedMixture(draws_=self.draws_.condition(given))

    def posterior_draws(self) -> Sequence[qt.Density]:
        count = len(self.draws_.weights)
        if count == 1:
            return super().posterior_draws()
        return [FixedMixture(draws_=self.draws_.take(slice(d, d + 1))) for d in range(count)]


@attrs.frozen(eq=False, slots=False)
class FixedMixture(MixtureRegression):
    """A mixture regression with known parameters, ``FixedMixture(draws_=...)``."""

    def fit(self, X: qt.Matrix, Y: qt.Matrix, sample_weight: qt.Vector) -> Self:
        return self
