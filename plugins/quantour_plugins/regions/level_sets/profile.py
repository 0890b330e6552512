"""How one row's probability and volume grow as the threshold on its density falls."""

from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.centile_region import SUMMIT
from quantour_plugins.regions.level_sets.predictive import Predictive

# Probabilities at which a profile is kept: 0.0026 apart at most, and far into both tails.
SHARES = 1 / (1 + np.exp(-0.7 * np.sinh(np.linspace(-3.7, 4.2, 512))))
# Too few points lie beyond this many from the last for their volume to be trusted.
LAST_POINTS = 8


class Profile(NamedTuple):
    """Increasing depths, with the logit of the probability and the log volume within each.

    Beyond the last knot the logit rises as the depth does, as in a normal tail.
    """

    depths: qt.Vector
    logits: qt.Vector
    log_volumes: qt.Vector
    trusted_depth: float

    def logit(self, depth: qt.Array) -> qt.Array:
        """Return the logit of the centile at these depths."""
        return np.interp(depth, self.depths, self.logits) + np.maximum(depth - self.depths[-1], 0)

    def depth(self, logit: qt.Array) -> qt.Array:
        """Invert `logit`."""
        return np.interp(logit, self.logits, self.depths) + np.maximum(logit - self.logits[-1], 0)


def profiles(predictive: Predictive, X: qt.Matrix) -> list[Profile]:
    """Return each row's profile, from the weighted points that stand for its distribution."""
    from quantour_plugins.regions.level_sets.profile_kernel import accumulate

    _, depths, masses = predictive.cubature(X)
    depths, masses = (np.require(array, float, ["C", "W"]) for array in (depths, masses))
    order = _argsort(depths)
    middle, trusted = np.take_along_axis(depths, order[:, [order.shape[1] // 2, -LAST_POINTS]], 1).T
    # A point stands for its probability over its density, here relative to the middle one's.
    volumes = (depths - middle[:, None]).clip(-600, 600)
    np.exp(volumes, out=volumes)
    volumes *= masses
    knots = np.empty((len(X), 3, len(SHARES)))
    accumulate(order, depths, masses, volumes, SHARES, knots)
    # The ramp makes both columns strictly increasing, so that each can be read from the other.
    knots[:, :2] += 1e-9 * np.arange(1, len(SHARES) + 1)
    knots[:, 1, 0] = SUMMIT
    knots[:, 2] += middle[:, None]
    return [Profile(row[0], row[1], row[2], last) for row, last in zip(knots, trusted, strict=True)]


def _argsort(values: qt.Matrix) -> qt.Indices:
    """Order each row to 11 digits or so. Positions ride in the low bits, as `sort` is quicker."""
    low = 2 ** int(values.shape[1]).bit_length() - 1
    keys = values.view(np.int64) & ~low
    keys |= np.arange(values.shape[1])
    keys.view(float).sort(axis=1)
    keys &= low
    return keys
