"""Keeping components from collapsing onto rows that were copied."""

import numpy as np

import quantour as qt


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
