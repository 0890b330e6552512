"""Keeping a fit from collapsing onto rows that were copied."""

import numpy as np

import quantour as qt

# Rounding does not explain equal rows if this share of rows can be told apart without a response.
TOLD_APART = 0.8


def drop_copies(sample: qt.Sample, one_in: int = 1) -> qt.Sample:
    """Thin a table whose rows were copied, keeping each distinct row's share of the weight.

    Copies are no new evidence. Of a row's copies, one in the median number of copies is kept, or
    one in `one_in` if that is fewer. Rounding repeats rows too, but then many others differ in
    just one response, and nothing is dropped.
    """
    (n, m), p, n_values = sample.Y.shape, sample.X.shape[1], _n_distinct(sample.Y[:, 0])
    if n_values == n or m + p == 1:
        return sample
    factors = np.random.default_rng(0).integers(2**64, size=m + p, dtype=np.uint64) | np.uint64(1)
    keys = _hash(sample.Y, factors[:m]) + _hash(sample.X, factors[m:])
    n_rows = _n_distinct(keys)
    if n_rows == n:
        return sample
    without = (_n_distinct(keys - _hash(sample.Y[:, [j]], factors[[j]])) for j in range(m))
    if n_values < n_rows and any(count < TOLD_APART * n_rows for count in without):
        return sample
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    copies = max(int(np.median(counts)), one_in)
    if copies < 2:
        return sample
    order = np.argsort(groups, kind="stable")
    ranks = np.arange(n) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.sort(order[ranks % copies == 0])
    shares = np.bincount(groups, sample.weights) / np.bincount(groups[kept], sample.weights[kept])
    return sample.take(kept, shares[groups[kept]])


def _n_distinct(values: np.ndarray) -> int:
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _hash(values: qt.Matrix, factors: np.ndarray) -> np.ndarray:
    """Return a 64-bit key for each row, which is the sum of its columns' keys."""
    keys = np.empty(len(values), dtype=np.uint64)
    for rows in qt.batches(len(values), 1 + len(factors), 2**16):
        bits = np.add(values[rows], 0.0, dtype=float).view(np.uint64)
        # Round numbers differ in their high bits alone, which a product would shift out.
        keys[rows] = (bits ^ bits >> np.uint64(32)) @ factors
    return keys
