"""Densities that are given by draws of a Gaussian mixture regression."""

import functools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from quantour.arrays import Array, Matrix, Vector
from quantour.interfaces.density import Density
from quantour.mixtures.conditioning import Conditioner
from quantour.mixtures.density import MixtureDensity
from quantour.mixtures.draws import MixtureDraws
from quantour.mixtures.rows import RowMixtures
from quantour.part import learnt
from quantour.runtime.batches import batches

# Longer runs are thinned until a row costs about this many products, or this few draws are left.
ROW_BUDGET, FEWEST_DRAWS = 2_400_000, 100


@attrs.frozen(eq=False, slots=False)
class MixtureRegression(MixtureDensity):
    """A density whose `fit` fills in ``draws_``; everything else follows from them.

    The density is the posterior predictive one: the components of all draws, conditioned on x,
    with those that nearly coincide merged into one or two.
    """

    draws_: MixtureDraws = learnt()
    state_shapes = "draws_: p m"

    def components(self, X: Matrix) -> RowMixtures:
        return RowMixtures.from_logs(*self._pooled.merge(X))

    def summary(self) -> str:
        joint, linear = len(self.draws_.joint), len(self.draws_.linear)
        return f"Covariates: {joint} joint, {linear} linear" if joint + linear else ""

    def marginal(self, outputs: Sequence[int]) -> Density:
        return FixedMixture(draws_=self.draws_.marginal(outputs))

    def condition(self, given: Sequence[int]) -> Density:
        return FixedMixture(draws_=self.draws_.condition(given))

    def posterior_draws(self) -> Sequence[Density]:
        count = len(self.draws_.weights)
        if count == 1:
            return super().posterior_draws()
        return [FixedMixture(draws_=self.draws_.take(slice(d, d + 1))) for d in range(count)]

    def posterior_quantiles(self, X: Matrix, output: int, levels: Vector, seed: int) -> Array:
        D, M = self.draws_.weights.shape
        if D == 1:
            return super().posterior_quantiles(X, output, levels, seed)
        out = np.empty((len(X), D, len(levels)))
        for rows in batches(len(X), D * M, 2**16):
            logs, means, variances = self._apart.separate(X[rows], slice(output, output + 1))
            parts = logs.reshape(-1, M), means.reshape(-1, M, 1), variances.reshape(-1, M, 1, 1)
            quantiles = RowMixtures.from_logs(*parts).quantile(0, levels)
            out[rows] = quantiles.reshape(-1, D, len(levels))
        return out.swapaxes(0, 1)

    @functools.cached_property
    def _pooled(self) -> Conditioner:
        draws = self.draws_
        D, M, K = draws.intercepts.shape
        cost = M * K * (K + 2 * len(draws.linear) + 8) // 2
        count = min(D, max(FEWEST_DRAWS, ROW_BUDGET // cost))
        thinned = draws if count == D else draws.take(np.arange(count) * D // count)
        return Conditioner.of(thinned, merged=True)

    @functools.cached_property
    def _apart(self) -> Conditioner:
        return Conditioner.of(self.draws_, merged=False)


@attrs.frozen(eq=False, slots=False)
class FixedMixture(MixtureRegression):
    """A mixture regression with known parameters, ``FixedMixture(draws_=...)``."""

    kind = "value"

    def fit(self, X: Matrix, Y: Matrix, sample_weight: Vector) -> Self:
        return self
