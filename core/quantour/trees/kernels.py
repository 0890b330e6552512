"""The compiled loops that grow trees and send rows down them."""

import numpy as np

from quantour.arrays import Indices, Matrix, Vector
from quantour.kernels import short_loops
from quantour.runtime.compiled import compiled

# Rows descend this many at a time, so that their waits for memory overlap.
LANES = 16


@compiled(forceinline=True)
def _uniform(state: Indices) -> float:
    """Step a linear congruential generator (Knuth's MMIX), and use its high bits."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@compiled(inline="always")
def _draw_cuts(
    lower: Vector,
    upper: Vector,
    tries: int,
    state: Indices,
    tried: Indices,
    cuts: Vector,
) -> int:
    """Draw a cut in each of up to `tries` columns that vary, and return how many there are."""
    varying = 0
    for j in range(len(lower)):
        tried[varying] = j
        varying += upper[j] > lower[j]
    count = min(tries, varying)
    for c in range(count):
        other = c + int(_uniform(state) * (varying - c))
        j, tried[other] = tried[other], tried[c]
        tried[c] = j
        cuts[c] = lower[j] + _uniform(state) * (upper[j] - lower[j])
        if cuts[c] >= upper[j]:
            cuts[c] = lower[j]
    return count


@compiled(inline="always")
def _best_cut(sums: Matrix, totals: Vector, count: int) -> int:
    """Pick by the squared error explained, from the left sides' sums of w and of w·target."""
    best, most = 0, -1.0
    for c in range(count):
        left, right = 0.0, 0.0
        for t in range(1, len(totals)):
            left += sums[t, c] ** 2
            right += (totals[t] - sums[t, c]) ** 2
        least = 1e-12 * totals[0]
        gain = left / max(sums[0, c], least) + right / max(totals[0] - sums[0, c], least)
        if gain > most:
            best, most = c, gain
    return best


@compiled
def grow_tree(
    X: Matrix,
    weighted: Matrix,
    rows: Indices,
    tries: int,
    leaf_size: int,
    state: Indices,
    columns: Indices,
    thresholds: Vector,
    children: Indices,
) -> int:
    """Grow a tree depth first on `rows`, which it reorders, and return the number of splits.

    A row of `weighted` is w, then w times each target. The last three arrays are filled.
    """
    short_loops()
    p, v = X.shape[1], weighted.shape[1]
    lower, upper = np.empty(p, np.float32), np.empty(p, np.float32)
    tried, cuts = np.empty(p, np.int64), np.empty(p, np.float32)
    sides, sums, totals = np.empty(p), np.empty((v, p)), np.empty(v)
    # A node that waits its turn: where its rows end, and the place of the link to it.
    ends, links = np.empty(len(rows) + 2, np.int64), np.empty(len(rows) + 2, np.int64)
    ends[0], links[0] = len(rows), -1
    waiting, start, n_splits, n_leaves = 1, 0, 0, 0
    while waiting:
        waiting -= 1
        end, link, count = ends[waiting], links[waiting], 0
        if end - start > leaf_size:
            for j in range(p):
                lower[j] = upper[j] = X[rows[start], j]
            for at in range(start + 1, end):
                row = rows[at]
                for j in range(p):
                    lower[j], upper[j] = min(lower[j], X[row, j]), max(upper[j], X[row, j])
            # Every cut between two rows is as good as any other.
            count = _draw_cuts(lower, upper, tries if end - start > 2 else 1, state, tried, cuts)
        if link >= 0:
            children[link // 2, link % 2] = n_splits if count else ~n_leaves
        if not count:
            start, n_leaves = end, n_leaves + 1
            continue
        best = 0
        if count > 1:
            for t in range(v):
                totals[t] = 0
                for c in range(count):
                    sums[t, c] = 0
            for at in range(start, end):
                row = rows[at]
                for c in range(count):
                    sides[c] = X[row, np.uint64(tried[c])] <= cuts[c]
                for t in range(v):
                    value = weighted[row, t]
                    totals[t] += value
                    for c in range(count):
                        sums[t, c] += sides[c] * value
            best = _best_cut(sums, totals, count)
        column, cut, middle = tried[best], cuts[best], start
        for at in range(start, end):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += X[row, column] <= cut
        columns[n_splits], thresholds[n_splits] = column, cut
        ends[waiting], links[waiting] = end, 2 * n_splits + 1
        ends[waiting + 1], links[waiting + 1] = middle, 2 * n_splits
        waiting, n_splits = waiting + 2, n_splits + 1
    return n_splits


@compiled
def descend(
    X: Matrix,
    roots: Indices,
    columns: Indices,
    thresholds: Vector,
    children: Indices,
    leaves: Indices,
) -> None:
    """Fill the (trees, n) leaves of the rows of `X`."""
    short_loops()
    for tree in range(len(roots)):
        links = leaves[tree]
        for first in range(0, len(X), LANES):
            last, moving = min(first + LANES, len(X)), True
            for i in range(first, last):
                links[i] = roots[tree]
            while moving:
                moving = False
                for i in range(first, last):
                    if links[i] >= 0:
                        split = np.uint64(links[i])
                        above = X[i, np.uint64(columns[split])] > thresholds[split]
                        links[i] = children[split, np.uint64(above)]
                        moving = True
            for i in range(first, last):
                links[i] = ~links[i]
