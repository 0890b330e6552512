"""The compiled loops of gradient boosting with oblivious trees, one split for each level."""

import numpy as np

import quantour as qt

BINS = 128
RATE = 0.12
# The ridge penalty on a leaf's value, in rows.
RIDGE = 4.0
# Residuals are clipped at this many times their mean absolute value, as in Huber's loss.
LARGEST_RESIDUAL = 4.0
PATIENCE = 20


@qt.compiled
def add_tree(
    bins: qt.Indices, splits: qt.Indices, values: qt.Vector, factor: float, out: qt.Vector
) -> None:
    """Add a multiple of a tree's predictions. `bins` is (p, n); a split is a column and a bin."""
    leaves = np.zeros(len(out), np.uint8)
    for level in range(len(splits)):
        column, cut = bins[splits[level, 0]], np.uint8(splits[level, 1])
        for i in range(len(out)):
            leaves[i] = 2 * leaves[i] + (column[i] > cut)
    for i in range(len(out)):
        out[i] += factor * values[leaves[i]]


@qt.compiled
def predict(bins: qt.Indices, splits: qt.Indices, values: qt.Matrix, out: qt.Vector) -> None:
    """Add the predictions of all trees."""
    for tree in range(len(splits)):
        add_tree(bins, splits[tree], values[tree], 1.0, out)


@qt.compiled
def _grow(
    bins: qt.Indices,
    rows: qt.Indices,
    gradients: qt.Vector,
    weights: qt.Vector,
    splits: qt.Indices,
    values: qt.Vector,
) -> None:
    """Fill one tree's splits and values, from some rows' weights and weighted residuals."""
    leaves, sums = np.zeros(len(rows), np.int64), np.empty((len(values), BINS, 2))
    gains = np.empty(BINS)
    for level in range(len(splits)):
        best = -1.0
        for column in range(len(bins)):
            sums[: 1 << level] = 0.0
            gains[:] = 0.0
            for i in range(len(rows)):
                at = bins[column, rows[i]]
                sums[leaves[i], at, 0] += gradients[i]
                sums[leaves[i], at, 1] += weights[i]
            for leaf in range(1 << level):
                gradient = weight = 0.0
                for cut in range(BINS):
                    sums[leaf, cut, 0] = gradient = gradient + sums[leaf, cut, 0]
                    sums[leaf, cut, 1] = weight = weight + sums[leaf, cut, 1]
                for cut in range(BINS):
                    left, mass = sums[leaf, cut, 0], sums[leaf, cut, 1]
                    gains[cut] += left**2 / (mass + RIDGE)
                    gains[cut] += (gradient - left) ** 2 / (weight - mass + RIDGE)
            for cut in range(BINS):
                if gains[cut] > best:
                    best, splits[level, 0], splits[level, 1] = gains[cut], column, cut
        for i in range(len(rows)):
            leaves[i] = 2 * leaves[i] + (bins[splits[level, 0], rows[i]] > splits[level, 1])
    sums[:, 0] = 0.0
    for i in range(len(rows)):
        sums[leaves[i], 0, 0] += gradients[i]
        sums[leaves[i], 0, 1] += weights[i]
    for leaf in range(len(values)):
        values[leaf] = RATE * sums[leaf, 0, 0] / (sums[leaf, 0, 1] + RIDGE)


@qt.compiled
def boost(
    bins: qt.Indices,
    residuals: qt.Vector,
    weights: qt.Vector,
    n_train: int,
    batches: qt.Indices,
    splits: qt.Indices,
    values: qt.Matrix,
) -> int:
    """Fit a tree to each batch of rows in turn, and return how many trees are worth keeping.

    The rows from `n_train` on are held out to decide that. `residuals` is overwritten.
    """
    gradients, batch_weights = np.empty(batches.shape[1]), np.empty(batches.shape[1])
    least, kept = np.inf, 0
    for tree in range(len(splits)):
        error = 0.0
        for i in range(n_train, len(residuals)):
            error += weights[i] * abs(residuals[i])
        if error < least:
            least, kept = error, tree
        elif tree - kept >= PATIENCE:
            break
        rows, limit = batches[tree], 0.0
        for row in rows:
            limit += LARGEST_RESIDUAL * abs(residuals[row]) / len(rows)
        for i, row in enumerate(rows):
            gradients[i], batch_weights[i] = (
                weights[row] * min(max(residuals[row], -limit), limit),
                weights[row],
            )
        _grow(bins, rows, gradients, batch_weights, splits[tree], values[tree])
        add_tree(bins, splits[tree], values[tree], -1.0, residuals)
    return kept
