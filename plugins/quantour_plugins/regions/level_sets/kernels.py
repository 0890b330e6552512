"""Compiled passes over each row's points or cells."""

import numpy as np
from numpy import uintp

import quantour as qt


@qt.compiled
def accumulate(
    order: qt.Indices,
    scores: qt.Matrix,
    masses: qt.Matrix,
    volume_parts: qt.Matrix,
    ranks: qt.Indices,
    out: qt.Array,
) -> None:
    """Write the score, odds and volume reached at the points of K ranks: (3, k, K).

    A point's mass and volume count for half at its own score. Points of equal score enter the
    volume together.
    """
    size = order.shape[1]
    held, volumes = np.empty(size), np.empty(size)
    for r in range(len(order)):
        total = volume = 0.0
        for rank in range(size):
            s = uintp(order[r, rank])
            mass, part = masses[r, s], volume_parts[r, s]
            held[rank], volumes[rank] = total + 0.5 * mass, volume + 0.5 * part
            total, volume = total + mass, volume + part
        last = 0
        for knot in range(len(ranks)):
            rank = ranks[knot]
            score, last = scores[r, order[r, rank]], max(last, rank)
            while last < size - 1 and scores[r, order[r, last + 1]] == score:
                last += 1
            out[0, r, knot] = score
            out[1, r, knot] = max(held[rank], 1e-12) / max(total - held[rank], 1e-14)
            out[2, r, knot] = volumes[last]


@qt.compiled
def take_cells(
    order: qt.Indices,
    probabilities: qt.Vector,
    volumes: qt.Vector,
    ranks: qt.Indices,
    totals: qt.Matrix,
) -> None:
    """Write each cell's rank, and the probability and volume of the cells before each rank."""
    held = volume = totals[0, 0] = totals[1, 0] = 0.0
    for rank in range(len(order)):
        cell = uintp(order[rank])
        held, volume = held + probabilities[cell], volume + volumes[cell]
        ranks[cell], totals[0, rank + 1], totals[1, rank + 1] = rank, held, volume
