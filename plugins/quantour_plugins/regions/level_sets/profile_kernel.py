"""The compiled pass over each row's points, from the densest outwards."""

import math

import numpy as np

import quantour as qt


@qt.compiled
def accumulate(
    order: qt.Indices,
    depths: qt.Array,
    masses: qt.Array,
    volumes: qt.Array,
    shares: qt.Vector,
    out: qt.Array,
) -> None:
    """Write the depth, logit and volume reached at each of K shares of probability: (k, 3, K).

    A point counts for half at its own depth. Points of equal depth enter the volume together.
    """
    size = order.shape[1]
    for r in range(len(order)):
        total = 0.0
        for s in range(size):
            total += masses[r, s]
        at, held, last, volume = 0, 0.0, -1, 0.0
        for knot in range(len(shares)):
            while at < size - 1 and held + 0.5 * masses[r, order[r, at]] < shares[knot] * total:
                held += masses[r, order[r, at]]
                at += 1
            depth = depths[r, order[r, at]]
            while last < at or (last < size - 1 and depths[r, order[r, last + 1]] == depth):
                last += 1
                volume += volumes[r, order[r, last]]
            inside = held + 0.5 * masses[r, order[r, at]]
            out[r, 0, knot] = depth
            out[r, 1, knot] = math.log(max(inside, 1e-12) / max(total - inside, 1e-14))
            out[r, 2, knot] = np.log(volume - 0.5 * volumes[r, order[r, last]])
