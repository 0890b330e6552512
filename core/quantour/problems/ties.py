"""Merging repeated rows. A heap of them on the contour would fill any band around it."""

import attrs
import numpy as np

from quantour.problems.design import Design
from quantour.repeats.keys import row_keys

FEWEST_ROWS, PROBES = 20_000, 1024
# Merging is worth a pass over the rows if one value holds this share of them.
LEAST_SHARE = 0.04


def merge_ties(design: Design) -> Design:
    """Return a global design in which each frequent row stands once, with its copies' weight."""
    columns, weights = design.columns, design.weights
    if len(weights) < FEWEST_ROWS or len(design.windows) > 2:
        return design
    places = (np.arange(PROBES) * 0.6180339887 % 1 * len(weights)).astype(np.intp)
    probes = np.unique_all(row_keys(columns[:, places], PROBES))
    if probes.counts.max() < LEAST_SHARE * PROBES:
        return design
    frequent, first = probes.values[probes.counts > 1], places[probes.indices[probes.counts > 1]]
    keys = row_keys(columns, len(weights))
    nearest = frequent[:-1].searchsorted(keys)
    alone = frequent[nearest] != keys
    weights = np.concatenate([weights[alone], np.bincount(nearest, weights * ~alone)])
    columns = columns.take(np.append(np.flatnonzero(alone), first), axis=1)
    return attrs.evolve(design, columns=columns, weights=weights, windows=np.r_[0, len(weights)])
