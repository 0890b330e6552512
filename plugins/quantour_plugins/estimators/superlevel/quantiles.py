"""Ordinary quantiles of one response, in the user's units."""

import attrs

import quantour as qt
from quantour.predictive import Landscapes, Predictive

ROWS_AT_ONCE = 1024


@attrs.frozen(eq=False)
class Quantiles:
    """One response's quantiles at L levels, as a function of the rows that the density sees."""

    predictive: Predictive
    output: int
    levels: qt.Vector

    def estimate(self, X: qt.Matrix) -> qt.Matrix:
        """Return those of the density itself: (n, L)."""
        return self.predictive.map(self._estimate, X, most=ROWS_AT_ONCE)

    def draws(self, X: qt.Matrix) -> qt.Array:
        """Return those of each posterior draw: (D, n, L)."""
        density, seed = self.predictive.density, self.predictive.seed
        return self._restore(density.posterior_quantiles(X, self.output, self.levels, seed))

    def _estimate(self, landscapes: Landscapes) -> qt.Array:
        Z = landscapes.distributions.quantile(self.output, self.levels, self.predictive.seed)
        return self._restore(Z)[:, None]

    def _restore(self, Z: qt.Array) -> qt.Array:
        Y = self.predictive.transform.take([self.output]).inverse(Z[..., None])
        return self.predictive.limits.take([self.output]).clip(Y)[..., 0]
