"""Finding equal rows, by keys that unequal ones share with a chance of 2⁻⁶⁴."""

from collections.abc import Iterable

import numpy as np

from quantour.arrays import Indices, Matrix

CELLS_AT_ONCE = 2**17


def distinct_rows(X: Matrix) -> tuple[Indices, Indices]:
    """Return where each distinct row first occurs, and which of them each row is.

    They are in order along one direction, so that near rows tend to be handled together.

    Examples
    --------
    >>> distinct_rows(np.array([[5, 1], [0, 1], [5, 1]]))
    (array([1, 0]), array([1, 0, 1]))
    """
    # A short, wide table is quicker all at once than column by column.
    whole = X.size <= CELLS_AT_ONCE and X.dtype.kind == "f"
    keys = _keys(X, np.arange(X.shape[1])).sum(axis=1) if whole else row_keys(X.T, len(X))
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    order = np.einsum("ij,j->i", X[first], np.sqrt(np.arange(X.shape[1]) + np.pi)).argsort()
    return first[order], order.argsort()[places]


def row_keys(columns: Iterable[np.ndarray], n: int, first: int = 0) -> np.ndarray:
    """Return a 64-bit key for each row: the sum of its columns', which count from `first`."""
    keys = np.zeros(n, dtype=np.uint64)
    for j, column in enumerate(columns, first):
        if column.dtype.kind not in "biuf":
            import pandas as pd

            column = pd.factorize(column.astype(object, copy=False))[0]
        keys += _keys(column, np.array([j]))
    return keys


def _keys(values: np.ndarray, columns: Indices) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)
    return scramble(bits + scramble((columns + 1).astype(np.uint64)))


def scramble(bits: np.ndarray) -> np.ndarray:
    """Scramble integers, so that sums of them seldom coincide (the SplitMix64 finaliser)."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
