"""Finding from the rows how many later ones are issued before a row's outcomes are all known.

Where horizons overlap, one value of a series is an outcome of several rows, and then a lag of later
ones. So some column repeats another, a few rows on. That shows in any container, and in any units.
"""

import math
import re
from typing import Any

import numpy as np

import quantour as qt

MOST_CELLS, PROBES = 2**19, 8
# Large enough to scramble columns that are merely correlated, and too small to notice rounding.
WINDING = 20011.3
# The matches that chance gives have a standard deviation of about 0.7 √rows.
BEYOND_CHANCE = 4.5


def find_delay(Y: qt.Matrix, names: qt.Names, covariates: list[qt.Vector], dated: bool) -> int:
    """Return the delay of rows in time order, or the longest that their names and values allow.

    Rows that are not `dated` may come from several series in turn, which the names cannot show.

    Examples
    --------
    >>> X, Y = qt.windows(np.random.default_rng(0).normal(size=200), horizon=6, lags=1, step=2)
    >>> find_delay(Y, tuple(range(6)), [], dated=False)
    3
    """
    recent = slice(-(MOST_CELLS // (len(names) + len(covariates))), None)
    outcomes = _phases(Y[recent])
    overlap, bounds = _overlap(Y[recent]), []
    if covariates and outcomes.size:
        lags = _matching_lags(outcomes[:, -1], _phases(np.column_stack(covariates)[recent]))
        # By the time that the furthest outcome is a covariate, all are known.
        bounds += lags[lags > 0][:1].tolist()
    found = [re.fullmatch(r".*_step([0-9]+)", str(name)) for name in names]
    if (steps := {int(match[1]) for match in found if match}) and (dated or not bounds):
        # Were the rows any closer, more of these steps would be seen to overlap.
        spacing = math.ceil(len(steps) / overlap) if outcomes.size else 1
        bounds.append(math.ceil(max(steps) / spacing))
    return max(overlap, min(bounds, default=1))


def numeric_columns(X: Any) -> list[qt.Vector]:
    """Return the columns of `X` that hold numbers, if it is a table."""
    try:
        columns = {} if X is None else qt.table_columns(X)
    except ValueError:
        return []
    return [column.astype(float) for column in columns.values() if column.dtype.kind in "iuf"]


def _overlap(Y: qt.Matrix) -> int:
    """Return how many rows share an outcome, even if each was rebased to its own last value."""
    with np.errstate(all="ignore"):
        changes = np.diff(Y, axis=1, prepend=0)
        ratios = changes[:, 1:] / changes[:, :-1]
    for columns, lost in (Y, 0), (changes, 0), (ratios, 1):
        if (count := _rows_that_share(_phases(columns))) > 1:
            return count + lost
    return 1


def _rows_that_share(phases: np.ndarray) -> int:
    m = phases.shape[1]
    probes = np.unique(np.linspace(0, m - 1, PROBES * (m > 1)).round().astype(int))
    found = [np.union1d(_matching_lags(phases[:, j], phases), 0) for j in probes]
    if not (found := [lags for lags in found if len(lags) > 1]):
        return 1
    # Gaps hide the long lags, so also follow a value from column to column at the shortest.
    lag = int(min(np.diff(lags).min() for lags in found))
    counts = _count(phases)
    links = _are_matches((phases[:-lag].conj().T @ phases[lag:]).real, np.outer(counts, counts))
    reached, length = ~links.diagonal(), 0
    while reached.any() and length <= m:
        reached, length = reached @ links, length + 1
    # A series that repeats itself makes an endless chain.
    chain = length if length <= m else 1
    return max(lag * chain, *(int(np.ptp(lags)) + 1 for lags in found))


def _phases(values: qt.Matrix) -> np.ndarray:
    """Code each three successive values as a complex number, whatever the column's units.

    Equal runs get equal numbers, whose mean in each column is 0. Columns that seldom move are
    left out.
    """
    with np.errstate(all="ignore"):
        changes = np.diff(values, axis=0)
        phases = np.exp(1j * WINDING * np.arctan2(changes[1:], changes[:-1]))
    moves = np.isfinite(phases) & ((changes[1:] != 0) | (changes[:-1] != 0))
    phases = np.where(moves, phases, 0)
    phases -= moves * phases.sum(axis=0) / moves.sum(axis=0).clip(1)
    return phases[:, _count(phases) > BEYOND_CHANCE**2]


def _matching_lags(probe: np.ndarray, phases: np.ndarray) -> qt.Indices:
    """Return the lags at which some column repeats the probe, unless that repeats itself."""
    from scipy.signal import fftconvolve

    columns, backwards = np.column_stack([probe, phases]), probe[::-1, None].conj()
    own, matches = np.hsplit(fftconvolve(columns, backwards, axes=0).real, [1])
    matched = _are_matches(matches - own.clip(0), _count(probe) * _count(phases))
    return np.flatnonzero(matched.any(axis=1)) + 1 - len(probe)


def _count(phases: np.ndarray) -> qt.Array:
    return np.square(np.abs(phases)).sum(axis=0)


def _are_matches(matches: qt.Array, products_of_counts: qt.Array) -> qt.Mask:
    most = np.sqrt(products_of_counts)
    return matches > np.maximum(most / 2, BEYOND_CHANCE * np.sqrt(most))
