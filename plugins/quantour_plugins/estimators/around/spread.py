"""How the size of the errors follows the spread of the scenarios."""

from typing import Self

import attrs
import numpy as np

import quantour as qt

# Scenarios that all agree count as if they had this share of the usual spread.
FLOOR = 0.02


@attrs.frozen(eq=False)
class SpreadLaw(qt.Part):
    """scale = size · (spread / usual)^power, for each response.

    The power is 1 if the spread is right up to a factor, and 0 if it says nothing.
    """

    usual: qt.Vector
    size: qt.Vector
    power: qt.Vector
    state_shapes = "usual: m, size: m, power: m"

    @classmethod
    def fit(cls, spread: qt.Matrix, errors: qt.Matrix, weights: qt.Vector) -> Self:
        """Choose each power by the likelihood of Laplace errors, which outliers sway little."""
        usual = np.average(spread, axis=0, weights=weights)
        usual, m = np.where(usual > 0, usual, 1), len(usual)
        logs = np.log(cls(usual, np.ones(m), np.ones(m)).scale(spread))
        sizes, powers = np.abs(errors - np.median(errors, axis=0)), np.linspace(0, 1.25, 26)
        means = np.array([np.average(sizes * np.exp(-p * logs), 0, weights) for p in powers])
        means = means.clip(1e-300)
        best = (np.log(means) + np.outer(powers, np.average(logs, 0, weights))).argmin(axis=0)
        return cls(usual, means[best, range(m)], powers[best])

    def scale(self, spread: qt.Matrix) -> qt.Matrix:
        """Return the typical size of the errors, for (n, m) spreads."""
        return self.size * np.hypot(spread / self.usual, FLOOR) ** self.power
