"""Superlevel sets of formats 1 and 2, whose calibrated thresholds rest on another score.

In format 2 an outcome was penalised beyond a *fence*, which lay outside both the range of the
training rows and the row's own 95% interval. Format 1 had no fences, and a larger cubature.
"""

import functools
from typing import Any, Self

import attrs
import numpy as np

from quantour.arrays import Array, Indices, Matrix
from quantour.interfaces.density import DrawnDistributions
from quantour.interfaces.distributions import Distributions
from quantour.mixtures.pooling import PooledDistributions
from quantour.predictive import OUTWARDS, Limits, RowDensities

TAILS = np.array([0.025, 0.975])
# The penalty is STRENGTH · log(1 + (distance / unit)²), and the unit is this share of the range.
STRENGTH, UNIT = 3.0, 0.1


@attrs.frozen(eq=False, slots=False)
class FencedRows(RowDensities):
    """The fitted density at k rows, with the penalty added to its scores."""

    @property
    def reduced(self) -> bool:
        return self._limits.reduced and super().reduced

    def take(self, rows: slice | Indices) -> Self:
        part = super().take(rows)
        vars(part)["fences"] = self.fences[rows]
        return part

    def scores_at(self, Z: Array) -> Matrix:
        return super().scores_at(Z) + self._penalties(Z).sum(axis=2)

    def column_terms(self, rows: Indices, Z: Array) -> Array:
        penalties = self._penalties(Z.swapaxes(0, 1), rows).swapaxes(0, 1)
        return super().column_terms(rows, Z) + penalties

    def censor(self, Z: Array, scores: Matrix, masses: Matrix) -> tuple[Array, Matrix, Matrix]:
        Z, scores, volume_factors = super().censor(Z, scores, masses)
        penalties = self._penalties(Z).sum(axis=2)
        return Z, scores + penalties, volume_factors * np.exp(-penalties)

    @functools.cached_property
    def fences(self) -> Array:
        """Their (k, 2, m) places on the fitted scale."""
        seen, transform = self._limits.seen, self.predictive.transform
        if not np.isfinite(seen).all():
            return np.broadcast_to(seen, (len(self.X), *seen.shape))
        own = _rough_range(self.distributions, len(transform), self.predictive.seed)
        return OUTWARDS * np.maximum(OUTWARDS * own, OUTWARDS * transform.forward(seen))

    @property
    def _limits(self) -> Any:
        return self.predictive.limits

    def _penalties(self, Z: Array, rows: slice | Indices = slice(None)) -> Array:
        """Return each response's penalty at (k, s, m) points."""
        Z, fences = self.predictive.fitted_limits.to_latent(Z), self.fences[rows, None]
        nearest, inverse = (
            Z.clip(fences[:, :, 0], fences[:, :, 1]),
            self.predictive.transform.inverse,
        )
        passed, penalties = (nearest != Z).any(axis=2), np.zeros(Z.shape)
        gaps = (inverse(Z[passed]) - inverse(nearest[passed])) / np.ptp(self._limits.seen, axis=0)
        penalties[passed] = STRENGTH * np.log1p(np.square(np.abs(gaps / UNIT).clip(max=1e150)))
        return penalties


@attrs.frozen(eq=False)
class FencedLimits(Limits):
    """Limits, with the (2, m) range `seen` in training; infinite if there are no fences."""

    seen: Matrix
    reduced: bool

    state_version = 2
    state_shapes = "seen: 2 m"
    row_densities = FencedRows

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        shape, state["latent_values"] = state["ends"].shape, state.pop("seats")
        return state | {
            "guessed": np.zeros(shape, bool),
            "lattice": np.zeros(shape),
            "whole": np.zeros(shape, bool)[:1],
            "open_ends": np.zeros(shape, bool),
            "reduced": True,
        }

    @classmethod
    def of_format_1(cls, m: int) -> Self:
        """Return the absent limits of m responses."""
        none = Limits.none(m)
        return cls(**attrs.asdict(none), seen=none.ends, reduced=False)

    def clip_draws(self, Y: Array) -> Array:
        """Reflect them at a limit that has no pile."""
        for end, outwards, pile in zip(self.ends, OUTWARDS, self.thickness > 0, strict=True):
            Y = Y - 2 * outwards * np.where(pile, 0, (outwards * (Y - end)).clip(0))
        return self.clip(Y)


def _rough_range(rows: Distributions, m: int, seed: int) -> Array:
    if isinstance(rows, DrawnDistributions):
        return np.quantile(rows.rough_draws(seed), TAILS, axis=1).swapaxes(0, 1)
    if isinstance(rows, PooledDistributions):
        return OUTWARDS * np.max([OUTWARDS * _rough_range(p, m, seed) for p in rows.parts], axis=0)
    return np.stack([rows.quantile(j, TAILS, seed) for j in range(m)], axis=2)
