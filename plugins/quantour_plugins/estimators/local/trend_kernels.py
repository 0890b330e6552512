"""The compiled passes over windows; window j has the rows starts[j]:starts[j + 1]."""

from numpy import uintp

import quantour as qt


@qt.compiled
def moments(
    columns: qt.Matrix, w: qt.Vector, starts: qt.Indices, means: qt.Matrix, covariances: qt.Array
) -> None:
    """Fill each window's weighted means and covariances."""
    for j in range(len(means)):
        low, high, total = uintp(starts[j]), uintp(starts[j + 1]), 0.0
        for i in range(low, high):
            total += w[i]
        for a in range(len(columns)):
            lowest = highest = columns[a, low]
            mean = 0.0
            for i in range(low, high):
                mean += w[i] * columns[a, i]
                lowest, highest = min(lowest, columns[a, i]), max(highest, columns[a, i])
            # A column that is constant in a window must have a variance of exactly 0.
            means[j, a] = mean = mean / total if lowest < highest else lowest
            for b in range(a + 1):
                other, product = means[j, b], 0.0
                for i in range(low, high):
                    product += w[i] * (columns[a, i] - mean) * (columns[b, i] - other)
                covariances[j, a, b] = covariances[j, b, a] = product / total


@qt.compiled
def add_products(maps: qt.Array, columns: qt.Matrix, starts: qt.Indices, out: qt.Matrix) -> None:
    """Add maps[j] times window j of the columns to that of `out`."""
    for j in range(len(maps)):
        for a in range(len(out)):
            for b in range(len(columns)):
                factor = maps[j, a, b]
                if factor:
                    for i in range(uintp(starts[j]), uintp(starts[j + 1])):
                        out[a, i] += factor * columns[b, i]
