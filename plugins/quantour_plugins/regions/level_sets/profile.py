"""How one row's probability and volume grow as the threshold on its density falls."""

import functools
from typing import NamedTuple

import numpy as np

import quantour as qt
from quantour_plugins.regions.level_sets.predictive import SUMMIT, Landscapes

KNOTS = 256
# Too few points lie beyond this many knots from the last for their volume to be trusted.
LAST_KNOTS = 5
REMEMBERED = 4096
# Added to depths and logits, it makes both strictly increasing, so each can be read from the other.
RAMP = 1e-9 * np.arange(1, KNOTS + 1)


class Profile(NamedTuple):
    """Increasing depths, with the logit of the probability and the log volume within each.

    Beyond the last knot the logit rises as the depth does, as in a normal tail.
    """

    depths: qt.Vector
    logits: qt.Vector
    log_volumes: qt.Vector


def profiles(landscapes: Landscapes) -> list[Profile]:
    """Return each row's profile."""

    def compute(missing: Landscapes) -> list[Profile]:
        cubatures = ((depths, masses) for _, _, depths, masses in missing.cubatures())
        return [profile for cubature in cubatures for profile in measure_profiles(*cubature)]

    return landscapes.recall(Profile, compute, REMEMBERED)


def logits_at(rows: list[Profile], depths: qt.Matrix) -> qt.Matrix:
    """Return the logit of the centile at each row's depths."""
    inner = [np.interp(at, row.depths, row.logits) for at, row in zip(depths, rows, strict=True)]
    return inner + np.maximum(depths - [[row.depths[-1]] for row in rows], 0)


def depths_at(rows: list[Profile], logits: qt.Matrix) -> qt.Matrix:
    """Invert `logits_at`."""
    inner = [np.interp(at, row.logits, row.depths) for at, row in zip(logits, rows, strict=True)]
    return inner + np.maximum(logits - [[row.logits[-1]] for row in rows], 0)


def measure_profiles(depths: qt.Matrix, masses: qt.Matrix) -> list[Profile]:
    """Return the profile of each row of weighted points."""
    from quantour_plugins.regions.level_sets.kernels import accumulate

    depths, masses = (np.require(array, float, ["C", "W"]) for array in (depths, masses))
    order = argsort_rows(depths)
    # A point stands for its probability over its density, here relative to the middle one's.
    middle = np.take_along_axis(depths, order[:, [order.shape[1] // 2]], 1)
    volumes = depths - middle
    np.exp(volumes.clip(-600, 600, out=volumes), out=volumes)
    knots = np.empty((3, len(depths), KNOTS))
    accumulate(order, depths, masses, volumes, _knot_ranks(order.shape[1]), knots)
    np.log(knots[1:], out=knots[1:])
    knots[:2] += RAMP
    knots[1, :, 0] = SUMMIT
    knots[2] += middle
    return list(map(Profile, *knots))


def argsort_rows(values: qt.Array) -> qt.Indices:
    """Order each row to 11 digits or so. Positions ride in the low bits, as `sort` is quicker."""
    low = 2 ** int(values.shape[-1]).bit_length() - 1
    keys = values.view(np.int64) & ~low
    keys |= np.arange(values.shape[-1])
    keys.view(float).sort()
    keys &= low
    return keys


@functools.lru_cache(maxsize=8)
def _knot_ranks(size: int) -> qt.Indices:
    """Return the ranks of the points that are kept as knots: every one at both ends."""
    t, kept = np.linspace(0, 1, KNOTS), min(size, KNOTS)
    return np.rint((kept - 1) * t + (size - kept) * t**2 * (3 - 2 * t)).astype(np.intp)
