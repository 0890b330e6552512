"""The ellipsoids of a Student's t, which can judge a row on some of its responses."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import quantour as qt
from quantour_plugins.regions.ellipsoid import Ellipsoid

# Keeps a tail probability from rounding to 0.
LEAST = 1e-300


@attrs.frozen(eq=False, repr=False, kw_only=True)
class StudentEllipsoid(Ellipsoid):
    """An `Ellipsoid` whose matrix is the inverse scatter of a multivariate t.

    Attributes
    ----------
    freedom : float
        The degrees of freedom.
    dimension : int
        The number of responses before any were left out. A margin is that of a point of the same
        centile in so many dimensions, so that rows with and without gaps compare.
    """

    freedom: float
    dimension: int

    def compute_margin(self, points: qt.Array) -> qt.Array:
        margins, m = super().compute_margin(points), self.center.shape[-1]
        if m == self.dimension:
            return margins
        kappa, unit = self.kappa[..., None], self.unit[..., None]
        forms, kappa = (self._match(a, m, self.dimension) for a in (kappa + unit * margins, kappa))
        return (forms - kappa) / unit

    def compute_expansion(self, t: qt.Array) -> Self:
        m = self.center.shape[-1]
        kappa = qt.raise_bound(self._match(self.kappa, m, self.dimension), t * self.unit)
        return attrs.evolve(self, kappa=self._match(kappa, self.dimension, m))

    def compute_marginal(self, outputs: Sequence[int]) -> Self:
        (scales, balanced), kept = self._balanced(), np.array(outputs)
        scatter, scales = np.linalg.inv(balanced)[..., kept[:, None], kept], scales[..., kept]
        matrix = np.linalg.inv(scatter) / scales[..., None] / scales[..., None, :]
        kappa = self._match(self.kappa, self.center.shape[-1], len(kept))
        return attrs.evolve(self, center=self.center[..., kept], matrix=matrix, kappa=kappa)

    def _match(self, forms: qt.Array, m: int, other: int) -> qt.Array:
        """Return the quadratic forms in `other` dimensions that have the centiles of these in m."""
        from scipy.special import betainc, betaincinv

        if m == other:
            return forms
        share = self.freedom / (self.freedom + forms.clip(0))
        tail = betainc(self.freedom / 2, m / 2, share).clip(LEAST)
        matched = self.freedom / betaincinv(self.freedom / 2, other / 2, tail) - self.freedom
        return np.where((forms > 0) & (forms < np.inf), matched, forms)
