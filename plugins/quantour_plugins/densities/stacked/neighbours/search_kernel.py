"""The compiled search for the rows that share most leaves of a forest with a query."""

import numpy as np

import quantour as qt


@qt.compiled
def search(
    leaves: qt.Indices,
    own: qt.Indices,
    units: qt.Indices,
    starts: qt.Indices,
    rows: qt.Indices,
    weights: qt.Vector,
    values: qt.Matrix,
    nearest: qt.Indices,
    shares: qt.Matrix,
    means: qt.Matrix,
    concentration: qt.Vector,
    largest_leaf: int,
) -> None:
    """Weight the training rows for each of k queries, as a quantile regression forest does.

    Parameters
    ----------
    leaves : (k, trees) array
        Each query's leaves, or -1 to pass over a tree. Leaf l holds rows[starts[l]:starts[l + 1]].
    own, units : (k,) and (n,) arrays
        A query may not use the rows of its own unit. A new row's is -1.
    weights, values : (n,) and (n, v) arrays
        A row of weight 0 is passed over.
    nearest, shares : (k, J) arrays
        Filled with the heaviest rows and their shares of the weight; 0 where there are too few.
    means, concentration : (k, v) and (k,) arrays
        Filled with the weighted mean of the values, and the sum of the squared shares.
    """
    qt.kernels.short_loops()
    totals, met = np.zeros(len(weights)), np.empty(leaves.shape[1] * largest_leaf, np.int64)
    for i in range(len(leaves)):
        n_met, mass = 0, 0.0
        for leaf in leaves[i]:
            if leaf < 0:
                continue
            first, count = starts[leaf], 0
            last = min(starts[leaf + 1], first + largest_leaf)
            for at in range(first, last):
                count += (own[i] < 0 or units[rows[at]] != own[i]) and weights[rows[at]] > 0
            for at in range(first, last):
                row = rows[at]
                if (own[i] < 0 or units[row] != own[i]) and weights[row] > 0:
                    if totals[row] == 0:
                        met[n_met] = row
                        n_met += 1
                    # Weights are compared across leaves: within a leaf of one they would cancel.
                    totals[row] += 1 / count
                    mass += weights[row] / count
        for row in met[:n_met]:
            share = totals[row] * weights[row] / mass
            totals[row] = 0
            concentration[i] += share * share
            for j in range(values.shape[1]):
                means[i, j] += share * values[row, j]
            place = shares.shape[1] - 1
            if share > shares[i, place]:
                while place > 0 and share > shares[i, place - 1]:
                    shares[i, place], nearest[i, place] = (
                        shares[i, place - 1],
                        nearest[i, place - 1],
                    )
                    place -= 1
                shares[i, place], nearest[i, place] = share, row
