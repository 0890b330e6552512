"""Keeping components from collapsing onto repeated values and repeated rows."""

import numpy as np

import quantour as qt


def spread_ties(column: qt.Vector, rng: np.random.Generator) -> qt.Vector:
    """Add uniform noise to repeated values, as wide as the gap to the nearest other value."""
    ordered = np.sort(column)
    if (ordered[1:] > ordered[:-1]).all():
        return column
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    widths = np.where(counts > 1, np.minimum(gaps[1:], gaps[:-1]), 0.0)
    return column + widths[places] * (rng.random(len(column)) - 0.5)


def drop_copies(sample: qt.Sample) -> qt.Sample:
    """Thin a table whose rows were mostly copied, keeping each distinct row's share of the weight.

    Copies are no new evidence. Rounding repeats rows too, but then rows that tie in one column
    often differ in another, and nothing is dropped.
    """
    _, first, groups, counts = np.unique(
        sample.Y[:, 0], return_index=True, return_inverse=True, return_counts=True
    )
    copies, others = int(np.median(counts)), [*sample.Y.T[1:], *sample.X.T]
    if copies < 2 or not others:
        return sample
    if any((column != column[first][groups]).any() for column in others):
        return sample
    order = np.argsort(groups, kind="stable")
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = order[ranks % copies == 0]
    shares = np.bincount(groups, sample.weights) / np.bincount(groups[kept], sample.weights[kept])
    return sample.take(kept, shares[groups[kept]])
