"""Finding the rows that are not independent of each other, such as the copies that a join leaves.

Rounding makes rows equal too, and so does a point mass. But rounding also leaves many rows that
differ in just one response, and a point mass is far heavier than the other sets of equal rows.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from quantour.arrays import Indices, Mask, Matrix
from quantour.repeats.keys import row_keys, scramble
from quantour.repeats.runs import Key, Related, find_runs

# Repeats are no accident if there are so many, and so many times what rounding would make.
FEWEST_REPEATED, EXCESS = 3, 4.0
# A point mass has so many times the rows of the median outcome, and at least this share of all.
MASS_MULTIPLE, MASS_SHARE = 8, 0.02


def find_related(
    columns: Iterable[np.ndarray], X: Matrix, Y: Matrix, keys: Sequence[Key] = ()
) -> Related:
    """Return the units that keep equal rows together, and runs too.

    Parameters
    ----------
    columns : the covariates, each an array of any type
    X : (n, p) array
        The same as numbers.
    Y : (n, m) array
    keys : the dates, labels and numbers that may show runs
    """
    equal = find_groups(columns, Y)
    if equal is None:
        return find_runs(X, Y, keys) or Related(np.arange(len(Y)))
    first, units = np.unique_inverse(equal)
    runs = find_runs(X[first], Y[first], [key._replace(values=key.values[first]) for key in keys])
    if runs is None:
        return Related(units, reason="distinct rows with their copies")
    return runs._replace(units=runs.units[units])


def find_copies(columns: Iterable[np.ndarray], Y: Matrix) -> Indices | None:
    """Return the first row that each is a copy of, or None if there are no copies.

    Parameters
    ----------
    columns : the covariates, each an array of any type
    Y : (n, m) array

    Examples
    --------
    >>> Y = np.random.default_rng(0).normal(size=(4, 2))
    >>> find_copies([], Y[[0, 1, 2, 3, 3, 1, 0]])
    array([0, 1, 2, 3, 3, 1, 0])
    """
    if _all_differ(Y[:, 0]):
        return None
    outcomes, columns = row_keys(Y.T, len(Y)), list(columns)
    # In a lone column nothing tells copies from popular values.
    if len(columns) + Y.shape[1] == 1 or _all_differ(outcomes):
        return None
    keys = outcomes + row_keys(columns, len(Y), first=Y.shape[1])
    massed = _in_point_mass(outcomes)
    _, first, counts = np.unique(keys[~massed], return_index=True, return_counts=True)
    if not _beyond_chance(keys[~massed][first], Y[~massed][first], counts):
        return None
    # A point mass is made of many rows, which were presumably copied as often as the others.
    batch = np.where(massed, _ranks(keys) // int(np.median(counts)), 0)
    return _firsts(keys + scramble(batch.astype(np.uint64)))


def find_groups(columns: Iterable[np.ndarray], Y: Matrix) -> Indices | None:
    """Label alike the rows that are copies, or that have the same outcome by no accident.

    Each label is the number of a row. Return None if every row stands alone.
    """
    copies = find_copies(columns, Y)
    originals = np.arange(len(Y)) if copies is None else np.unique(copies)
    distinct = Y if copies is None else Y[originals]
    if Y.shape[1] == 1 or _all_differ(distinct[:, 0]):
        return copies
    outcomes = row_keys(distinct.T, len(distinct))
    rows = np.flatnonzero(~_in_point_mass(outcomes))
    _, first, counts = np.unique(outcomes[rows], return_index=True, return_counts=True)
    if not _beyond_chance(outcomes[rows[first]], distinct[rows[first]], counts):
        return copies
    labels = np.arange(len(Y))
    labels[originals[rows]] = originals[rows[_firsts(outcomes[rows])]]
    return labels if copies is None else labels[copies]


def _beyond_chance(keys: np.ndarray, Y: Matrix, counts: Indices) -> bool:
    """Tell whether more of these distinct rows are repeated than rounding explains."""
    n, repeated = len(keys), np.count_nonzero(counts > 1)
    if repeated < FEWEST_REPEATED:
        return False
    for j, column in enumerate(Y.T):
        values, ties = np.unique(column, return_counts=True)
        if len(values) == 1:
            continue
        # The chance that two rows agree in this response: as seen, or as its finest step implies.
        middle = np.subtract(*np.quantile(values, [0.75, 0.25]))
        chance = max(_pairs(ties) / (n * (n - 1)), np.diff(values).min() / (2 * middle))
        alike = np.unique(keys - row_keys([column], n, first=j), return_counts=True)[1]
        if repeated <= EXCESS * chance * _pairs(alike):
            return False
    return True


def _pairs(counts: Indices) -> float:
    return float(counts @ (counts - 1.0))


def _in_point_mass(outcomes: np.ndarray) -> Mask:
    _, at, counts = np.unique(outcomes, return_inverse=True, return_counts=True)
    return (counts > max(MASS_MULTIPLE * np.median(counts), MASS_SHARE * len(at)))[at]


def _all_differ(values: np.ndarray) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def _firsts(keys: np.ndarray) -> Indices:
    _, first, at = np.unique(keys, return_index=True, return_inverse=True)
    return first[at]


def _ranks(keys: np.ndarray) -> Indices:
    """Return how many equal keys come before each."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), dtype=int)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks
