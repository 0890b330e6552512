"""Merging repeated rows. A heap of them on the contour would fill any band around it."""

import attrs
import numpy as np

from quantour.problems.design import Design
from quantour.runtime.batches import batches

FEWEST_ROWS, PROBES = 20_000, 1024
# Merging is worth a pass over the rows if one value holds this share of them.
LEAST_SHARE = 0.04


def merge_ties(design: Design) -> Design:
    """Return a global design in which each frequent row stands once, with its copies' weight."""
    columns, weights = design.columns, design.weights
    if len(weights) < FEWEST_ROWS or len(design.windows) > 2:
        return design
    mixing = np.cos(np.arange(len(columns)) ** 2)
    places = (np.arange(PROBES) * 0.6180339887 % 1 * len(weights)).astype(np.intp)
    keys, first, counts = np.unique(
        mixing @ columns[:, places], return_index=True, return_counts=True
    )
    if counts.max() < LEAST_SHARE * PROBES:
        return design
    keys, frequent = keys[counts > 1], columns[:, places[first[counts > 1]]]
    midpoints, totals = (keys[1:] + keys[:-1]) / 2, np.zeros(len(keys))
    alone = np.empty(len(weights), dtype=bool)
    for rows in batches(len(weights), len(columns), budget=2**16):
        nearest = np.searchsorted(midpoints, mixing @ columns[:, rows])
        alone[rows] = (columns[:, rows] != frequent.take(nearest, axis=1)).any(axis=0)
        totals += np.bincount(nearest, weights[rows] * ~alone[rows], len(keys))
    weights = np.concatenate([weights[alone], totals])
    columns = np.concatenate([columns.compress(alone, axis=1), frequent], axis=1)
    windows = np.array([0, len(weights)])
    return attrs.evolve(
        design, columns=np.ascontiguousarray(columns), weights=weights, windows=windows
    )
